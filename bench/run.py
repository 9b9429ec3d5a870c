"""Measures Doorbuster and the baselines in turn, on private servers, and holds the medians against the targets."""

import argparse
import json
import sys
import tempfile
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path

import chart
import sales
import scale
from crowd import Crowd, buyers_for
from limiter import Limiter, load_bans
from product import Doorbuster, running
from results import Results, describe
from rivals import Edge, Sql
from tools import Figures, Load, arguments

SPREAD_SKUS = 1_000


class Stage:
    """A new deployment. Its buyers are made only if a case needs them, since that takes a while."""

    def __init__(self, doorbuster: Doorbuster, load: Load) -> None:
        self.doorbuster, self.load = doorbuster, load
        load_bans(doorbuster)
        doorbuster.settle()

    @cached_property
    def crowd(self) -> Crowd:
        return Crowd(self.doorbuster, buyers_for(self.load))


Cases = Mapping[str, Callable[[Stage], Figures]]


def each_round(load: Load, folder: Path) -> Cases:
    edge, skip_locked, hot_row = Edge(folder, load), Sql("skip-locked"), Sql("hot-row")
    return {
        "hot-row": lambda on: hot_row.measure(on.doorbuster, load),
        "skip-locked": lambda on: skip_locked.measure(on.doorbuster, load),
        "edge-wins": lambda _: edge.measure(in_stock=True),
        "one-sku": lambda on: sales.one_sku(on.crowd, load),
        "many-skus": lambda on: sales.spread(on.crowd, load, 1, SPREAD_SKUS),
        "sold-out": lambda on: sales.sold_out(on.crowd, load),
        "rate-limited": lambda on: sales.rate_limited(on.crowd, load),
        "edge-sold-out": lambda _: edge.measure(in_stock=False),
        "banned": lambda on: sales.banned(on.crowd, load),
        "catalogue": lambda on: sales.reads(on.crowd, load, ""),
        "stock": lambda on: sales.reads(on.crowd, load, "/stock"),
        "lone-buyer": lambda on: sales.lone_buyer(on.crowd, load),
        "limiter-allowed": lambda on: Limiter(on.doorbuster).allowed(load),
        "limiter-refused": lambda on: Limiter(on.doorbuster).refused(load),
        # Last, because the node goes on tending these listings, which would slow any baseline after it.
        "many-listings": lambda on: sales.spread(on.crowd, load, SPREAD_SKUS, 1),
    }


def once(args: argparse.Namespace) -> Cases:
    return {
        "big-rush": lambda on: scale.big_rush(on.doorbuster, args.rush_buyers, args.rush_connections),
        "warm-up-skus": lambda on: scale.warm_up(on.doorbuster, args.skus, skus_each=1_000),
        "warm-up-listings": lambda on: scale.warm_up(on.doorbuster, args.skus, skus_each=5),
        "rebuild": lambda on: scale.rebuild(on.doorbuster, args.winners),
        "redis-restart": lambda on: scale.measure_redis_restart(on.doorbuster, args.listings),
        "limiter-memory": lambda on: Limiter(on.doorbuster).memory(on.load, args.keys),
    }


def measure(binary: Path, load: Load, cases: Cases, results: Results) -> None:
    """On a new deployment, so that Doorbuster's tables start as empty as the baselines' do."""
    with running(binary) as doorbuster:
        stage = Stage(doorbuster, load)
        for name, case in cases.items():
            figures = case(stage)
            print(f"{name:17}{describe(figures)}", file=sys.stderr)
            results.add(name, figures)
        # A fast run counts only if it was right: this fails on any difference.
        doorbuster.command("audit")


def options() -> argparse.ArgumentParser:
    parser = arguments("bench", __doc__, rounds=5)
    parser.add_argument("--only", metavar="CASE[,CASE]", help="run only these cases, named as in the report")
    parser.add_argument("--json", type=Path, metavar="FILE", help="save the figures")
    parser.add_argument("--chart", type=Path, metavar="FILE", default=Path("target/bench.svg"), help="%(default)s")
    for name, default, meaning in (
        ("--rush-buyers", 500_000, "buyers in big-rush, who try twice each"),
        ("--rush-connections", 10_000, "connections in big-rush"),
        ("--skus", 10_000, "SKUs in a warm-up"),
        ("--winners", 1_000_000, "winners in the gate that is rebuilt"),
        ("--listings", 10_000, "open listings in redis-restart"),
        ("--keys", 10_000_000, "distinct keys in limiter-memory"),
    ):
        parser.add_argument(name, type=int, metavar="N", default=default, help=f"{meaning} (%(default)s)")
    return parser


def save(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


def main() -> None:
    parser = options()
    args = parser.parse_args()
    if too_small := [name for name, value in vars(args).items() if isinstance(value, int) and value < 1]:
        parser.error(f"--{too_small[0].replace('_', '-')} must be at least 1")
    load, results = Load(args.seconds, args.connections), Results()
    with tempfile.TemporaryDirectory() as folder:
        repeated, single = each_round(load, Path(folder)), once(args)
        known = [*repeated, *single]
        chosen = args.only.split(",") if args.only else known
        if unknown := [name for name in chosen if name not in known]:
            parser.error(f"there is no case {unknown[0]!r}; choose from {', '.join(known)}")
        try:
            if cases := {name: case for name, case in repeated.items() if name in chosen}:
                for number in range(1, args.rounds + 1):
                    print(f"Round {number} of {args.rounds}", file=sys.stderr)
                    measure(args.binary, load, cases, results)
            for name, case in single.items():
                if name in chosen:
                    measure(args.binary, load, {name: case}, results)
        finally:
            # What a long run has measured is worth seeing even if it then fails.
            results.print()
    if args.json:
        save(args.json, json.dumps({"load": vars(load)} | results.as_json(), indent=2) + "\n")
    save(args.chart, chart.draw(results.medians()))
    if faults := results.faults():
        raise SystemExit("\nFailed: " + "; ".join(faults) + ".")


if __name__ == "__main__":
    main()
