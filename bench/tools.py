"""Runs the programs that the benchmarks need, and prints their figures."""

import argparse
import json
import os
import resource
import socket
import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

Figures = dict[str, float]
# A case whose figures have any of these above zero has failed, however fast it was.
FAULTS = ("socket_errors", "timeouts", "wrong_answers", "failed_audits")


@dataclass(frozen=True)
class Load:
    seconds: int
    connections: int


def run(*command: object, given: str = "") -> str:
    done = subprocess.run([str(word) for word in command], input=given, check=False, capture_output=True, text=True)
    if done.returncode != 0:
        raise SystemExit(f"{command[0]} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def wrk(load: Load, url: str, script_name: str, *arguments: object) -> Figures:
    """Gives what the script reports."""
    script = Path(__file__).resolve().parent / script_name
    cpu = commands_cpu_seconds()
    printed = run("wrk", "-t1", f"-c{load.connections}", f"-d{load.seconds}s", "-s", script, url, "--", *arguments)
    figures: Figures = json.loads(printed.splitlines()[-1])
    return figures | {"cpu_seconds": commands_cpu_seconds() - cpu}


def wrk_through(requests: int, connections: int, url: str, script_name: str, *arguments: object) -> Figures:
    """Runs wrk for ever longer, until one run has had answers to the script's first so many requests."""
    for seconds in (1, 2, 4, 8, 16, 32):
        answers = wrk(Load(seconds, connections), url, script_name, *arguments)
        if answers["requests"] > requests + connections:
            return answers
    raise SystemExit(f"{url} is too slow to answer {requests} requests")


def commands_cpu_seconds() -> float:
    """The CPU time of all the commands that have been run to their end."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def cpu_us_each(before: Figures, after: Figures, count: float) -> Figures:
    return {f"cpu_us_{name}": round((now - before.get(name, 0)) / count * 1e6, 1) for name, now in after.items()}


def rate(answers: Figures, count: float, wrong: float, cpu_before: Figures, cpu_after: Figures) -> Figures:
    """The figures of a run of wrk, in which `count` answers were of the kind that is measured."""
    if count == 0:
        raise SystemExit(f"no answer was of the expected kind: {answers}")
    figures = {"per_s": round(count / answers["seconds"]), "wrong_answers": wrong}
    figures |= {name: answers[name] for name in ("p99_ms", "socket_errors", "timeouts")}
    return figures | cpu_us_each(cpu_before, cpu_after | {"wrk": answers["cpu_seconds"]}, count)


def named(case: str, figures: Figures) -> Figures:
    """Puts a case's name before each figure's, for `report`. Stops if the case has failed."""
    if faults := {name: figures[name] for name in FAULTS if figures.get(name)}:
        raise SystemExit(f"{case} failed: {faults}")
    return {f"{case}_{name}": figure for name, figure in figures.items() if name not in FAULTS}


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def wait_for_port(port: int) -> None:
    for _ in range(200):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.05)
    raise SystemExit(f"nothing listens on port {port}")


def cpu_seconds(pid: int, *, with_children: bool) -> float:
    """The CPU time that a process has used, and optionally that of its children, living or ended."""
    ticks = 0
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            fields = stat.read_text().rpartition(")")[2].split()
        except OSError:
            continue
        if stat.parent.name == str(pid) or (with_children and fields[1] == str(pid)):
            ticks += sum(map(int, fields[11 : 15 if with_children else 13]))
    return ticks / os.sysconf("SC_CLK_TCK")


def seconds_until(is_done: Callable[[], object], every: float = 0.05, limit: float = 600) -> float:
    began = time.monotonic()
    while not is_done():
        if time.monotonic() > began + limit:
            raise SystemExit(f"it was not done within {limit} s")
        time.sleep(every)
    return round(time.monotonic() - began, 2)


def arguments(command: str, description: str | None, rounds: int = 3) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=f"./dev {command}", description=description)
    parser.add_argument("binary", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--rounds", type=int, default=rounds)
    parser.add_argument("--seconds", type=int, default=5)
    parser.add_argument("--connections", type=int, default=1024)
    return parser


def report(rounds: list[Figures], once: Figures, ratios: list[tuple[str, str]]) -> None:
    medians = {name: statistics.median(figures[name] for figures in rounds) for name in rounds[0]}
    print(f"{'':34}{'median':>9}   each round")
    for name, median in medians.items():
        print(f"{name:34}{median:9g}   " + " ".join(f"{figures[name]:g}" for figures in rounds))
    for name, figure in once.items():
        print(f"{name:34}{figure:9.10g}")
    print()
    for ours, theirs in ratios:
        print(f"{ours} / {theirs} = {medians[ours] / medians[theirs]:.2f}")
