"""The speed that Doorbuster aims for."""

import operator
from collections.abc import Mapping
from dataclasses import dataclass

from tools import Figures

COMPARISONS = {">=": operator.ge, "<=": operator.le, "<": operator.lt}
# Another sale counts as stalled if one of its purchases takes this long.
STALL_MS = 250


@dataclass(frozen=True)
class Verdict:
    target: str
    reached: float
    met: bool


@dataclass(frozen=True)
class Target:
    case: str
    figure: str
    comparison: str
    bound: float
    # With one, the bound is on the ratio to that case's figure.
    beside: str = ""

    def judge(self, cases: Mapping[str, Figures]) -> Verdict:
        reached = cases[self.case][self.figure] / (cases[self.beside][self.figure] if self.beside else 1)
        bound = f"{self.bound:g} x {self.beside}" if self.beside else f"{self.bound:g}"
        met = COMPARISONS[self.comparison](reached, self.bound)
        return Verdict(f"{self.case} {self.figure} {self.comparison} {bound}", round(reached, 3), met)


TARGETS = [
    Target("one-sku", "per_s", ">=", 3, "skip-locked"),
    Target("one-sku", "per_s", ">=", 1.5, "edge-wins"),
    Target("many-skus", "per_s", ">=", 0.8, "one-sku"),
    Target("many-listings", "per_s", ">=", 0.8, "one-sku"),
    *(
        Target(case, figure, comparison, 1, "edge-sold-out")
        for case in ("sold-out", "rate-limited", "banned", "catalogue", "stock")
        for figure, comparison in (("per_s", ">="), ("p99_ms", "<="))
    ),
    Target("lone-buyer", "p99_ms", "<", 5),
    Target("redis-restart", "seconds", "<", 5),
    Target("big-rush", "wrong_answers", "<=", 0),
    Target("big-rush", "failed_audits", "<=", 0),
    Target("big-rush", "node_peak_mb", "<", 500),
    *(
        target
        for case in ("warm-up-skus", "warm-up-listings", "rebuild")
        for target in (
            Target(case, "seconds", "<", 10),
            Target(case, "other_sale_slowest_ms", "<", STALL_MS),
            Target(case, "other_sale_failures", "<=", 0),
        )
    ),
]
# These have no target, and are given for comparison.
RATIOS = [("one-sku", "hot-row"), ("limiter-allowed", "edge-wins"), ("limiter-refused", "edge-sold-out")]


def verdicts(cases: Mapping[str, Figures]) -> list[Verdict]:
    """On the targets whose cases were run."""
    return [target.judge(cases) for target in TARGETS if {target.case, target.beside or target.case} <= cases.keys()]


def ratios(cases: Mapping[str, Figures]) -> Figures:
    return {
        f"{ours} per_s / {theirs}": round(cases[ours]["per_s"] / cases[theirs]["per_s"], 3)
        for ours, theirs in RATIOS
        if {ours, theirs} <= cases.keys()
    }
