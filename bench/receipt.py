"""Receipts of 30 lines in a layout, through the API and out by SMTP over TLS; then spread over 3,000 templates."""

from bench.harness import Batches, Bench
from bench.harness.mailing import measure_sends, save
from bench.harness.mails import RECEIPT, receipt_data
from bench.harness.sink import smtp_sink

TEMPLATES = {"one": 1, "many": 3000}


async def run(bench: Bench) -> None:
    for name in bench.cases(list(TEMPLATES)):
        await _run(bench, name, TEMPLATES[name])


async def _run(bench: Bench, name: str, templates: int) -> None:
    def batches(count: int) -> Batches:
        return Batches(count, template=lambda index: f"mail-{index % templates}", data=receipt_data)

    async with smtp_sink(bench.directory("sink"), tls=True) as sink, bench.service(sink.settings) as tidings:
        for index in range(templates):
            await save(
                tidings, RECEIPT._replace(html=RECEIPT.html.replace("Thank you", f"Shop {index}")), f"mail-{index}"
            )
        await measure_sends(tidings, sink, batches(2 * templates))  # What is measured is a service that has been up.
        result = await measure_sends(tidings, sink, batches(bench.size(10_000)))
    bench.report(f"{name}: mails a second", result.rate)
    bench.report(f"{name}: CPU for each", result.cpu, "µs")
    bench.report(f"{name}: peak memory", result.peak_mb, "MB", at_most=400 if templates == 1 else None)
