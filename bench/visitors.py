"""Measures the memory that a node takes for keep-alive visitors who load the storefront."""

import argparse
import contextlib
import http.client
import re
import time
from pathlib import Path

from product import running
from tools import report

MAX_BYTES_PER_VISITOR = 100_000_000 / 3_000
# A connection frees its buffers after 2 s without a request.
IDLE_SECONDS = 5


def fetch_body(connection: http.client.HTTPConnection, path: str, encoding: str = "br") -> bytes:
    connection.request("GET", path, headers={"Accept-Encoding": encoding})
    response = connection.getresponse()
    if response.status != http.HTTPStatus.OK or response.will_close:
        raise SystemExit(f"{path} returned {response.status}, or closed the connection")
    return response.read()


def list_storefront_paths(address: str) -> list[str]:
    with contextlib.closing(http.client.HTTPConnection(address)) as connection:
        assets = re.findall(r'"(/assets/[^"]+)"', fetch_body(connection, "/", "identity").decode())
    if not assets:
        raise SystemExit("the binary has no storefront; build it without DOORBUSTER_UI=off")
    return ["/", *assets]


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench-visitors", description=__doc__)
    parser.add_argument("binary", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--visitors", type=int, default=3_000, help="connections to keep open (%(default)s)")
    args = parser.parse_args()
    with running(args.binary) as doorbuster, contextlib.ExitStack() as stack:
        address = doorbuster.url.removeprefix("http://")
        paths = list_storefront_paths(address)
        # The allocator first returns the memory of the sign-in's password hash, which would hide some growth.
        time.sleep(IDLE_SECONDS)
        initial_mb = doorbuster.megabytes("VmRSS")
        measure_peak_mb = doorbuster.added_megabytes()
        connections = []
        downloaded_bytes = 0
        for _ in range(args.visitors):
            connection = stack.enter_context(contextlib.closing(http.client.HTTPConnection(address)))
            downloaded_bytes += sum(len(fetch_body(connection, path)) for path in paths)
            connections.append(connection)
        time.sleep(IDLE_SECONDS)
        idle_mb = doorbuster.megabytes("VmRSS") - initial_mb
        peak_mb = measure_peak_mb()
        # This fails for a connection that the node has closed.
        for connection in connections:
            fetch_body(connection, "/healthz")
    figures = {
        "visitors": args.visitors,
        "downloaded_kb_each": round(downloaded_bytes / args.visitors / 1_000),
        "added_mb_peak": peak_mb,
        "added_mb_idle": round(idle_mb),
    }
    report([figures], {}, [])
    if peak_mb * 1_000_000 >= MAX_BYTES_PER_VISITOR * args.visitors:
        raise SystemExit("Failed: the target is under 100 MB for 3,000 visitors.")


if __name__ == "__main__":
    main()
