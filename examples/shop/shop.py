"""A shop with its own customers, checkout and warehouse, tied to Doorbuster. See docs/integration.md.

It asks its customers for no password and takes no real money, so it listens only on 127.0.0.1.
"""

import argparse
import contextlib
import getpass
import sys
from dataclasses import dataclass
from functools import partial
from html import escape
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, quote, urlsplit

from doorbuster import Api, CallFailed, Json, connect
from standardwebhooks import Webhook, WebhookVerificationError

MAX_BODY_BYTES = 64 * 1024
HEAD = '<!doctype html><html lang="en"><meta name="viewport" content="width=device-width"><title>Example shop</title>'
ADDRESS_FIELDS = ("recipient", "phone", "address")


def form(button: str, *fields: str) -> str:
    inputs = "".join(f'<p><label>{name.title()} <input name="{name}" required></label>' for name in fields)
    return f'<form method="post">{inputs}<p><button>{button}</button></form>'


@dataclass(frozen=True)
class Shop:
    api: Api
    webhook: Webhook

    def sign_in(self, return_path: str | None, typed: dict[str, str] | None) -> str:
        if typed is None:
            return f"<h1>Sign in</h1>{form('Sign in', 'name')}"
        # A real shop takes the id from its own session.
        name = typed.get("name", "")
        # `return_path` needs no check: the URL that comes back is always a page of the storefront.
        request = {"customer": {"customer_id": name, "nickname": name}, "return_path": return_path}
        link = escape(self.api.call("POST", "integration/sign-in-urls", request)["url"])
        # A page and not a redirect: the storefront takes the token only if the referrer is one of the shop's origins.
        return f'<a href="{link}">To the sale</a><script>location.replace(document.links[0].href)</script>'

    def checkout(self, order_id: str, typed: dict[str, str] | None) -> str:
        path = f"integration/orders/{quote(order_id, safe='')}"
        # A real shop also checks that the answer's `customer_id` is that of its own session.
        order = self.api.call("GET", path)["order"]
        if typed is not None:
            # A real shop charges the order's total here, and passes on its provider's id for that payment.
            notice = {"transaction_id": f"example-{order_id}", "amount": order["total"], "currency": order["currency"]}
            notice["address"] = {name: typed.get(name, "") for name in ADDRESS_FIELDS}
            result = self.api.report(f"{path}/payments", notice)
            if "address_fault" in result:
                return f"<p>Paid, but {escape(result['address_fault'])}.{form('Save the address', *ADDRESS_FIELDS)}"
            order = result["order"]
        if order["status"] != "unpaid":
            return f'<p>This order is {order["status"]}. <a href="{escape(self.api.url)}/orders">Your orders</a>'
        price = f"{order['total']} in minor units of {order['currency']}"
        return f"<h1>{order['quantity']} × {escape(order['title'])}</h1><p>{price}{form('Pay', *ADDRESS_FIELDS)}"

    def hear(self, event: Json) -> None:
        """An event can come twice and out of order, so this goes by the order as it now is, and is safe to repeat."""
        path = f"integration/orders/{event['data']['order']['id']}"
        if event["type"] == "order.refund_due":
            self.api.report(f"{path}/refunds", {"transaction_id": event["data"]["payment"]["transaction_id"]})
        elif event["type"] == "order.paid" and (order := self.api.call("GET", path)["order"])["status"] == "paid":
            if "address" not in order:
                raise CallFailed(HTTPStatus.CONFLICT, "the order has no address yet; send this again later")
            self.api.call("POST", f"{path}/fulfil", {"carrier": "Example Post", "tracking_number": f"EP{order['id']}"})


class Handler(BaseHTTPRequestHandler):
    timeout = 30

    def __init__(self, shop: Shop, *connection: Any) -> None:
        self.shop = shop
        super().__init__(*connection)

    def do_GET(self) -> None:
        self.answer(None)

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        if length.isdecimal() and int(length) <= MAX_BODY_BYTES:
            self.answer(self.rfile.read(int(length)))
        else:
            self.send_error(HTTPStatus.BAD_REQUEST, f"Content-Length must be at most {MAX_BODY_BYTES}")

    def answer(self, body: bytes | None) -> None:
        try:
            status, page = 200, self.page(body)
        except WebhookVerificationError as error:
            status, page = HTTPStatus.UNAUTHORIZED, escape(str(error))
        except CallFailed as error:
            status, page = error.status, escape(str(error))
        self.send_response(status)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(f"{HEAD}{page}".encode())

    def page(self, body: bytes | None) -> str:
        url = urlsplit(self.path)
        typed = None if body is None else dict(parse_qsl(body.decode(errors="replace")))
        match url.path.split("/")[1:]:
            case ["" | "sign-in"]:
                return self.shop.sign_in(dict(parse_qsl(url.query)).get("return_path"), typed)
            case ["checkout", order_id]:
                return self.shop.checkout(order_id, typed)
            case ["webhooks"] if body is not None:
                self.shop.hear(self.shop.webhook.verify(body, dict(self.headers)))
                return "Thank you."
        raise CallFailed(HTTPStatus.NOT_FOUND, "There is no such page.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--doorbuster", default="http://127.0.0.1:8080", help="its URL, as browsers see it")
    parser.add_argument("--admin", default="admin", help="an admin's user name; the password is asked for")
    parser.add_argument("--port", type=int, default=8090)
    given = parser.parse_args()
    password = getpass.getpass(f"Password of {given.admin}: ") if sys.stdin.isatty() else input()
    with ThreadingHTTPServer(("127.0.0.1", given.port), BaseHTTPRequestHandler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        try:
            api, secret = connect(given.doorbuster.rstrip("/"), given.admin, password, url)
        except CallFailed as error:
            raise SystemExit(f"The shop cannot set itself up: {error}") from None
        server.RequestHandlerClass = partial(Handler, Shop(api, Webhook(secret)))
        print(f"The example shop is at {url}. Ctrl-C stops it.", flush=True)
        with contextlib.suppress(KeyboardInterrupt):
            server.serve_forever()


if __name__ == "__main__":
    main()
