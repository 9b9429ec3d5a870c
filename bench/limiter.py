"""Measures the limiter API, and loads the bans that every measurement runs beside."""

import ipaddress
import random
from collections import Counter

from product import Doorbuster
from tools import Figures, Load, rate, wrk, wrk_through

BANS = 100_000
KEYS = 100_000


def load_bans(doorbuster: Doorbuster) -> None:
    """Addresses and ranges all over both families, but none on loopback, where the load comes from."""
    draw = random.Random(1)
    targets: set[str] = set()
    while len(targets) < BANS:
        if draw.random() < 0.2:
            targets.add(f"{ipaddress.IPv6Address((0x2 << 124) | draw.getrandbits(60) << 64)}/64")
        elif not (address := ipaddress.IPv4Address(draw.getrandbits(32))).is_loopback:
            targets.add(str(ipaddress.IPv4Network((address, draw.choice([32, 32, 32, 24])), strict=False)))
    doorbuster.admin("bans", {"targets": "\n".join(targets), "reason": "benchmark"})


class Limiter:
    def __init__(self, doorbuster: Doorbuster) -> None:
        self.doorbuster = doorbuster
        self.api_key = str(doorbuster.admin("api-keys", {"name": "benchmark", "scopes": ["limits"]})["secret"])

    def new_rule(self, tokens: int, per_seconds: int) -> str:
        """Gives the URL that takes from it."""
        name = f"takes-{tokens}-in-{per_seconds}"
        rule = {"name": name, "group": "services", "key": "given_key", "rate": tokens, "per_seconds": per_seconds}
        self.doorbuster.admin("rules", rule)
        return f"{self.doorbuster.url}/v1/limits/{name}/take"

    def take(self, load: Load, url: str, keys: int = KEYS, first: int = 0) -> Figures:
        return wrk(load, url, "keys.wrk.lua", self.api_key, first, keys)

    def allowed(self, load: Load) -> Figures:
        url, cpu = self.new_rule(100, 600), self.doorbuster.cpu()
        answers = self.take(load, url)
        return rate(answers, answers["requests"] - answers["refused"], answers["refused"], cpu, self.doorbuster.cpu())

    def refused(self, load: Load) -> Figures:
        url = self.new_rule(1, 3_600)
        # This empties the buckets.
        wrk_through(KEYS, load.connections, url, "keys.wrk.lua", self.api_key, 0, KEYS)
        cpu = self.doorbuster.cpu()
        answers = self.take(load, url)
        return rate(answers, answers["refused"], answers["requests"] - answers["refused"], cpu, self.doorbuster.cpu())

    def memory(self, load: Load, keys: int) -> Figures:
        """How far the node's memory rises, at most, while that many different keys each take a token."""
        url, added = self.new_rule(1, 60), self.doorbuster.added_megabytes()
        total = Counter[str]()
        while total["requests"] < keys:
            answers = self.take(load, url, keys=10**9, first=2 * total["requests"])
            total.update({name: int(figure) for name, figure in answers.items()})
        faults = {"wrong_answers": total["refused"]} | {name: total[name] for name in ("socket_errors", "timeouts")}
        return {"keys": total["requests"], "node_added_mb": added(), **faults}
