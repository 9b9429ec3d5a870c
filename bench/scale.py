"""Measures what happens once in a large sale: the warm-up, a rush of a million requests, and rebuilds."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from crowd import SPARE_BUYERS, WON, Buyer, Crowd, Sale
from product import Doorbuster
from sales import purchases
from tools import Figures, cpu_us_each, seconds_until, wrk_through

EARLIER_WINNERS = Path(__file__).resolve().parent.parent / "drill/src/earlier_winners.sql"
# What the audit expects beside each of those orders.
THEIR_RECORDS = """
    with events as (insert into order_events (listing_id, epoch, seq, kind)
                    select listing_id, epoch, seq, 'created' from orders)
    insert into payments (transaction_id, listing_id, epoch, seq, tag, amount, currency, state)
    select seq, listing_id, epoch, seq, tag, unit_price, currency, 'applied' from orders"""
TRIES, UNITS_A_BUYER = 2, 0.4
# A queued purchase is then polled, as an app would, so it is no error.
PROPER_OUTCOMES = (WON, "queued", "sold_out", "limit_reached")
BYSTANDER_PAUSE_SECONDS = 0.01
CHECKING_BUYERS, CHECKING_CONNECTIONS = 100_000, 64
MAX_LISTINGS_PER_SESSION = 1_000


def big_rush(doorbuster: Doorbuster, buyers: int, connections: int) -> Figures:
    sale = [f"--stock={round(buyers * UNITS_A_BUYER)}", f"--buyers={buyers}", f"--data-dir={doorbuster.folder}/data"]
    command = [str(doorbuster.binary), "rush", "run", *sale, f"--tries={TRIES}", f"--connections={connections}"]
    before = doorbuster.cpu()
    # It reports also when it fails, and that is when the report matters most.
    printed = subprocess.run([*command, "--json"], check=False, stdout=subprocess.PIPE, text=True).stdout
    if not printed:
        raise SystemExit("doorbuster rush run gave no report")
    report = json.loads(printed)
    print(f"  {report['outcomes']}", file=sys.stderr)
    errors = sum(count for outcome, count in report["outcomes"].items() if outcome not in PROPER_OUTCOMES)
    # The ledger's CPU time is left out, since it would include making the buyers and the audit.
    node = cpu_us_each(before, {"node": doorbuster.cpu()["node"]}, report["answers"])
    return node | {
        "per_s": report["answers_per_s"],
        "p99_ms": round(report["latency_ms"]["p99"], 1),
        "answers": report["answers"],
        "queued": report["outcomes"].get("queued", 0),
        "orders": report["orders"],
        "seconds": round(report["seconds"], 1),
        "wrong_answers": errors + report["given_up"],
        "failed_audits": int(not report["ok"]),
        "node_peak_mb": round(doorbuster.megabytes("VmHWM")),
    }


def beside_another_sale(crowd: Crowd, work: Callable[[], object]) -> Figures:
    """Times the work, while a lone buyer keeps buying in another sale."""
    buyer, is_done = Buyer(crowd, crowd.open(SPARE_BUYERS)), threading.Event()
    outcomes, waits = Counter[str](), list[float]()

    def keep_buying() -> None:
        while not (waits and is_done.wait(BYSTANDER_PAUSE_SECONDS)):
            sent = time.monotonic()
            outcomes[buyer.buy()] += 1
            waits.append(time.monotonic() - sent)

    crowd.doorbuster.settle()
    with ThreadPoolExecutor() as pool:
        buying, began = pool.submit(keep_buying), time.monotonic()
        try:
            work()
            seconds = time.monotonic() - began
        finally:
            is_done.set()
        buying.result()
    print(f"  in the other sale: {dict(outcomes)}", file=sys.stderr)
    return {
        "seconds": round(seconds, 2),
        "other_sale_purchases": len(waits),
        "other_sale_slowest_ms": round(max(waits) * 1e3, 1),
        "other_sale_failures": len(waits) - outcomes[WON],
    }


def warm_up(doorbuster: Doorbuster, skus: int, skus_each: int) -> Figures:
    crowd = Crowd(doorbuster, CHECKING_BUYERS)
    sale = crowd.draft(CHECKING_BUYERS, max(1, skus // skus_each), min(skus, skus_each))
    figures = beside_another_sale(crowd, lambda: crowd.publish(sale))
    # Off the clock, every SKU is bought, which shows that the clock did not stop early.
    answers = wrk_through(len(sale.skus), CHECKING_CONNECTIONS, *purchases(doorbuster, sale, crowd.tokens))
    faults = {"wrong_answers": answers["refused"]} | {name: answers[name] for name in ("socket_errors", "timeouts")}
    return {"listings": len(sale.listings), "skus": len(sale.skus)} | figures | faults


def rebuild(doorbuster: Doorbuster, winners: int) -> Figures:
    crowd = Crowd(doorbuster, 1)
    sale = crowd.draft(SPARE_BUYERS)
    seed = EARLIER_WINNERS.read_text()
    doorbuster.sql(f"prepare seed (bigint, bigint) as\n{seed}; execute seed ({sale.skus[0]}, {winners})")
    doorbuster.sql(THEIR_RECORDS)
    crowd.publish(sale)

    def lose_gate() -> None:
        # DEL would stall Redis while it frees the gate, and that is not Doorbuster's doing.
        if doorbuster.on_gate("unlink", sale.listings[0]).strip() != "1":
            raise SystemExit("the gate was not found")
        Buyer(crowd, sale).wait_for(WON)

    return {"winners": winners} | beside_another_sale(crowd, lose_gate)


def measure_redis_restart(doorbuster: Doorbuster, listing_count: int) -> Figures:
    """Times from a kill of Redis until the newest listing sells again, while another sale session is being retired."""
    crowd = Crowd(doorbuster, 1)

    def open_session(size: int) -> Sale:
        return crowd.open(SPARE_BUYERS, min(size, MAX_LISTINGS_PER_SESSION))

    ended = open_session(listing_count)
    sales = [open_session(size) for size in range(listing_count, 0, -MAX_LISTINGS_PER_SESSION)]
    doorbuster.settle()
    # The API would retire the listings before it responds. After a session's end time, the warm-up job does that.
    doorbuster.sql(f"update sale_sessions set state = 'ended', revision = revision + 1 where id = {ended.session}")
    retired_query = f"select count(*) from listings where retired and sale_session_id = {ended.session}"
    with doorbuster.watching(retired_query) as count_retired:
        seconds_until(count_retired)
        # `doorbuster up` starts it again, and that delay is part of the result.
        os.kill(doorbuster.pids["redis"], signal.SIGKILL)
        killed_at = time.monotonic()
        Buyer(crowd, sales[-1]).wait_for(WON)
        seconds = time.monotonic() - killed_at
        unretired_count = len(ended.listings) - count_retired()
    load_average = os.getloadavg()[0]
    stale_query = "select count(*) from listings where epoch = 1 and not retired"
    seconds_until(lambda: int(doorbuster.sql(stale_query)) == 0, every=0.5)
    return {
        "listings": listing_count,
        "seconds": round(seconds, 2),
        "not_yet_retired": unretired_count,
        "all_rebuilt_seconds": round(time.monotonic() - killed_at, 1),
        "load_average": round(load_average, 1),
    }
