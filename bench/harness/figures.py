"""Figures, each beside its target."""

from collections.abc import Iterable
from math import ceil

from msgspec import Struct


class Figure(Struct, omit_defaults=True):
    scenario: str
    name: str
    value: float
    unit: str = ""
    at_least: float | None = None
    at_most: float | None = None

    @property
    def missed(self) -> bool:
        too_low = self.at_least is not None and self.value < self.at_least
        return too_low or (self.at_most is not None and self.value > self.at_most)

    def __str__(self) -> str:
        bounds = (("at least", self.at_least), ("at most", self.at_most))
        target = " and ".join(f"{words} {_round(bound)}" for words, bound in bounds if bound is not None)
        verdict = target and f"{'MISSED' if self.missed else 'met':<7}{target}"
        return f"  {self.name:<52}{_round(self.value):>12} {self.unit:<6}{verdict}".rstrip()


def percentile(values: Iterable[float], percent: float) -> float:
    ordered = sorted(values)
    return ordered[max(0, ceil(len(ordered) * percent / 100) - 1)]


def _round(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
