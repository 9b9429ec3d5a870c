"""Made-up buyers, and the sales that they come to."""

import http.client
import json
import secrets
import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from product import Doorbuster
from tools import Load, seconds_until

# More than any case can serve, so that no buyer wins twice in one run.
BUYERS_A_SECOND = 120_000
# Buyers whom wrk does not use, for the purchases that are made one by one.
SPARE_BUYERS = 20_000
PATIENCE_SECONDS = 120
WON = "won"


def buyers_for(load: Load) -> int:
    return BUYERS_A_SECOND * load.seconds


@dataclass(frozen=True)
class Sale:
    session: str
    listings: list[str]
    skus: list[str]

    @property
    def path(self) -> str:
        """Buys the last SKU."""
        return f"/v1/skus/{self.skus[-1]}/orders"


def draft(doorbuster: Doorbuster, theme: object, stock: int, listings: int = 1, skus_each: int = 1) -> Sale:
    """A sale session that is open as soon as it is published."""
    now = datetime.now(UTC)
    window = {"starts_at": now.isoformat(), "ends_at": (now + timedelta(minutes=30)).isoformat()}
    # No order expires, which would be load on a later case.
    terms = {"title": "Benchmark", "pay_within_seconds": 7_200}
    session = doorbuster.admin(f"themes/{theme}/sale-sessions", window | terms)["id"]
    rows = (f"Item {item},S{size},19.90,{stock},{size}" for item in range(listings) for size in range(skus_each))
    file = "\n".join(["Product,SKU,Price,Stock,Size", *rows])
    doorbuster.call("POST", f"admin/sale-sessions/{session}/import", file.encode())
    its_listings = f"select id from listings where sale_session_id = {session} order by id"
    its_skus = f"select id from skus where listing_id in ({its_listings}) order by id"
    return Sale(str(session), doorbuster.sql(its_listings).split(), doorbuster.sql(its_skus).split())


def wait_until_warm(doorbuster: Doorbuster, sale: Sale) -> None:
    path = f"admin/sale-sessions/{sale.session}/warm-up"
    seconds_until(lambda: doorbuster.call("GET", path)["warm"] == len(sale.listings), every=0.1)


class Buyer:
    """One connection, over which each purchase is another buyer's."""

    def __init__(self, crowd: "Crowd", sale: Sale) -> None:
        self.connection = http.client.HTTPConnection(crowd.doorbuster.url.removeprefix("http://"), timeout=30)
        self.tokens, self.path = crowd.spare_tokens, sale.path

    def buy(self, token: str = "") -> str:
        """Gives `WON` for a 201, and otherwise the answer's code or status."""
        if not (token or self.tokens):
            raise SystemExit("no spare buyer is left")
        headers = {"Authorization": f"Bearer {token or self.tokens.pop()}", "Idempotency-Key": secrets.token_hex(16)}
        try:
            self.connection.request("POST", self.path, b'{"quantity":1}', headers)
            response = self.connection.getresponse()
            body = response.read()
        except (OSError, http.client.HTTPException) as error:
            self.connection.close()
            return repr(error)
        if response.status == http.HTTPStatus.CREATED:
            return WON
        answer = json.loads(body)
        return str(answer.get("code", answer["status"]))

    def wait_for(self, outcome: str) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while (last := self.buy()) != outcome:
            if time.monotonic() > deadline:
                raise SystemExit(f"purchases are still answered with {last}, not {outcome}")
            time.sleep(0.05)


class Crowd:
    """A rehearsal's buyers. Each case opens a new sale in that rehearsal's theme, so that all can come to it."""

    def __init__(self, doorbuster: Doorbuster, buyers: int) -> None:
        self.doorbuster, self.tokens = doorbuster, doorbuster.folder / "crowd.txt"
        listing = doorbuster.prepare(1, buyers + SPARE_BUYERS)["listing_id"]
        self.theme = doorbuster.sql(f"select theme_id from listing_terms where id = {listing}").strip()
        tokens = (doorbuster.folder / "tokens.txt").read_text().split()
        self.tokens.write_text("\n".join(tokens[:buyers]) + "\n")
        self.first_token, self.spare_tokens = tokens[0], tokens[buyers:]

    def draft(self, stock: int, listings: int = 1, skus_each: int = 1) -> Sale:
        """Its products are ordinary ones, so each order also puts an event for the shop in the outbox."""
        return draft(self.doorbuster, self.theme, stock, listings, skus_each)

    def publish(self, sale: Sale) -> Sale:
        """Returns once every listing has its gate, and a unit of the last SKU has been bought."""
        self.doorbuster.admin(f"sale-sessions/{sale.session}/actions/publish", {})
        wait_until_warm(self.doorbuster, sale)
        Buyer(self, sale).wait_for(WON)
        return sale

    def open(self, stock: int, listings: int = 1, skus_each: int = 1) -> Sale:
        return self.publish(self.draft(stock, listings, skus_each))
