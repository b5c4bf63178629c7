"""Mails of 5 KB to Postfix's smtp-sink."""

from bench.harness import Batches, Bench
from bench.harness.mailing import measure_sends
from bench.harness.service import SUBJECT, TEXT
from bench.harness.sink import smtp_sink

# With its headers and the encoding of both parts, this makes a mail of 5 KB.
_SMALL_PRINT = "You may return anything within thirty days, for any reason, and we pay the postage.\n" * 21
_MAIL = {"subject": SUBJECT, "text": f"{TEXT}\n\n{_SMALL_PRINT}", "html": f"<p>{TEXT}</p>\n<p>{_SMALL_PRINT}</p>"}


async def run(bench: Bench) -> None:
    async with smtp_sink(bench.directory("sink")) as sink, bench.service(sink.settings) as tidings:
        await tidings.call("PUT", "/v1/templates/mail", {"kind": "orders", "channels": {"email": _MAIL}})
        result = await measure_sends(tidings, sink, Batches(bench.size(60_000), template="mail"))
    bench.report("mails a second", result.rate, at_least=2000)
    bench.report("CPU for each", result.cpu, "µs")
    bench.report("peak memory", result.peak_mb, "MB", at_most=300)
