"""Each speed trick switched off in turn, under the load that it is for.

A shared machine's speed drifts by more than most tricks are worth. So one that can be switched while the service runs
is off in every other second of one run. The others take runs of their own, in turn with runs that have all on.
"""

import os
from collections import Counter
from pathlib import Path
from statistics import mean, median
from unittest.mock import patch

from bench.harness import Bench, measure_batches
from bench.singles import measure_singles

SWITCHES = Path(__file__).with_name("switches")

ALTERNATING = ["results", "cache", "factor", "gathering"]
AT_START = ["pacing", "child", "simple", "quick", "keepalive", "log", "shortcut", "staging", "segments"]
FOR_SINGLES = {"gathering", "shortcut"}
FOR_LONG_FLOODS = {"pacing", "staging", "segments", "log"}


async def run(bench: Bench) -> None:
    for trick in bench.cases(ALTERNATING + AT_START):
        ratio = await (alternating if trick in ALTERNATING else _in_turn)(bench, trick)
        bench.report(f"rate without {trick}, over that with it", ratio, at_most=0.95)


async def alternating(bench: Bench, trick: str) -> float:
    by_second = await _arrivals(bench, trick, WITHOUT_TRICK=trick, ALTERNATE="yes")
    whole = sorted(Counter(map(int, by_second)).items())[1:-1]
    on, off = (mean(count for second, count in whole if second % 2 == parity) for parity in (0, 1))
    return off / on


async def _in_turn(bench: Bench, trick: str) -> float:
    async def seconds(without: str) -> float:
        times = await _arrivals(bench, trick, WITHOUT_TRICK=without)
        return max(times) - min(times)

    return median([await seconds("") / await seconds(trick) for _ in range(bench.rounds)])


async def _arrivals(bench: Bench, trick: str, **environment: str) -> list[float]:
    count = bench.size(100_000) * (5 if trick in FOR_LONG_FLOODS else 1)
    with patch.dict(os.environ, environment, PYTHONPATH=str(SWITCHES)):
        async with bench.service(store="sqlite", fresh=True) as tidings:
            await (measure_singles if trick in FOR_SINGLES else measure_batches)(tidings, count)
            return [at for at, _ in tidings.nginx.arrivals()]
