"""The baselines: what a team would build instead of Doorbuster. docs/performance.md describes them."""

import base64
import contextlib
import hmac
import json
import re
import statistics
import tempfile
import time
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from crowd import buyers_for
from product import Doorbuster, started
from tools import (
    Figures,
    Load,
    commands_cpu_seconds,
    cpu_seconds,
    cpu_us_each,
    free_port,
    rate,
    run,
    wait_for_port,
    wrk,
)

HERE = Path(__file__).resolve().parent / "baselines"
SECRET = "0123456789abcdef0123456789abcdef"
CLIENTS = (4, 16, 64)
UNITS_A_SECOND = 60_000
# pgbench logs the latency of only so many transactions, so that logging does not slow it.
SHARE_LOGGED = 0.1


def token(buyer: int) -> str:
    def part(raw: bytes) -> str:
        return base64.urlsafe_b64encode(raw).rstrip(b"=").decode()

    claims = json.dumps({"sub": f"buyer-{buyer}", "exp": int(time.time()) + 86_400})
    signed = part(b'{"alg":"HS256","typ":"JWT"}') + "." + part(claims.encode())
    return signed + "." + part(hmac.digest(SECRET.encode(), signed.encode(), "sha256"))


class Edge:
    """nginx and a Redis of its own, both started anew for each measurement."""

    def __init__(self, folder: Path, load: Load) -> None:
        self.folder, self.load = folder, load

    @cached_property
    def tokens(self) -> Path:
        file = self.folder / "tokens.txt"
        file.write_text("".join(token(buyer) + "\n" for buyer in range(buyers_for(self.load))))
        return file

    @contextlib.contextmanager
    def selling(self, stock: int) -> Iterator[tuple[str, dict[str, int]]]:
        """Gives the URL and the processes."""
        redis_port = free_port()
        # This Redis writes nothing to disk, which favours the baseline.
        with started("redis-server", "--bind", "127.0.0.1", "--port", redis_port, "--save", "") as redis:
            wait_for_port(redis_port)
            run("redis-cli", "-p", redis_port, "set", "stock", stock)
            sha = run("redis-cli", "-p", redis_port, "script", "load", (HERE / "edge.redis.lua").read_text()).strip()
            conf, port = (HERE / "edge.nginx.conf").read_text(), free_port()
            for name, value in {
                "SECRET": SECRET,
                "REDIS_PORT": redis_port,
                "HTTP_PORT": port,
                "SCRIPT_SHA": sha,
            }.items():
                conf = conf.replace(f"@{name}@", str(value))
            (self.folder / "nginx.conf").write_text(conf)
            with started("nginx", "-p", self.folder, "-c", "nginx.conf") as nginx:
                wait_for_port(port)
                yield f"http://127.0.0.1:{port}/", {"nginx": nginx.pid, "redis": redis.pid}
        if errors := re.search(r".*\[error\].*", (self.folder / "error.log").read_text()):
            raise SystemExit(errors[0])

    def measure(self, *, in_stock: bool) -> Figures:
        tokens = self.tokens
        with self.selling(buyers_for(self.load) if in_stock else 0) as (url, pids):

            def cpu() -> Figures:
                return {name: cpu_seconds(pid, with_children=True) for name, pid in pids.items()}

            before = cpu()
            answers = wrk(self.load, url, "crowd.wrk.lua", tokens)
            count = answers["requests"] - answers["refused"] if in_stock else answers["refused"]
            return rate(answers, count, answers["requests"] - count, before, cpu())


class Sql:
    """A pgbench script on Doorbuster's own PostgreSQL, in a database of its own."""

    def __init__(self, name: str) -> None:
        self.name = name

    def measure(self, doorbuster: Doorbuster, load: Load) -> Figures:
        """Every round tries each number of clients, since noise in one round can pick a poor one."""
        doorbuster.sql("create database baselines")
        best = max((self.pgbench(doorbuster, load, clients) for clients in CLIENTS), key=lambda run: run["per_s"])
        doorbuster.sql("drop database baselines")
        return best

    def pgbench(self, doorbuster: Doorbuster, load: Load, clients: int) -> Figures:
        url = doorbuster.database_url.replace("/doorbuster?", "/baselines?")
        units = f"insert into units select generate_series(1, {UNITS_A_SECOND * load.seconds})"
        run("psql", url, "-v", "ON_ERROR_STOP=1", "-f", HERE / "schema.sql", "-c", units, "-c", "vacuum analyze")

        def cpu() -> Figures:
            return {"postgres": doorbuster.cpu()["postgres"], "pgbench": commands_cpu_seconds()}

        with tempfile.TemporaryDirectory() as folder:
            script = ("-n", "-M", "prepared", "-f", HERE / f"{self.name}.pgbench.sql")
            logging = ("--log", f"--log-prefix={folder}/log", f"--sampling-rate={SHARE_LOGGED}")
            before = cpu()
            printed = run("pgbench", *script, *logging, "-c", clients, "-T", load.seconds, url)
            used = cpu_us_each(before, cpu(), int(re.findall(r"actually processed: (\d+)", printed)[0]))
            lines = [line for log in Path(folder).iterdir() for line in log.read_text().splitlines()]
        p99_us = statistics.quantiles((int(line.split()[2]) for line in lines), n=100, method="inclusive")[-1]
        per_s = round(float(re.findall(r"tps = ([\d.]+)", printed)[0]))
        return {"per_s": per_s, "p99_ms": round(p99_us / 1e3, 1), "clients": clients} | used
