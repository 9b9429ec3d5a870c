"""Measures the answers of a rush: stored orders, refusals and reads."""

import statistics
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path

from crowd import WON, Buyer, Crowd, Sale, buyers_for, draft, wait_until_warm
from product import Doorbuster
from tools import Figures, Load, cpu_us_each, rate, seconds_until, wrk

SOLD_OUT_UNITS = 100
SKUS_READ = 4
# The ledger is taken to have every order once its count has stood still for so long.
QUIET_SECONDS = 0.5
POLL_SECONDS = 0.005


def purchases(doorbuster: Doorbuster, sale: Sale, tokens: Path) -> tuple[str, str, Path, Path]:
    """wrk's URL, script and arguments for buying each of a sale's SKUs in turn."""
    skus = doorbuster.folder / "skus.txt"
    skus.write_text("\n".join(sale.skus))
    return doorbuster.url + sale.path, "spread.wrk.lua", tokens, skus


def final_count(read: Callable[[], int], at_least: float) -> tuple[int, float]:
    """Gives it with the time when it was first seen, which is just after the last commit."""
    count, seen = read(), time.monotonic()
    while time.monotonic() < seen + (QUIET_SECONDS if count >= at_least else 20 * QUIET_SECONDS):
        time.sleep(POLL_SECONDS)
        if (now := read()) != count:
            count, seen = now, time.monotonic()
    return count, seen


def stored_orders(doorbuster: Doorbuster, load: Load, sale: Sale, tokens: Path) -> Figures:
    """The orders in the ledger, over the time from wrk's first connection to the last commit."""
    one = (doorbuster.url + sale.path, "crowd.wrk.lua", tokens)
    script = purchases(doorbuster, sale, tokens) if len(sale.skus) > 1 else one
    listings = f"select id from listings where sale_session_id = {sale.session}"
    with doorbuster.watching(f"select sum(unpaid) from skus where listing_id in ({listings})") as read:
        earlier, cpu = read(), doorbuster.cpu()
        answers = wrk(load, *script)
        accepted = answers["requests"] - answers["refused"]
        count, ended = final_count(read, earlier + accepted)
    stored = count - earlier
    wrong = answers["refused"] + max(0, accepted - stored)
    return rate(answers | {"seconds": ended - answers["began"]}, stored, wrong, cpu, doorbuster.cpu())


def spread(crowd: Crowd, load: Load, listings: int, skus_each: int) -> Figures:
    sale = crowd.open(buyers_for(load), listings, skus_each)
    figures = stored_orders(crowd.doorbuster, load, sale, crowd.tokens)
    crowd.doorbuster.settle()
    return figures


def one_sku(crowd: Crowd, load: Load) -> Figures:
    return spread(crowd, load, 1, 1)


def lone_buyer(crowd: Crowd, load: Load) -> Figures:
    """Not with wrk, which cannot tell a 201 from a 202."""
    buyer, waits_ms, wrong = Buyer(crowd, crowd.open(buyers_for(load))), [], 0

    def cpu() -> Figures:
        return crowd.doorbuster.cpu() | {"client": time.process_time()}

    with crowd.tokens.open() as tokens:
        before, began = cpu(), time.monotonic()
        while (sent := time.monotonic()) < began + load.seconds:
            wrong += buyer.buy(tokens.readline().strip()) != WON
            waits_ms.append((time.monotonic() - sent) * 1e3)
    centiles = statistics.quantiles(waits_ms, n=100, method="inclusive")
    figures = {"per_s": round(len(waits_ms) / (sent - began)), "p50_ms": round(centiles[49], 2)}
    figures |= {"p99_ms": round(centiles[98], 2), "wrong_answers": wrong}
    return figures | cpu_us_each(before, cpu(), len(waits_ms))


def refusals(crowd: Crowd, load: Load, sale: Sale, code: str) -> Figures:
    """wrk sees only that an answer is a refusal, so the node's counters tell which. They can lag a little."""
    doorbuster, earlier = crowd.doorbuster, crowd.doorbuster.answers()[code]
    Buyer(crowd, sale).wait_for(code)
    seconds_until(lambda: doorbuster.answers()[code] > earlier, limit=10)
    before, cpu = doorbuster.answers(), doorbuster.cpu()
    answers = wrk(load, doorbuster.url + sale.path, "crowd.wrk.lua", crowd.tokens)
    cpu_after = doorbuster.cpu()
    seconds_until(lambda: (doorbuster.answers() - before).total() >= answers["requests"], limit=10)
    counted = doorbuster.answers() - before
    return rate(answers, answers["refused"], counted.total() - counted[code], cpu, cpu_after)


def sold_out(crowd: Crowd, load: Load) -> Figures:
    sale = crowd.open(SOLD_OUT_UNITS)
    buyer = Buyer(crowd, sale)
    seconds_until(lambda: buyer.buy() != WON, every=0)
    return refusals(crowd, load, sale, "sold_out")


def rate_limited(crowd: Crowd, load: Load) -> Figures:
    """The listing's bucket is empty. No one buyer asks often, so automatic bans stay on and hit nobody."""
    doorbuster, sale = crowd.doorbuster, crowd.open(buyers_for(load))
    rule = {"name": "door", "group": "purchases", "key": "listing", "rate": 1, "per_seconds": 3_600}
    rule_id = doorbuster.admin("rules", rule)["id"]
    figures = refusals(crowd, load, sale, "rate_limited")
    doorbuster.call("DELETE", f"admin/rules/{rule_id}")
    Buyer(crowd, sale).wait_for(WON)
    return figures


def banned(crowd: Crowd, load: Load) -> Figures:
    """The crowd's address is banned."""
    doorbuster, sale = crowd.doorbuster, crowd.open(buyers_for(load))
    doorbuster.admin("bans", {"targets": "127.0.0.1", "reason": "benchmark"})
    figures = refusals(crowd, load, sale, "banned")
    doorbuster.admin("ban-removals", {"targets": "127.0.0.1"})
    Buyer(crowd, sale).wait_for(WON)
    return figures


def reads(crowd: Crowd, load: Load, suffix: str) -> Figures:
    """Signed-in buyers read a listing. It is an ordinary one, since the catalogue hides a rehearsal's."""
    doorbuster, today = crowd.doorbuster, datetime.now(UTC).date()
    days = {"starts_on": today.isoformat(), "ends_on": (today + timedelta(days=1)).isoformat()}
    theme = doorbuster.admin("themes", {"title": "Benchmark", "time_zone": "UTC", "currency": "USD"} | days)["id"]
    sale = draft(doorbuster, theme, stock=1_000, skus_each=SKUS_READ)
    doorbuster.admin(f"themes/{theme}/actions/publish", {})
    wait_until_warm(doorbuster, sale)
    path = f"listings/{sale.listings[0]}{suffix}"
    doorbuster.call("GET", path, token=crowd.first_token)
    cpu = doorbuster.cpu()
    answers = wrk(load, f"{doorbuster.url}/v1/{path}", "crowd.wrk.lua", crowd.tokens, "GET")
    return rate(answers, answers["requests"] - answers["refused"], answers["refused"], cpu, doorbuster.cpu())
