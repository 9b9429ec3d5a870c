"""Measures the waiting room with a million buyers, beside stored orders and sold-out answers."""

import json
import sys
from datetime import UTC, datetime, timedelta

from crowd import Crowd, buyers_for
from product import Doorbuster, running
from sales import one_sku, sold_out
from tools import Figures, Load, arguments, named, report, seconds_until, wrk

RATIOS = [("joins_per_s", "stored_orders_per_s"), ("place_answers_per_s", "sold_out_per_s")]
# A request that was under way when wrk stopped is sent again in the next round.
MOST_ROUNDS = 5


def joins(doorbuster: Doorbuster, load: Load, sale: dict[str, str], buyers: int) -> Figures:
    """Goes round until all have joined. Only the first run counts, in which every request is a new buyer's."""
    tokens = (doorbuster.folder / "tokens.txt").read_text().splitlines(keepends=True)
    rest, sent, joined, figures = doorbuster.folder / "rest.txt", 0, 0, dict[str, float]()
    while joined < buyers:
        if sent > MOST_ROUNDS * buyers:
            raise SystemExit(f"only {joined} buyers could join")
        rest.write_text("".join(tokens[sent % buyers :] + tokens[: sent % buyers]))
        cpu = doorbuster.cpu()
        answers = wrk(load, sale["place_url"], "crowd.wrk.lua", rest, "{}")
        sent += int(answers["requests"])
        joined = int(doorbuster.sql(f"select joined from lines where listing_id = {sale['listing_id']}"))
        rate = {
            "joins_per_s": round(min(joined, answers["requests"]) / answers["seconds"]),
            "joins_p99_ms": answers["p99_ms"],
        }
        figures = figures or rate | doorbuster.cpu_us_since(cpu, "join", joined)
    return figures


def draw(doorbuster: Doorbuster, sale: dict[str, str]) -> Figures:
    """From the opening until a buyer is told their place."""
    with (doorbuster.folder / "tokens.txt").open() as tokens:
        token, opening = tokens.readline().strip(), datetime.now(UTC) + timedelta(seconds=2)
    window = {
        "title": "Rehearsal",
        "starts_at": opening.isoformat(),
        "ends_at": (opening + timedelta(hours=0.5)).isoformat(),
    }
    doorbuster.call("PUT", f"admin/sale-sessions/{sale['sale_session_id']}", json.dumps(window).encode())
    seconds_until(lambda: "place" in doorbuster.call("GET", f"listings/{sale['listing_id']}/place", token=token))
    return {"draw_s": round((datetime.now(UTC) - opening).total_seconds(), 2)}


def places(doorbuster: Doorbuster, load: Load, sale: dict[str, str]) -> Figures:
    cpu = doorbuster.cpu()
    answers = wrk(load, sale["place_url"], "crowd.wrk.lua", doorbuster.folder / "tokens.txt", "GET")
    if answers["refused"] > 0:
        raise SystemExit(f"{answers['refused']:.0f} buyers were not told their place")
    figures = {
        "place_answers_per_s": round(answers["requests"] / answers["seconds"]),
        "place_p99_ms": answers["p99_ms"],
    }
    return figures | doorbuster.cpu_us_since(cpu, "place", answers["requests"])


def main() -> None:
    parser = arguments("bench-line", __doc__)
    parser.add_argument("--buyers", type=int, default=1_000_000)
    args = parser.parse_args()
    load, results = Load(args.seconds, args.connections), []
    for number in range(1, args.rounds + 1):
        print(f"Round {number} of {args.rounds}", file=sys.stderr)
        with running(args.binary) as doorbuster:
            crowd = Crowd(doorbuster, buyers_for(load))
            figures = named("stored_orders", one_sku(crowd, load)) | named("sold_out", sold_out(crowd, load))
            sale = doorbuster.prepare(1_000, args.buyers, "queue")
            figures |= joins(doorbuster, load, sale, args.buyers) | draw(doorbuster, sale)
            doorbuster.settle()
            results.append(figures | places(doorbuster, load, sale) | {"node_mb": round(doorbuster.megabytes("VmRSS"))})
    report(results, {}, RATIOS)


if __name__ == "__main__":
    main()
