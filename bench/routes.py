"""Times every operation, page and command, in a small shop and in ten times a large sale, and prints the slowest first.

A GET is the median of five, or of fewer if they take a second. Anything else is timed once.
"""

import argparse
import contextlib
import http.client
import json
import os
import re
import secrets
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from string import Template

from product import METRICS_TOKEN, Doorbuster, started
from routes_calls import CALLS
from search import psql
from tools import Figures, run, seconds_until

ROOT = Path(__file__).resolve().parent.parent
SPEC = json.loads((ROOT / "openapi" / "openapi.json").read_text())
OPERATIONS = {
    it["operationId"]: (method.upper(), path, it) for path, item in SPEC["paths"].items() for method, it in item.items()
}
LINES = [line for line in CALLS.splitlines() if line and not line.startswith("#")]
LINE = re.compile(r"^(.+?)(?: (\?\S+))?(?: (\{.*\})| @(\S+))?(?: > (.+))?$")
# They start a node or need one stopped, so they are not among the calls.
OTHER_COMMANDS = ["doorbuster serve", "doorbuster up", "doorbuster restored"]
SHOPS = {
    "small": {"orders": 1_000, "listings": 2, "skus": 10},
    "large": {"orders": 1_000_000, "listings": 1_000, "skus": 10},
}
MOST_REPEATS, ENOUGH_MS, IDLE_SECONDS = 5, 1_000, 10
ANY_PORT = ("--listen", "127.0.0.1:0")


def commands(binary: Path, *words: str) -> Iterator[str]:
    listed = run(binary, *words, "--help").partition("Commands:\n")[2].partition("\n\n")[0]
    if not listed:
        yield " ".join(["doorbuster", *words])
    for name in re.findall(r"^  (?!help )(\S+)", listed, re.MULTILINE):
        yield from commands(binary, *words, name)


def refuse_gaps(binary: Path) -> None:
    timed = [f"{line} " for line in LINES + OTHER_COMMANDS]
    if gaps := [
        name for name in [*OPERATIONS, *commands(binary)] if not any(it.startswith(f"{name} ") for it in timed)
    ]:
        raise SystemExit(f"routes_calls.py leaves out: {', '.join(gaps)}")


def ms_since(began: float) -> float:
    return (time.perf_counter() - began) * 1_000


class Caller:
    """Makes the calls, each as whoever the OpenAPI file says may make it."""

    def __init__(self, doorbuster: Doorbuster, seeded: dict[str, object]) -> None:
        now, day = datetime.now(UTC), timedelta(days=1)
        self.doorbuster, self.cookie = doorbuster, ""
        self.connection = http.client.HTTPConnection(doorbuster.url.removeprefix("http://"), timeout=300)
        self.names = seeded | {
            "run": secrets.token_hex(4),
            "password": secrets.token_hex(),
            "folder": doorbuster.folder,
            "now": now.isoformat(),
            "today": now.date(),
            "days": f'"starts_on": "{now - 2 * day:%F}", "ends_on": "{now + 2 * day:%F}", "time_zone": "UTC", "currency": "USD"',
            "address": '"recipient": "Mei", "phone": "13800138000", "address": "1 Main St"',
            "scopes": '"limits", "forward_auth", "locks", "customers", "payments", "fulfilment"',
        }
        shutil.copy(ROOT / "docs" / "live.png", doorbuster.folder / "picture")

    def time(self, line: str) -> float:
        call, query, text, file, kept = LINE.findall(Template(line).substitute(self.names))[0]
        name, *values = call.split()
        if name == "doorbuster":
            return self.command(*values)
        page = ("GET", name, {"responses": ["200"]})
        method, path, operation = page if name.startswith("/") else OPERATIONS[name]
        # An upload answers with the picture's whole path.
        path = re.sub(r"\{\w+\}", "{}", path).format(*(value.rpartition("/")[2] for value in values)) + query
        body = (self.doorbuster.folder / file).read_bytes() if file else text.encode()
        headers = self.headers(path, str(operation.get("security")))
        timings: list[float] = []
        while len(timings) < (MOST_REPEATS if method == "GET" else 1) and sum(timings) < ENOUGH_MS:
            began = time.perf_counter()
            status, answer = self.send(method, path, body, headers)
            timings.append(ms_since(began))
            if str(status) != min(operation["responses"]):
                raise SystemExit(f"{method} {path} answered {status}: {answer[:1000].decode()}")
        if re.search(rf"[@/]{name}$", CALLS, re.MULTILINE):
            (self.doorbuster.folder / name).write_bytes(answer)
        for new_name, field in re.findall(r"(\w+)=(\S+)", kept):
            value = json.loads(answer)
            for step in field.split("."):
                value = value[int(step) if step.isdecimal() else step]
            self.names[new_name] = value
        return statistics.median(timings)

    def command(self, *words: str) -> float:
        where = [] if words[0] in ("verify-draw", "completions") else ["--data-dir", self.doorbuster.folder / "data"]
        began = time.perf_counter()
        run(self.doorbuster.binary, *words, *where, given=str(self.names["password"]))
        return ms_since(began)

    def headers(self, path: str, security: str) -> dict[str, str]:
        if "api_key" in security:
            return {"X-API-Key": str(self.names["api_key"]), "X-Forwarded-For": "203.0.113.9"}
        if path.startswith("/v1/auth/staff/"):
            return {"Doorbuster-Console": "1", "Cookie": self.cookie}
        if "bearer" in security and not path.startswith("/v1/admin/"):
            return {"Authorization": f"Bearer {self.names['buyer_token']}", "Prefer": "wait=30"}
        if path == "/metrics":
            return {"Authorization": f"Bearer {METRICS_TOKEN}"}
        return {"Authorization": f"Bearer {self.doorbuster.admin_token}"} if "bearer" in security else {}

    def send(self, method: str, path: str, body: bytes, headers: dict[str, str]) -> tuple[int, bytes]:
        """A stream of events is read up to its first."""
        with contextlib.closing(self.connection):
            self.connection.request(method, path, body or None, headers)
            with self.connection.getresponse() as response:
                self.cookie = response.getheader("Set-Cookie", self.cookie).partition(";")[0]
                if response.getheader("Content-Type", "").startswith("text/event-stream"):
                    return response.status, next(line for line in response if line.startswith(b"data:"))
                return response.status, response.read()


