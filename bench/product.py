"""Runs Doorbuster for a benchmark."""

import contextlib
import http.client
import json
import os
import re
import resource
import secrets
import subprocess
import tempfile
import urllib.request
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from tools import Figures, cpu_seconds, cpu_us_each, named, run

METRICS_TOKEN = os.environ.setdefault("DOORBUSTER_METRICS_TOKEN", secrets.token_hex())


@contextlib.contextmanager
def started(*command: object) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


class Doorbuster:
    """A running `doorbuster up`, with default settings."""

    def __init__(self, binary: Path, folder: Path, up: subprocess.Popen[str]) -> None:
        if up.stdout is None or not any(line.startswith("Ctrl-C") for line in up.stdout):
            raise SystemExit("doorbuster up did not start")
        self.binary, self.folder = binary, folder
        status = json.loads(self.command("status", "--json"))
        self.database_url: str = status["database_url"]
        self.redis_url: str = status["redis_url"]
        self.url: str = status["url"]
        self.pids: dict[str, int] = {"node": up.pid, **status["pids"]}
        # psql and the baselines are the same servers' programs, wherever Doorbuster found them.
        homes = [Path(f"/proc/{self.pids[name]}/exe").resolve().parent for name in ("postgres", "redis")]
        os.environ["PATH"] = os.pathsep.join([*map(str, homes), os.environ["PATH"], "/usr/sbin"])
        self.deployment = self.sql("select name from deployment").strip()
        login = {"username": "bench", "password": secrets.token_hex()}
        run(binary, "admin", "create", "bench", "--data-dir", folder / "data", given=login["password"])
        self.admin_token = ""
        self.admin_token = str(self.post("auth/login", login)["access_token"])

    def post(self, path: str, body: Mapping[str, object]) -> dict[str, object]:
        return self.call("POST", path, json.dumps(body).encode())

    def call(self, method: str, path: str, body: bytes = b"", token: str = "") -> dict[str, object]:
        with contextlib.closing(http.client.HTTPConnection(self.url.removeprefix("http://"))) as connection:
            connection.request(method, f"/v1/{path}", body, {"Authorization": f"Bearer {token or self.admin_token}"})
            response = connection.getresponse()
            answer: dict[str, object] = json.loads(response.read() or "{}")
        if response.status >= http.HTTPStatus.BAD_REQUEST:
            raise SystemExit(f"{path}: {answer}")
        return answer

    def admin(self, path: str, body: Mapping[str, object]) -> dict[str, object]:
        return self.post(f"admin/{path}", body)

    def command(self, *words: object) -> str:
        return run(self.binary, *words, "--data-dir", self.folder / "data")

    def sql(self, statement: str) -> str:
        return run("psql", self.database_url, "-Atc", statement)

    @contextlib.contextmanager
    def watching(self, query: str) -> Iterator[Callable[[], int]]:
        """Gives a function that reads a number from the ledger over an open connection, so at once and cheaply."""
        command, pipe = ["psql", self.database_url, "-At", "-v", "ON_ERROR_STOP=1"], subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as psql:

            def read() -> int:
                print(f"{query};", file=psql.stdin, flush=True)
                return int(psql.stdout.readline() if psql.stdout else "")

            read()
            yield read

    def on_gate(self, command: str, listing: object, *arguments: object) -> str:
        """Runs a Redis command on a listing's gate."""
        gate = f"doorbuster:{self.deployment}:gate:{{{listing}}}"
        password, address = self.redis_url.removeprefix("redis://:").split("@")
        client = ("redis-cli", "--no-auth-warning", "-a", password, "-u", f"redis://{address}")
        return run(*client, command, gate, *arguments)

    def settle(self) -> None:
        """Leaves the servers nothing to do during the next measurement, whoever's that is."""
        self.sql("truncate outbox")
        self.sql("vacuum analyze")
        self.sql("checkpoint")

    def prepare(self, stock: int, buyers: int, entry: str = "open") -> dict[str, str]:
        """Makes a rehearsal, with its buyers' tokens in `tokens.txt`."""
        self.command("rush", "prepare", "--stock", stock, "--buyers", buyers, "--entry", entry, "--out", self.folder)
        self.settle()
        sale: dict[str, str] = json.loads((self.folder / "sale.json").read_text())
        return sale

    def answers(self) -> Counter[str]:
        """The node's counts of purchases, by outcome."""
        request = urllib.request.Request(f"{self.url}/metrics", headers={"Authorization": f"Bearer {METRICS_TOKEN}"})
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
            counts = re.findall(r'purchase_answers_total{outcome="(\w+)"} (\d+)', response.read().decode())
        return Counter({outcome: int(count) for outcome, count in counts})

    def megabytes(self, field: str) -> float:
        status = Path(f"/proc/{self.pids['node']}/status").read_text()
        return int(re.findall(rf"{field}:\s+(\d+)", status)[0]) / 1_000

    def added_megabytes(self) -> Callable[[], float]:
        """Gives a function that tells how far the node's memory has risen since now, at most."""
        before = self.megabytes("VmRSS")
        Path(f"/proc/{self.pids['node']}/clear_refs").write_text("5")  # Starts the peak anew.
        return lambda: round(self.megabytes("VmHWM") - before)

    def cpu(self) -> Figures:
        return {name: cpu_seconds(pid, with_children=name != "node") for name, pid in self.pids.items()}

    def cpu_us_since(self, before: Figures, case: str, count: float) -> Figures:
        return named(case, cpu_us_each(before, self.cpu(), count))


@contextlib.contextmanager
def running(binary: Path) -> Iterator[Doorbuster]:
    """On private servers, in a folder that is removed afterwards."""
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with (
        tempfile.TemporaryDirectory() as folder,
        started(binary, "up", "--data-dir", Path(folder) / "data", "--listen", "127.0.0.1:0") as up,
    ):
        yield Doorbuster(binary, Path(folder), up)
