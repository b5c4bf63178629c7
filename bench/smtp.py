"""Mails of 5 KB to Postfix's smtp-sink."""

import os
import re
import time
from pathlib import Path

from bench.harness import Batches, Bench, Failure, flood, until
from bench.harness.processes import program, started
from bench.harness.service import SUBJECT, TEXT
from tidings.drill.site import LOOPBACK, free_port

# With its headers and the encoding of both parts, this makes a mail of 5 KB.
_SMALL_PRINT = "You may return anything within thirty days, for any reason, and we pay the postage.\n" * 21
_MAIL = {"subject": SUBJECT, "text": f"{TEXT}\n\n{_SMALL_PRINT}", "html": f"<p>{TEXT}</p>\n<p>{_SMALL_PRINT}</p>"}


async def run(bench: Bench) -> None:
    count, port, counter = bench.size(60_000), free_port(), bench.directory("smtp-sink")
    as_user = ("-u", "nobody") if os.geteuid() == 0 else ()
    sink = (program("smtp-sink", "postfix"), *as_user, "-c", "-m", "1024", f"{LOOPBACK}:{port}", "1024")
    provider = {"type": "smtp", "host": LOOPBACK, "port": port, "tls": "none", "from": "Shop <hello@example.com>"}
    settings = {"providers": {"sink": provider}, "channels": {"email": {"providers": ["sink"]}}}

    async def all_arrived() -> bool:
        return _received(counter) >= count

    async with started(*sink, log=counter, port=port), bench.service(settings) as tidings:
        await tidings.call("PUT", "/v1/templates/mail", {"kind": "orders", "channels": {"email": _MAIL}})
        batches = Batches(count, template="mail")
        cpu, began = tidings.cpu_seconds(), time.monotonic()
        await flood(tidings, batches)
        await until(all_arrived, "every mail", seconds=120 + count / 100, every=0.02)
        seconds = time.monotonic() - began
        await tidings.settle()
        if (received := _received(counter)) != count:  # It only counts, so this is as near to "once" as it gets.
            raise Failure(f"{count:,} mails were accepted, but {received:,} arrived.")
        bench.report("mails a second", count / seconds, at_least=2000)
        bench.report("CPU for each", (tidings.cpu_seconds() - cpu) / count * 1e6, "µs")
        bench.report("peak memory", tidings.peak_mb(), "MB", at_most=300)


def _received(counter: Path) -> int:
    with counter.open("rb") as output:
        output.seek(max(0, counter.stat().st_size - 200))
        return max(map(int, re.findall(rb"mesg=(\d+)\r", output.read())), default=0)