def seed(doorbuster: Doorbuster, sizes: dict[str, int]) -> dict[str, object]:
    seeded: dict[str, object] = json.loads(psql(doorbuster, "routes.seed.sql", **sizes))
    doorbuster.settle()
    cold = f"select id from listings where sale_session_id = {seeded['session']} and epoch <= 2 limit 1"
    seconds_until(lambda: not doorbuster.sql(cold), every=1, limit=120)
    return seeded


def idle(doorbuster: Doorbuster) -> Figures:
    before = doorbuster.cpu()
    time.sleep(IDLE_SECONDS)
    used = {name: now - before[name] for name, now in doorbuster.cpu().items()}
    return {
        f"idle {name}, CPU ms a second": used[name] * 1_000 / IDLE_SECONDS for name in ("node", "postgres", "redis")
    }


def calls(caller: Caller) -> Figures:
    """A call that is made twice counts with its slower time."""
    figures: Figures = {}
    for line in LINES:
        label = re.sub(r" ([{@>]|--).*", "", line)
        figures[label] = max(figures.get(label, 0), caller.time(line))
    return figures


def second_node(doorbuster: Doorbuster) -> float:
    status = json.loads(doorbuster.command("status", "--json"))
    settings = [
        f"{name} = {json.dumps(status[name])}" for name in ("database_url", "redis_url", "amqp_url", "lock_urls")
    ]
    secret = json.loads((doorbuster.folder / "data" / "secrets.json").read_text())["secret"]
    (config := doorbuster.folder / "serve.toml").write_text("\n".join([*settings, f'secret = "{secret}"']))
    with node("Doorbuster is serving", doorbuster.binary, "serve", "--config", config) as took_ms:
        return took_ms


@contextlib.contextmanager
def node(last_words: str, *command: object) -> Iterator[float]:
    """Gives the milliseconds that it took to start."""
    began = time.perf_counter()
    with started(*command, *ANY_PORT) as process:
        if not any(line.startswith(last_words) for line in process.stdout or ()):
            raise SystemExit(f"{command} did not start")
        yield ms_since(began)


def measure(binary: Path, folder: Path, sizes: dict[str, int]) -> tuple[Figures, Figures]:
    up = (binary, "up", "--data-dir", folder / "data")
    # Only the demo has the sandbox payer.
    with started(*up, "--demo", *ANY_PORT) as process:
        doorbuster = Doorbuster(binary, folder, process)
        caller = Caller(doorbuster, seed(doorbuster, sizes))
        at_rest = idle(doorbuster)
        figures = calls(caller) | {"doorbuster serve": second_node(doorbuster)}
    # `restored` refuses while a node works on the queues, which one in this role does not.
    with node("Ctrl-C", "env", "DOORBUSTER_ROLE=api", *up) as took_ms:
        return figures | {"doorbuster up": took_ms, "doorbuster restored": caller.command("restored")}, at_rest


def show(small: Figures, large: Figures) -> None:
    print(f"{'':56}{'small':>9}{'large':>9}")
    for name in sorted(large, key=lambda name: -large[name]):
        print(f"{name:56}{small[name]:9.1f}{large[name]:9.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench-routes", description=__doc__)
    parser.add_argument("binary", type=Path, help=argparse.SUPPRESS)
    binary, results = parser.parse_args().binary, []
    refuse_gaps(binary)
    os.environ.setdefault("DOORBUSTER_LOG", "error,lapin=off,tokio_cron_scheduler=off")
    for name, sizes in SHOPS.items():
        print(f"The {name} shop: {sizes}", file=sys.stderr)
        with tempfile.TemporaryDirectory() as folder:
            results.append(measure(binary, Path(folder), sizes))
    print("Milliseconds.")
    for small, large in zip(*results, strict=True):
        show(small, large)


if __name__ == "__main__":
    main()
