"""Gathers the figures of `./dev bench`, and prints them beside the targets."""

import statistics
from dataclasses import asdict

import targets
from tools import FAULTS, Figures

CPU = "cpu_us_"


def describe(figures: Figures) -> str:
    rest = {name: figure for name, figure in figures.items() if name not in ("per_s", "p99_ms")}
    cpu = [f"{name.removeprefix(CPU)} {figure:g}" for name, figure in rest.items() if name.startswith(CPU)]
    others = [
        f"{name} {figure:.10g}"
        for name, figure in rest.items()
        if not name.startswith(CPU) and (figure or name not in FAULTS)
    ]
    speed = [f"{figures['per_s']:>7,.0f}/s  p99 {figures['p99_ms']:>6.4g} ms"] if "per_s" in figures else []
    return "   ".join(filter(None, [*speed, "CPU µs: " + ", ".join(cpu) if cpu else "", ", ".join(others)]))


class Results:
    def __init__(self) -> None:
        self.rounds: dict[str, list[Figures]] = {}

    def add(self, case: str, figures: Figures) -> None:
        self.rounds.setdefault(case, []).append(figures)

    def medians(self) -> dict[str, Figures]:
        """Faults are summed instead, since a median would hide them."""
        return {
            case: {
                name: (sum if name in FAULTS else statistics.median)([figures[name] for figures in rounds])
                for name in rounds[0]
            }
            for case, rounds in self.rounds.items()
        }

    def faults(self) -> list[str]:
        medians = self.medians()
        return [f"{case}: {name} {its[name]:.0f}" for case, its in medians.items() for name in FAULTS if its.get(name)]

    def as_json(self) -> dict[str, object]:
        medians = self.medians()
        verdicts = [asdict(verdict) for verdict in targets.verdicts(medians)]
        return {"medians": medians, "rounds": self.rounds, "targets": verdicts, "ratios": targets.ratios(medians)}

    def print(self) -> None:
        if not (medians := self.medians()):
            return
        print("\nMedians, with the CPU time that each process spends on a request")
        for case, figures in medians.items():
            print(f"{case:17}{describe(figures)}")
        if repeated := {case: rounds for case, rounds in self.rounds.items() if len(rounds) > 1}:
            print("\nA second, in each round")
            for case, rounds in repeated.items():
                print(f"{case:15}" + "".join(f"{figures['per_s']:9,.0f}" for figures in rounds))
        print()
        for verdict in targets.verdicts(medians):
            print(f"{verdict.target:52}{verdict.reached:8.2f}  {'met' if verdict.met else 'MISSED'}")
        for name, ratio in targets.ratios(medians).items():
            print(f"{name:52}{ratio:8.2f}")
