"""Calls Doorbuster's API, and ties a shop to it."""

import json
import sys
import time
import urllib.error
import urllib.request
from dataclasses import dataclass
from http import HTTPStatus
from http.client import HTTPException
from typing import Any

NAME = "example shop"
MAX_RETRY_DELAY_SECONDS = 30
Json = dict[str, Any]


class CallFailed(Exception):
    def __init__(self, status: int, detail: str) -> None:
        super().__init__(detail)
        self.status = status


@dataclass(frozen=True)
class Api:
    url: str
    credentials: dict[str, str]

    def call(self, method: str, path: str, body: Json | None = None) -> Json:
        data = None if body is None else json.dumps(body).encode()
        headers = {"Content-Type": "application/json", **self.credentials}
        request = urllib.request.Request(f"{self.url}/v1/{path}", data, headers, method=method)
        try:
            with urllib.request.urlopen(request, timeout=30) as response:
                answer: Json = json.loads(response.read() or "{}")
                return answer
        except urllib.error.HTTPError as error:
            raise CallFailed(error.code, describe_error(error)) from None
        except (OSError, HTTPException, ValueError) as error:
            raise CallFailed(HTTPStatus.SERVICE_UNAVAILABLE, f"no valid response from {self.url}: {error}") from None

    def report(self, path: str, notice: Json) -> Json:
        """Posts a payment or refund notice until the response is 200.

        A real shop stores the notice first, retries from a job, and alerts a person if it keeps failing.
        """
        delay_seconds = 0.25
        while True:
            try:
                return self.call("POST", path, notice)
            except CallFailed as error:
                print(f"POST {path} failed with {error.status}: {error}; retrying", file=sys.stderr)
            time.sleep(delay_seconds)
            delay_seconds = min(2 * delay_seconds, MAX_RETRY_DELAY_SECONDS)


def describe_error(error: urllib.error.HTTPError) -> str:
    """Returns the problem's field and detail, or the status line if a proxy sent a body of its own."""
    try:
        problem = json.load(error)
        return f"{problem.get('field', '')} {problem.get('detail', problem['title'])}".strip()
    except (OSError, HTTPException, ValueError, KeyError, AttributeError):
        return str(error)


def connect(url: str, username: str, password: str, shop_url: str) -> tuple[Api, str]:
    """Does what an admin would do once in the console. Gives the API with the shop's key, and the webhook's secret."""
    tokens = Api(url, {}).call("POST", "auth/login", {"username": username, "password": password})
    admin = Api(url, {"Authorization": f"Bearer {tokens['access_token']}"})
    # Secrets are shown only once, so what an earlier run made is replaced.
    for webhook in admin.call("GET", "admin/webhooks")["webhooks"]:
        if webhook["description"] == NAME:
            admin.call("DELETE", f"admin/webhooks/{webhook['id']}")
    for key in admin.call("GET", "admin/api-keys?limit=500")["items"]:
        if key["name"] == NAME and "revoked_at" not in key:
            admin.call("POST", f"admin/api-keys/{key['id']}/revoke")

    wanted = {"url": f"{shop_url}/webhooks", "description": NAME, "events": ["order.paid", "order.refund_due"]}
    webhook = admin.call("POST", "admin/webhooks", wanted)
    key = admin.call("POST", "admin/api-keys", {"name": NAME, "scopes": ["customers", "payments", "fulfilment"]})
    pages = {"checkout_url": f"{shop_url}/checkout/{{order_id}}", "sign_in_url": f"{shop_url}/sign-in"}
    admin.call("PUT", "admin/shop", {**pages, "storefront_url": url, "origins": [shop_url]})
    Api(url, {}).call("POST", "auth/logout", {"refresh_token": tokens["refresh_token"]})
    return Api(url, {"X-API-Key": key["secret"]}), webhook["secret"]
