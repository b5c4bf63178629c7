"""Sending a mail to many, and timing that at the mail server."""

import time
from collections.abc import Awaitable
from io import BytesIO
from typing import Any, NamedTuple

from bench.harness.load import Batches, flood
from bench.harness.mails import Mail
from bench.harness.service import Tidings
from bench.harness.sink import Sink


class Mailing(NamedTuple):
    rate: float  # A second, from the first request to the last arrival.
    cpu: float  # Microseconds for each mail.
    peak_mb: float


async def save(tidings: Tidings, mail: Mail, name: str = "mail") -> None:
    for partial_name, source in mail.partials.items():
        await tidings.call("PUT", f"/v1/partials/{partial_name}", {"source": source})
    await tidings.call("PUT", f"/v1/templates/{name}", mail.document)


async def draft_campaign(tidings: Tidings, rows: str, data: dict[str, Any]) -> str:
    """Of the template `mail`, to the audience in this CSV. Returns its route."""
    async with tidings.session.post("/v1/audiences", data=BytesIO(rows.encode())) as reply:
        audience = (await reply.json())["id"]
    made = await tidings.call("POST", "/v1/campaigns", {"audience": audience, "template": "mail", "data": data})
    return f"/v1/campaigns/{made['id']}"


async def measure_sends(tidings: Tidings, sink: Sink, batches: Batches) -> Mailing:
    return await measure_mails(tidings, sink, batches.count, flood(tidings, batches))


async def measure_mails(tidings: Tidings, sink: Sink, count: int, sending: Awaitable[object]) -> Mailing:
    total, cpu, began = sink.received() + count, tidings.cpu_seconds(), time.monotonic()
    await sending
    ended = await sink.wait_for(total)
    await tidings.settle()
    sink.check(total)
    return Mailing(count / (ended - began), (tidings.cpu_seconds() - cpu) / count * 1e6, tidings.peak_mb())
