"""Single requests over 128 connections."""

from array import array
from itertools import cycle, islice
from os import urandom

import msgspec

from bench.harness import USERS, Bench, Throughput, Tidings, measure
from bench.harness.load import blank_requests
from bench.harness.nginx import number
from bench.harness.wire import post, send_each

CONNECTIONS = 128


async def run(bench: Bench) -> None:
    count = bench.size(100_000)
    async with bench.service() as tidings:
        bench.report_throughput(f"{count:,}", await measure_singles(tidings, count))
        bench.report("peak memory", tidings.peak_mb(), "MB", at_most=300)


async def measure_singles(tidings: Tidings, count: int) -> Throughput:
    headers = {"authorization": f"Bearer {tidings.key}"}
    blanks = [
        post("/v1/notifications", headers, body, length=len(body % _key()))
        for body in blank_requests(min(count, 4 * USERS))
    ]

    async def send() -> "array[int]":
        accepted = array("q")
        requests = (blank % _key() for blank in islice(cycle(blanks), count))
        port = tidings.site.nodes[0].port
        await send_each(port, requests, CONNECTIONS, lambda body: accepted.append(number(_decode(body)["id"])))
        return accepted

    return await measure(tidings, send)


def _key() -> bytes:
    return urandom(16).hex().encode()


_decode = msgspec.json.Decoder().decode
