"""An SMTP connection that has been greeted and has logged in, and the mails that it then carries.

aiosmtplib opens it, and this protocol takes its socket over. The library drops every reply but the first, so it cannot
pipeline (RFC 2920), and its four round trips a mail cost twice the CPU of these two.
"""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, cast

from aiosmtplib import SMTP

from tidings.model.time import Instant
from tidings.providers.email.smtp_replies import Step, spends_connection

MAX_REPLY = 32 * 1024

_REPLY = re.compile(rb"(?:\d{3}-.*\n)*+(\d{3})(?!-).*\n")
_BEGUN = re.compile(rb"(?:\d{3}-.*\n)*+(?:\d{0,2}|\d{3}.*)")


class Reply(NamedTuple):
    code: int  # Zero for what is not SMTP.
    lines: bytes

    @property
    def text(self) -> str:
        lines = self.lines.decode(errors="replace").splitlines()
        return "\n".join(line[4 if self.code else 0 :].strip() for line in lines)


class Connection(asyncio.Protocol):
    def __init__(self, client: SMTP, good_until: Instant | None) -> None:
        self.good_until = good_until  # When the token that it logged in with runs out.
        self.extensions = frozenset(client.esmtp_extensions)
        self.is_open = client.is_connected
        self.used = False  # It has carried mail or lain idle, so the server may have tired of it.
        self.needs_reset = False
        self.idle_since: Instant = 0
        self.timed_out = False
        self.left_unwritten = False  # It closed before all that was asked had left this machine.
        self._loop = asyncio.get_running_loop()
        self._unread = b""
        self._replies: list[Reply] = []
        self._expected = 0
        self._answered: asyncio.Future[list[Reply]] | None = None
        if not self.is_open:
            raise ConnectionResetError("the server closed the connection at once")
        self._transport = cast(asyncio.Transport, client.transport)
        self._transport.set_protocol(self)

    def ask(self, commands: bytes, replies: int = 1) -> asyncio.Future[list[Reply]]:
        """There are fewer replies where the connection closes first."""
        answered = self._answered = self._loop.create_future()
        self._replies, self._expected = [], replies
        if self.is_open and not self._transport.is_closing():
            self._transport.write(commands)
        else:
            self.left_unwritten = True
            self.close()
        return answered

    def time_out(self) -> None:
        self.timed_out = True
        self.close()

    def close(self) -> None:
        """At once. Closing gently would go on writing, and might yet finish a mail that was given up."""
        if self.is_open:
            self.is_open = False
            if not self._transport.is_closing():
                self.left_unwritten = self._transport.get_write_buffer_size() > 0
            self._transport.abort()
        self._answer()

    async def quit(self) -> None:
        timer = self._loop.call_later(1, self.close)
        try:
            await self.ask(b"QUIT\r\n")
        finally:
            timer.cancel()

    def data_received(self, data: bytes) -> None:
        data, at, replies = self._unread + data, 0, self._replies
        while len(replies) < self._expected and (found := _REPLY.match(data, at, at + MAX_REPLY)):
            replies.append(Reply(int(found[1]), found[0]))
            at = found.end()
        unread = self._unread = data[at:]
        if len(replies) == self._expected:
            # More than was asked for is the server's goodbye. One that answers early has not read the rest as mail.
            if unread or self._transport.get_write_buffer_size():
                self.close()
            self._answer()
        elif unread and (len(unread) >= MAX_REPLY or not _BEGUN.fullmatch(unread)):
            replies.append(Reply(0, b"what is not an SMTP reply: " + unread[:100]))
            self.close()

    def connection_lost(self, error: Exception | None) -> None:
        self.is_open = False
        self._answer()

    def _answer(self) -> None:
        answered, self._answered = self._answered, None
        if answered and not answered.done():
            answered.set_result(self._replies)


class Envelope(NamedTuple):
    sender: str
    to: str
    copies: Sequence[str]
    international: bool
    eight_bit: bool = False


def dot_stuffed(data: bytes) -> bytes:
    """With a second dot before each line that starts with one, so that none can end the mail (RFC 5321, 4.5.2)."""
    return (b"\n" + data).replace(b"\n.", b"\n..")[1:]


@dataclass(slots=True)
class Transaction:
    """One mail on one connection. How far it got decides what a failure means."""

    connection: Connection
    step: Step = "MAIL"
    refusal: Reply | None = None  # Where a mail failed without one, its connection has closed.
    refused_copies: dict[str, Reply] = field(default_factory=dict)

    @property
    def leaves_connection_fit(self) -> bool:
        """For another mail, after this one has failed."""
        reply = self.refusal
        return reply is not None and 400 <= reply.code < 600 and not spends_connection(reply.code, reply.text)

    async def run(self, envelope: Envelope, data: bytes) -> bool:
        """Whether the server took the mail. A dot that starts a line of `data` must be doubled already."""
        connection = self.connection
        if connection.needs_reset and [reply.code for reply in await connection.ask(b"RSET\r\n")] != [250]:
            connection.close()
            return False
        connection.needs_reset = True
        commands = self._commands(envelope, len(data))
        pipelines = "pipelining" in connection.extensions
        if not await (self._at_once(commands) if pipelines else self._in_turn(commands)):
            return False
        self.step = "message"
        replies = await connection.ask(data + b".\r\n")
        if not replies and connection.left_unwritten:  # Its final dot never left.
            self.step = "DATA"
        connection.needs_reset = not (replies and self._accepts(replies[0]))
        return not connection.needs_reset

    def _commands(self, envelope: Envelope, size: int) -> list[tuple[Step, str, str]]:
        """Each with its step, and with its address if that is a copy's."""
        extensions = self.connection.extensions
        options = f" SIZE={size}" if "size" in extensions else ""
        if (envelope.international or envelope.eight_bit) and "8bitmime" in extensions:
            options += " BODY=8BITMIME"
        if envelope.international:
            options += " SMTPUTF8"
        commands: list[tuple[Step, str, str]] = [
            ("MAIL", f"MAIL FROM:<{envelope.sender}>{options}\r\n", ""),
            ("RCPT", f"RCPT TO:<{envelope.to}>\r\n", ""),
        ]
        for copy in envelope.copies:
            commands.append(("RCPT", f"RCPT TO:<{copy}>\r\n", copy))
        commands.append(("DATA", "DATA\r\n", ""))
        return commands

    async def _in_turn(self, commands: list[tuple[Step, str, str]]) -> bool:
        for self.step, line, copy in commands:
            replies = await self.connection.ask(line.encode())
            if not (replies and self._accepts(replies[0], copy)):
                return False
        return True

    async def _at_once(self, commands: list[tuple[Step, str, str]]) -> bool:
        replies = await self.connection.ask("".join([line for _, line, _ in commands]).encode(), len(commands))
        for number, (self.step, _, copy) in enumerate(commands):
            if number == len(replies) or not self._accepts(replies[number], copy):
                if replies and replies[-1].code == 354:  # It waits for the mail, and only closing takes that back.
                    self.connection.close()
                return False
        return True

    def _accepts(self, reply: Reply, copy: str = "") -> bool:
        """Whether the mail can go on."""
        if reply.code // 100 == (3 if self.step == "DATA" else 2):
            return True
        if copy and 400 <= reply.code < 600 and reply.code != 421:
            self.refused_copies[copy] = reply
            return True
        self.refusal = reply
        return False
