"""Bar charts, laid out for the templates to draw in SVG."""

from collections.abc import Callable, Mapping, Sequence
from itertools import count

from msgspec import Struct

from tidings.console.display import span
from tidings.model.statuses import PRIORITIES, Priority
from tidings.model.time import SECOND
from tidings.pipeline.ledger.traffic import Minute


class Bar(Struct):
    column: int
    top: float  # Of 100, downwards, as is the height.
    height: float
    hint: str


class Series(Struct):
    name: str
    total: str
    bars: list[Bar]


class Axis(Struct):
    labels: list[str]  # One for each column.
    rate: str  # What a column's count is in, like "a minute".
    first: str
    last: str


class Chart(Struct):
    title: str
    figure: str
    scale: str
    series: list[Series]
    axis: Axis
    stacked: bool


def last_hour(minutes: Sequence[Minute]) -> list[Chart]:
    axis = Axis([f"{ago} min ago" for ago in reversed(range(len(minutes)))], "a minute", "An hour ago", "Now")
    left: dict[str, list[int]] = {priority: [each.left[priority] for each in minutes] for priority in PRIORITIES}
    trouble = {"failed": [each.failed for each in minutes], "retried": [each.retried for each in minutes]}
    return [
        counts("Sent", left, sum(map(sum, left.values())), axis),
        counts("Failed", trouble, sum(trouble["failed"]), axis),
        _waits(minutes, axis),
    ]


def counts(title: str, values: Mapping[str, list[int]], figure: int, axis: Axis) -> Chart:
    """The series are stacked, the first at the bottom."""
    ceiling = _round_up(max(map(sum, zip(*values.values(), strict=True))))
    series, floors = [], [0] * len(axis.labels)
    for name, numbers in values.items():
        floors = [floor + each for floor, each in zip(floors, numbers, strict=True)]
        bars = _bars([each or None for each in numbers], floors, ceiling, "{:,}".format, axis)
        series.append(Series(name, f"{sum(numbers):,}", bars))
    return Chart(title, f"{figure:,}", f"{ceiling:,} {axis.rate}", series, axis, stacked=True)


def _waits(minutes: Sequence[Minute], axis: Axis) -> Chart:
    """Means, from when a delivery was due until its provider took it. They are dots, since means do not add up."""
    means = {priority: [_mean([each], [priority]) for each in minutes] for priority in PRIORITIES}
    ceiling = _round_up(max(mean or 0 for each in means.values() for mean in each))
    series = [
        Series(priority, _duration(_mean(minutes, [priority])), _bars(each, each, ceiling, _duration, axis))
        for priority, each in means.items()
    ]
    return Chart("Mean wait", _duration(_mean(minutes, PRIORITIES)), _duration(ceiling), series, axis, stacked=False)


def _bars(
    values: Sequence[float | None], tops: Sequence[float | None], ceiling: int, show: Callable[[float], str], axis: Axis
) -> list[Bar]:
    return [
        Bar(at, 100 - 100 * top / ceiling, 100 * value / ceiling, f"{show(value)}, {axis.labels[at]}")
        for at, (value, top) in enumerate(zip(values, tops, strict=True))
        if value is not None and top is not None
    ]


def _mean(minutes: Sequence[Minute], priorities: Sequence[Priority]) -> float | None:
    left = sum(each.left[priority] for each in minutes for priority in priorities)
    return sum(each.waited[priority] for each in minutes for priority in priorities) / left if left else None


def _duration(milliseconds: float | None) -> str:
    return "–" if milliseconds is None else span(milliseconds / SECOND)


def _round_up(value: float) -> int:
    ceilings = (int(step * 10**power) for power in count(1) for step in (1, 2, 3, 4, 6, 8))
    return next(ceiling for ceiling in ceilings if ceiling >= value)
