"""Login codes beside heavy work: campaigns that are slow to render, and requests of many megabytes."""

import asyncio
import os
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from functools import partial
from io import BytesIO
from itertools import pairwise
from typing import Any

import msgspec

from bench.harness import Bench, Failure, Tidings, login_codes
from bench.harness.mailing import draft_campaign, save
from bench.harness.mails import CATALOGUE, SLOWEST, Mail
from bench.harness.service import data

USERS = 2000
TRIES = 300  # Of one request that is told to come back later.
BATCH = "/v1/notifications/batch"
RULES = "client_max_body_size 0; location / { return 204; }"


async def run(bench: Bench) -> None:
    cases = {
        "catalogue": partial(_campaign, mail=CATALOGUE, count=20_000),
        "slowest": partial(_campaign, mail=SLOWEST, count=40),
        "trials": _trials,
        "attachments": partial(_attachments, kind="marketing"),
        "receipts": partial(_attachments, kind="receipts"),
        "batches": _batches,
        "resumed": _resumed,
    }
    kinds = {"receipts": {"priority": "transactional", "consent": "none"}}
    for name in bench.cases(list(cases)):
        async with bench.service({"kinds": kinds}, users=USERS, rules=RULES, fresh=True) as tidings:
            await cases[name](bench, tidings, name)


async def _campaign(bench: Bench, tidings: Tidings, name: str, mail: Mail, count: int) -> None:
    render_seconds = await _save(bench, tidings, name, mail)
    rows = "id,email\n" + "".join(f"member-{index},member{index}@example.com\n" for index in range(bench.size(count)))
    route = await draft_campaign(tidings, rows, mail.data)
    async with _beside_codes(bench, tidings, name, gap=2 + 3 * render_seconds):
        view, deadline = await tidings.call("POST", f"{route}/start"), time.monotonic() + bench.seconds(30)
        while view["status"] == "running" and time.monotonic() < deadline:
            await asyncio.sleep(0.25)
            view = await tidings.call("GET", route)
        if view["status"] == "running":
            await tidings.call("POST", f"{route}/cancel")


async def _trials(bench: Bench, tidings: Tidings, name: str) -> None:
    """Unlike a campaign's mail, each send is rendered on trial before it is accepted."""
    await _save(bench, tidings, name, CATALOGUE)
    bodies = [_batch(_send(index, template="mail", data=CATALOGUE.data) for index in range(500))] * 4
    async with _beside_codes(bench, tidings, name, gap=3):
        await _post_all(bench, tidings, name, BATCH, bodies, connections=4)
        await _drained(tidings)


async def _attachments(bench: Bench, tidings: Tidings, name: str, kind: str) -> None:
    file = {"filename": "a.pdf", "content_type": "application/pdf", "content_base64": os.urandom(10_000_000)}
    content = {"email": {"subject": "Your invoice", "text": "It is attached."}}
    # To an address, since a code rightly waits for its own user's earlier transactional mail.
    send = {"to": {"email": "accounts@example.com"}, "kind": kind, "content": content, "attachments": [file]}
    bodies = [msgspec.json.encode(send)] * bench.size(48)
    async with _beside_codes(bench, tidings, name, gap=3):
        await _post_all(bench, tidings, name, "/v1/notifications", bodies, connections=24)
        await _drained(tidings)


async def _batches(bench: Bench, tidings: Tidings, name: str) -> None:
    bodies = [_large_batch()] * bench.size(12)
    async with _beside_codes(bench, tidings, name, gap=3):
        await _post_all(bench, tidings, name, BATCH, bodies, connections=12)
        await _drained(tidings)


async def _resumed(bench: Bench, tidings: Tidings, name: str) -> None:
    """The same batches as a backlog, which is read back from the store."""
    await tidings.call("POST", "/v1/lanes/email/bulk/pause")
    await _post_all(bench, tidings, name, BATCH, [_large_batch()] * bench.size(12), connections=2)
    async with _beside_codes(bench, tidings, name, gap=3):
        await tidings.call("POST", "/v1/lanes/email/bulk/resume")
        await _drained(tidings)


@asynccontextmanager
async def _beside_codes(bench: Bench, tidings: Tidings, name: str, gap: float) -> AsyncIterator[None]:
    """`gap` is the most seconds that may pass, from the block's start to its end, without a heavy message leaving."""
    began, cpu = time.time(), tidings.cpu_seconds()
    async with tidings.watching_memory() as peaks, login_codes(tidings, users=USERS) as codes:
        yield
        ended = time.time()
    cpu = tidings.cpu_seconds() - cpu
    bench.report_latencies(f"{name}: codes", await codes.latencies(), p99=1000)
    heavy = sorted(at for at, each in tidings.nginx.arrivals() if each not in codes.asked_at and at <= ended)
    longest = max(later - at for at, later in pairwise([began, *heavy, ended]))
    tidings.nginx.check_once()
    bench.report(f"{name}: heavy messages sent in {ended - began:.0f} s", len(heavy), at_least=1)
    bench.report(f"{name}: longest gap between them", longest, "s", at_most=gap)
    bench.report(f"{name}: cores in use", cpu / (ended - began))
    bench.report(f"{name}: peak memory", max(peaks), "MB", at_most=1000)


async def _save(bench: Bench, tidings: Tidings, name: str, mail: Mail) -> float:
    """Returns the seconds that one takes to render."""
    await save(tidings, mail)
    bench.report(f"{name}: one render", (seconds := mail.render_seconds()) * 1000, "ms")
    return seconds


async def _post_all(
    bench: Bench, tidings: Tidings, name: str, path: str, bodies: list[bytes], connections: int
) -> None:
    """As the clients do: what is told to come back later does so. Any other refusal, or a lost reply, fails the run."""
    remaining, statuses = iter(bodies), Counter[int]()

    async def post(body: bytes) -> None:
        for _ in range(TRIES):
            async with tidings.session.post(path, data=BytesIO(body)) as reply:
                answer = await reply.read()
            statuses[reply.status] += 1
            if reply.status == 202 and b'"error"' not in answer:
                return
            if reply.status not in (429, 503):
                break
            await asyncio.sleep(int(reply.headers["retry-after"]))
        raise Failure(f"POST {path} answered {reply.status}: {answer[:500].decode(errors='replace')}")

    async def connection() -> None:
        for body in remaining:
            await post(body)

    await asyncio.gather(*(connection() for _ in range(connections)))
    bench.report(f"{name}: requests accepted, with no 500", statuses[202], at_least=len(bodies))
    bench.report(f"{name}: told to come back later", statuses[429] + statuses[503])


async def _drained(tidings: Tidings) -> None:
    await tidings.settle(seconds=300)
    if await tidings.has_any("status=failed") or await tidings.has_any("status=uncertain"):
        raise Failure("Some messages failed.")


def _large_batch() -> bytes:
    """30 MB. Each `data` is nearly as large as it may be, in small values, which cost far more than one long one."""
    lines = [{"sku": f"K-{index:05}", "name": "Steel kettle", "count": 1, "price": 19.9} for index in range(3970)]
    return _batch(_send(index, template="offer", data=data(index) | {"lines": lines}) for index in range(120))


def _send(index: int, **fields: Any) -> dict[str, Any]:
    return {"user": f"user-{index}", **fields}


def _batch(sends: Iterable[dict[str, Any]]) -> bytes:
    return msgspec.json.encode({"notifications": list(sends)})
