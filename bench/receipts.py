"""Signed receipts, one to a request over 128 connections, with login codes alongside."""

import time
from datetime import UTC, datetime

import msgspec
from standardwebhooks import Webhook

from bench.harness import Batches, Bench, Failure, flood, login_codes
from bench.harness.service import SECRET
from bench.harness.wire import post, send_each
from tidings.model.ids import STEP, public_id


async def run(bench: Bench) -> None:
    count = bench.size(100_000)  # All are signed ahead, and a signature is good for five minutes.
    async with bench.service(fresh=True) as tidings:
        accepted = await flood(tidings, Batches(count))
        await tidings.nginx.wait_for(count)
        await tidings.settle()
        tidings.nginx.forget()
        signer = Webhook(SECRET)
        requests = [_receipt(signer, public_id("dlv", each * STEP + 1)) for each in accepted]

        cpu, began = tidings.cpu_seconds(), time.monotonic()
        async with login_codes(tidings) as codes:
            await send_each(tidings.site.nodes[0].port, requests, 128)
            seconds, cpu = time.monotonic() - began, tidings.cpu_seconds() - cpu
        if await tidings.has_any("kind=orders&delivery_status=sent"):
            raise Failure("A receipt was answered, but its delivery is not `delivered`.")
        bench.report("receipts a second", count / seconds, at_least=3000)
        bench.report("CPU for each, the codes included", cpu / count * 1e6, "µs")
        bench.report_latencies("codes alongside", await codes.latencies(), p99=250)


def _receipt(signer: Webhook, delivery: str) -> bytes:
    body = msgspec.json.encode({"type": "message.delivered", "data": {"id": delivery}})
    id, now = f"about-{delivery}", datetime.now(UTC)
    signature = signer.sign(id, now, body.decode())
    headers = {"webhook-id": id, "webhook-timestamp": str(int(now.timestamp())), "webhook-signature": signature}
    return post("/v1/receipts/main", headers, body)
