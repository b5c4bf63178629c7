"""One upload and one campaign to a million recipients, with login codes alongside from start to end."""

import asyncio
import time
from itertools import pairwise
from pathlib import Path
from typing import Any

import aiohttp

from bench.harness import Bench, Failure, Tidings, login_codes, measure_batches
from bench.harness.nginx import PATIENCE
from bench.harness.service import SUBJECT, TEXT, data

PARTS = 10


async def run(bench: Bench) -> None:
    count, file = bench.size(1_000_000), bench.directory("audience.csv")
    with file.open("w") as rows:
        rows.write("id,email\n")
        rows.writelines(f"member-{index},member{index}@example.com\n" for index in range(count))
    async with bench.service(fresh=True) as tidings:
        api_rate = (await measure_batches(tidings, min(count, 200_000), template="offer")).rate
        bench.report("the API path, without codes", api_rate, "/s")
    async with bench.service(fresh=True) as tidings:
        audience = await _import(bench, tidings, file, count)
        await _send(bench, tidings, audience, count, api_rate)


async def _import(bench: Bench, tidings: Tidings, file: Path, count: int) -> str:
    stored, cpu = tidings.stored_bytes(), tidings.cpu_seconds()
    async with login_codes(tidings) as codes:
        began = time.monotonic()
        with file.open("rb") as body:
            async with tidings.session.post("/v1/audiences", data=body, timeout=aiohttp.ClientTimeout()) as reply:
                audience = await reply.json()
        seconds, cpu = time.monotonic() - began, tidings.cpu_seconds() - cpu
    if audience.get("size") != count:
        raise Failure(f"The import answered {audience}")
    bench.report(f"import of {count:,}: time", seconds, "s")
    bench.report("import: rows a second", count / seconds, at_least=50_000)
    bench.report("import: CPU for each, the codes included", cpu / count * 1e6, "µs")
    bench.report("import: peak memory", tidings.peak_mb(), "MB", at_most=400)
    bench.report("import: stored", (tidings.stored_bytes() - stored) / 10**6, "MB")
    bench.report_latencies("import: codes", await codes.latencies(), p99=250)
    return str(audience["id"])


async def _send(bench: Bench, tidings: Tidings, audience: str, count: int, api_rate: float) -> None:
    # The API path's message, but these users have no name.
    email = {"subject": SUBJECT, "text": TEXT.replace("user.name", "user.email")}
    await tidings.call("PUT", "/v1/templates/mailing", {"kind": "marketing", "channels": {"email": email}})
    made = await tidings.call("POST", "/v1/campaigns", {"audience": audience, "template": "mailing", "data": data(0)})
    route, stored, cpu = f"/v1/campaigns/{made['id']}", tidings.stored_bytes(), tidings.cpu_seconds()
    tidings.nginx.forget()
    async with login_codes(tidings) as codes:
        looks, deepest = await _follow(tidings, route, await tidings.call("POST", f"{route}/start"))
        cpu = tidings.cpu_seconds() - cpu
    await tidings.nginx.wait_for(count + len(codes.asked_at))
    tidings.nginx.check_once()
    seconds, sent = looks[-1]
    if sent != count:
        raise Failure(f"Only {sent:,} of {count:,} were sent.")
    marks = [*looks[: -1 : max(1, len(looks) // PARTS)][:PARTS], looks[-1]]
    rates = [(done - before) / (end - start) for (start, before), (end, done) in pairwise(marks)]
    bench.report("sending: time", seconds, "s")
    bench.report("sending: recipients a second", count / seconds, at_least=0.8 * api_rate)
    for name, rate in (("first", rates[0]), ("slowest", min(rates)), ("last", rates[-1])):
        bench.report(f"sending: in its {name} tenth", rate, "/s")
    bench.report("sending: CPU for each, the codes included", cpu / count * 1e6, "µs")
    bench.report("sending: most queued at once", deepest)
    bench.report("sending: peak memory", tidings.peak_mb(), "MB", at_most=400)
    bench.report("sending: stored", (tidings.stored_bytes() - stored) / 10**6, "MB")
    bench.report_latencies("sending: codes", await codes.latencies(), p99=250)


async def _follow(tidings: Tidings, route: str, view: dict[str, Any]) -> tuple[list[tuple[float, int]], int]:
    """Seconds since the start and how many were sent, at each look; and the most that were queued."""
    began, looks, deepest, moved_at = time.monotonic(), [(0.0, 0)], 0, 0.0
    while view["status"] == "running":
        await asyncio.sleep(0.1)
        view, now = await tidings.call("GET", route), time.monotonic() - began
        counts = view["counts"]
        if sum(counts.values()) != view["size"]:
            raise Failure(f"The counts do not sum to the size: {view}")
        moved_at = now if counts["sent"] > looks[-1][1] else moved_at
        if now > moved_at + PATIENCE:
            raise Failure(f"The campaign has stalled: {view}")
        looks.append((now, counts["sent"]))
        deepest = max(deepest, counts["queued"])
    return looks, deepest
