"""Measures a sale with a webhook subscribed, the expiry of 100,000 orders at once, and the largest import."""

import os
import sys
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from crowd import Sale, buyers_for
from product import Doorbuster, running, started
from rivals import Sql
from sales import stored_orders
from tools import Figures, Load, arguments, free_port, named, report, seconds_until, wait_for_port, wrk

EXPIRING = 100_000
IMPORTED_PRODUCTS, SKUS_EACH = 5_000, 10
# The shop's endpoint, which notes the id of each event.
ENDPOINT = """daemon off; pid nginx.pid; error_log stderr; events {{}}
http {{ log_format id $http_webhook_id; access_log heard.log id buffer=64k flush=100ms; keepalive_requests 1000000;
        client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
        server {{ listen 127.0.0.1:{port}; return 204; }} }}"""


def ordinary_sale(doorbuster: Doorbuster, stock: int) -> dict[str, str]:
    """A rehearsal's buyers, but a real product, whose orders make events."""
    sale = doorbuster.prepare(stock, max(stock, 200_000))
    doorbuster.sql("update products set rehearsal = false")
    return sale


def all_events_arrive(doorbuster: Doorbuster, heard: Path) -> float:
    query = "select exists (select from outbox) or exists (select from deliveries where state = 'pending')"
    took = seconds_until(lambda: doorbuster.sql(query).strip() == "f", every=0.5)
    made = int(doorbuster.sql("select last_value from outbox_id_seq"))
    seconds_until(lambda: len(set(heard.read_text().split())) == made, limit=5)
    return took


def with_webhook(doorbuster: Doorbuster, load: Load, heard: Path) -> Figures:
    sale = ordinary_sale(doorbuster, buyers_for(load))
    open_sale = Sale(sale["sale_session_id"], [sale["listing_id"]], [sale["sku_id"]])
    figures = named("stored_orders", stored_orders(doorbuster, load, open_sale, doorbuster.folder / "tokens.txt"))
    left = int(doorbuster.sql("select count(*) from outbox"))
    took = all_events_arrive(doorbuster, heard)
    return figures | {"events_left": left, "events_arrived_after_s": took, "events_per_s": round(left / took)}


def expiry(doorbuster: Doorbuster, load: Load, heard: Path) -> Figures:
    sale = ordinary_sale(doorbuster, EXPIRING)
    listing = sale["listing_id"]
    available = f"select available from skus where listing_id = {listing}"
    while int(doorbuster.sql(available)) > 0:
        wrk(
            Load(2 * load.seconds, load.connections),
            sale["purchase_url"],
            "crowd.wrk.lua",
            doorbuster.folder / "tokens.txt",
        )
    all_events_arrive(doorbuster, heard)
    before = int(doorbuster.on_gate("hget", listing, "changes"))
    doorbuster.sql(f"update orders set pay_by = now() - interval '1 minute' where listing_id = {listing}")
    took = seconds_until(lambda: int(doorbuster.on_gate("hget", listing, "changes")) == before + EXPIRING, every=0.1)
    all_events_arrive(doorbuster, heard)
    return {"expired_orders": EXPIRING, "back_on_sale_after_s": took}


def largest_import(doorbuster: Doorbuster) -> Figures:
    day = (datetime.now(UTC) + timedelta(days=2)).date().isoformat()
    theme = {"title": "Import", "starts_on": day, "ends_on": day, "time_zone": "UTC", "currency": "USD"}
    window = {"title": "Import", "starts_at": f"{day} 10:00", "ends_at": f"{day} 11:00"}
    session = doorbuster.admin(f"themes/{doorbuster.admin('themes', theme)['id']}/sale-sessions", window)["id"]
    rows = (f"Item {item},S{size},19.90,100,{size}" for item in range(IMPORTED_PRODUCTS) for size in range(SKUS_EACH))
    file, began = "\n".join(["Product,SKU,Price,Stock,Size", *rows]).encode(), time.monotonic()
    done = doorbuster.call("POST", f"admin/sale-sessions/{session}/import", file)
    return {"imported_skus": int(str(done["skus_added"])), "import_s": round(time.monotonic() - began, 2)}


def main() -> None:
    args = arguments("bench-shop", __doc__).parse_args()
    load, port = Load(args.seconds, args.connections), free_port()
    os.environ["DOORBUSTER_WEBHOOK_NETWORKS"] = "127.0.0.1"
    with running(args.binary) as doorbuster:
        folder, results, skip_locked = doorbuster.folder, [], Sql("skip-locked")
        (folder / "nginx.conf").write_text(ENDPOINT.format(port=port))
        with started("nginx", "-p", folder, "-c", "nginx.conf"):
            wait_for_port(port)
            doorbuster.admin("webhooks", {"url": f"http://127.0.0.1:{port}/"})
            for number in range(1, args.rounds + 1):
                print(f"Round {number} of {args.rounds}", file=sys.stderr)
                figures = with_webhook(doorbuster, load, folder / "heard.log")
                doorbuster.settle()
                results.append(figures | named("skip_locked_orders", skip_locked.measure(doorbuster, load)))
            once = expiry(doorbuster, load, folder / "heard.log") | largest_import(doorbuster)
        doorbuster.command("audit")
    report(results, once, [("stored_orders_per_s", "skip_locked_orders_per_s")])


if __name__ == "__main__":
    main()
