"""Segments over a million users, with login codes alongside."""

import time
from typing import Any

import aiohttp

from bench.harness import Bench, Failure, Tidings, login_codes

LOCALES = ("de", "en", "fr", "de-AT", "es")


def member(index: int) -> dict[str, Any]:
    attributes = {"plan": ("free", "pro")[index % 2], "seats": index % 5000, "company": f"Company {index}"}
    fields = {"email": f"member{index}@example.com", "locale": LOCALES[index % 5], "timezone": "Europe/Berlin"}
    return {"id": f"member-{index}", "name": f"Member {index}", **fields, "attributes": attributes}


async def run(bench: Bench) -> None:
    count = bench.size(1_000_000)
    tenth = {"where": {"locale": "de", "attributes.plan": "pro"}}
    # The worst case: every member is written, and the values compared are too many to remember.
    everyone = {"where": {"attributes.seats": {"gte": 0}}}
    async with bench.service(fresh=True) as tidings:
        await tidings.save_users(member(index) for index in range(count))
        for name, route, segment, size in (
            ("preview of a tenth", "/v1/audiences/preview", tenth, len(range(5, count, 10))),
            ("audience of a tenth", "/v1/audiences", tenth, len(range(5, count, 10))),
            ("audience of everyone", "/v1/audiences", everyone, count),
        ):
            await _measure(bench, tidings, f"{name} of {count:,}", route, segment, size)


async def _measure(bench: Bench, tidings: Tidings, name: str, route: str, segment: object, size: int) -> None:
    resident = tidings.resident_mb()
    tidings.nginx.forget()
    async with login_codes(tidings) as codes:
        began = time.monotonic()
        async with tidings.session.post(route, json=segment, timeout=aiohttp.ClientTimeout()) as reply:
            answer = await reply.json()
        seconds = time.monotonic() - began
    if answer.get("size") != size:
        raise Failure(f"{route} should have found {size:,}, and answered {answer}")
    bench.report(f"{name}: time", seconds, "s", at_most=20)
    bench.report(f"{name}: memory gained", tidings.resident_mb() - resident, "MB", at_most=50)
    bench.report(f"{name}: peak memory since the start", tidings.peak_mb(), "MB", at_most=400)
    bench.report_latencies(f"{name}: codes", await codes.latencies(), p99=250)
