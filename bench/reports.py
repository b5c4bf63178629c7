"""A year's reports on a busy store; then what keeping reports costs sends.

The year is written straight into the rows of reports, since sending it would take a year. Each day has 50 templates on
3 channels through 2 providers, 2 campaigns, and 5 templates for each of --size tenants (default: 200).
"""

import time
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from statistics import median

from bench.harness import Bench, Failure, Tidings
from bench.tricks import alternating
from tidings.config import parse_settings
from tidings.model.ids import STEP
from tidings.model.time import HOUR, Clock
from tidings.operations.reports.folding import Keys, add_to_rows, no_counts
from tidings.store import open_database
from tidings.store.queries import reports
from tidings.store.queries.reports import Key

DAYS = 365
SENT = 100  # For each set of keys on each day.
QUERIES = ["template", "day", "day,channel", "campaign", "provider,kind", "tenant"]
FILTERED = {"day&template=template-9": 6 * SENT * DAYS, "day&tenant=tenant-0": 5 * SENT * DAYS}


async def run(bench: Bench) -> None:
    cases = bench.cases(["year", "cost"])
    if "year" in cases:
        await _year(bench)
    if "cost" in cases:
        # The counting is off in every other second of a flood. So the folding, which is slight, falls on both halves.
        ratios = [await alternating(bench, "reports") for _ in range(bench.rounds)]
        bench.report(
            f"sends a second lost to reports, median of {len(ratios)}", 100 - 100 / median(ratios), "%", at_most=5
        )


async def _year(bench: Bench) -> None:
    async with bench.service(users=0, fresh=True) as tidings:
        total = await _fill(tidings, tenants=bench.size(200))
        for query in (*QUERIES, *FILTERED):
            times = []
            for _ in range(9):
                began = time.monotonic()
                report = await tidings.call("GET", f"/v1/reports?since={DAYS}d&by={query}")
                times.append((time.monotonic() - began) * 1000)
            if report["totals"]["sent"] != FILTERED.get(query, total):
                raise Failure(f"A year by {query} has the wrong totals: {report['totals']}")
            bench.report(f"a year by {query}, {len(report['items']):,} items", median(times), "ms", at_most=200)


async def _fill(tidings: Tidings, tenants: int) -> int:
    """Returns how many were sent in all."""
    settings, clock = parse_settings({"store": {"url": tidings.store_url}}, tidings.directory), Clock()
    db, total = await open_database(settings, clock), 0
    try:
        for day in range(DAYS):
            rows, hour = defaultdict[Key, list[int]](no_counts), clock.now() // HOUR - 24 * day
            for keys in _keys_of(day, tenants):
                add_to_rows(rows, hour, keys, [SENT, 90, 1, 5, 30, 9, 1, 0])
                total += SENT
            await db.write(partial(reports.add, counts=rows))
    finally:
        await db.close()
    return total


def _keys_of(day: int, tenants: int) -> Iterator[Keys]:
    for template in range(50):
        for channel in ("email", "sms", "push"):
            for provider in ("first", "second"):
                yield Keys("", f"template-{template}", f"kind-{template % 8}", channel, f"{channel}-{provider}", 0)
    for campaign in (1, 2):
        yield Keys("", "newsletter", "marketing", "email", "email-first", (2 * day + campaign) * STEP)
    for tenant in range(tenants):
        for template in range(5):
            yield Keys(f"tenant-{tenant}", f"template-{template}", f"kind-{template}", "email", "email-first", 0)
