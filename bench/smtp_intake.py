"""Mails of 5 KB in by SMTP over 32 connections, and out to Postfix's smtp-sink."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import closing
from email.message import EmailMessage
from email.policy import SMTP

from bench.harness import Bench, Failure
from bench.harness.mailing import measure_mails
from bench.harness.sink import SENDER, smtp_sink
from tests.smtp_intake.support import log_in
from tidings.drill.site import free_port

CONNECTIONS = 32

_SMALL_PRINT = "You may return anything within thirty days, and we pay the postage.\n" * 32


async def run(bench: Bench) -> None:
    count, port = bench.size(20_000), free_port()
    intake = {"smtp_intake": {"port": port, "kind": "orders"}}
    async with smtp_sink(bench.directory("sink")) as sink, bench.service(sink.settings | intake, users=0) as tidings:
        numbers, answered = iter(range(count)), []

        async def send() -> None:
            began = time.monotonic()
            await asyncio.gather(*(_send_each(port, tidings.key, numbers) for _ in range(CONNECTIONS)))
            answered.append(count / (time.monotonic() - began))

        result = await measure_mails(tidings, sink, count, send())
    bench.report("mails answered with 250 a second", answered[0])
    bench.report("mails in and out a second", result.rate, at_least=500)
    bench.report("CPU for each", result.cpu, "µs")
    bench.report("peak memory", result.peak_mb, "MB", at_most=300)


async def _send_each(port: int, key: str, numbers: Iterator[int]) -> None:
    """It waits for each reply, as smtplib does. smtp-source would do, but it cannot log in."""
    reader, writer = await log_in(port, key)
    with closing(writer):
        for number in numbers:
            to = b"<customer%d@example.com>" % number
            mail = b"To: %s\r\nMessage-ID: <%d.%d@example.com>\r\n%s." % (to, number, time.time_ns(), _MAIL)
            for command in (b"MAIL FROM:<hello@example.com>", b"RCPT TO:" + to, b"DATA", mail):
                writer.write(command + b"\r\n")
                if not (reply := await reader.readline()).startswith((b"250", b"354")):
                    raise Failure(f"The intake answered {reply!r}.")


def _mail() -> bytes:
    mail = EmailMessage(SMTP)
    mail["From"], mail["Subject"] = SENDER, "Your order has shipped"
    mail.set_content(_SMALL_PRINT)
    mail.add_alternative(f"<p>\n{_SMALL_PRINT}</p>", subtype="html")
    return mail.as_bytes()


_MAIL = _mail()
