"""A strict SMTP server on loopback, in the test's own event loop, that fails where it is told to.

async with SmtpServer(tls="starttls", login=("shop", "secret")) as server:
    server.script("RCPT", "550 5.1.1 No such user", to="gone@example.com")
    ...  # Configure a provider with `server.options`.
    [mail] = await server.wait_for(1)
"""

import asyncio
import base64
import email
import email.policy
import re
import ssl
import tempfile
from dataclasses import dataclass
from pathlib import Path

import trustme
from aiosmtpd.smtp import SMTP, AuthResult

HANG = "hang"  # Never answer.
DROP = "drop"  # Close the connection without a word.
STEPS = ("connect", "EHLO", "AUTH", "MAIL", "RCPT", "DATA", "message", "RSET")  # "message" is the final dot.

_BAD_LINE_END = re.compile(rb"\r(?!\n)|(?<!\r)\n|\x00")


@dataclass
class Received:
    sender: str
    to: str
    raw: bytes
    options: list[str]
    connection: int  # Counts from 1.
    encrypted: bool
    copies: list[str]

    @property
    def parsed(self):
        return email.message_from_string(self.raw.decode(), policy=email.policy.default)

    @property
    def subject(self):
        return str(self.parsed["Subject"])

    def body(self, subtype="plain"):
        return self.parsed.get_body((subtype,)).get_content().replace("\r\n", "\n")


@dataclass
class _Rule:
    step: str
    reply: str
    to: str | None
    times: float


class SmtpServer:
    def __init__(
        self,
        *,
        tls="none",
        login=None,
        smtputf8=True,
        pipelining=True,
        max_connections=None,
        max_messages=None,
        max_size=50_000_000,
        certificate_for="127.0.0.1",
        port=0,
    ):
        self.tls, self.login, self.smtputf8, self.port = tls, login, smtputf8, port
        self.pipelining = pipelining
        self.max_connections, self.max_messages, self.max_size = max_connections, max_messages, max_size
        self.mails = []  # Those it accepted.
        self.unanswered = []  # Those it read to the end and met with HANG or DROP.
        self.connections = 0  # Ever made, refused ones included.
        self.logins = 0
        self.tokens = set()  # Those that XOAUTH2 takes, for the user of `login`.
        self.sends = 0  # MAIL commands.
        self.packets = []  # What each read from a socket brought.
        self.sessions = set()  # Open now.
        self.gate = asyncio.Event()  # Clear it to hold every answer to a final dot.
        self.gate.set()
        self.held = 0
        self._rules = []
        self._changed = asyncio.Event()
        self._certificate_for = certificate_for
        self.ca_file = self.tls_context = None

    @property
    def options(self):
        """The provider's table in tidings.toml, less its `type`."""
        options = {
            "host": "127.0.0.1",
            "port": self.port,
            "tls": self.tls,
            "from": "Shop <hello@example.com>",
        }
        if self.ca_file:
            options["ca_file"] = str(self.ca_file)
        if self.login:
            options["username"], options["password"] = self.login
        return options

    def script(self, step, reply, *, to=None, times=1):
        """Meet the next `times` (None: all) steps with a reply, HANG or DROP. `to` works from RCPT on."""
        assert step in STEPS
        self._rules.append(_Rule(step, reply, to, float("inf") if times is None else times))

    def recover(self):
        self._rules.clear()

    async def until(self, condition, timeout=10):
        async with asyncio.timeout(timeout):
            while not condition():
                self._changed.clear()
                await self._changed.wait()

    async def wait_for(self, count, timeout=10):
        await self.until(lambda: len(self.mails) >= count, timeout)
        return self.mails

    async def hang_up(self, goodbye=None):
        """Close every connection, as servers do with idle ones."""
        for session in list(self.sessions):
            if goodbye:
                session.transport.write(goodbye.encode() + b"\r\n")
            session.transport.close()
        await self.until(lambda: not self.sessions)

    async def __aenter__(self):
        await self.start()
        return self

    async def __aexit__(self, *_):
        await self.stop()

    async def start(self):
        self._directory = tempfile.TemporaryDirectory()
        if self.tls != "none":
            authority = trustme.CA()
            self.ca_file = Path(self._directory.name) / "ca.pem"
            authority.cert_pem.write_to_path(self.ca_file)
            self.tls_context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            authority.issue_cert(self._certificate_for).configure_cert(self.tls_context)
        self._listener = await asyncio.get_running_loop().create_server(
            lambda: _Session(self),
            "127.0.0.1",
            self.port,
            ssl=self.tls_context if self.tls == "tls" else None,
        )
        self.port = self._listener.sockets[0].getsockname()[1]

    async def stop(self):
        self._listener.close()
        for session in list(self.sessions):
            session.transport.abort()
        await self.until(lambda: not self.sessions)
        self._directory.cleanup()

    def _scripted(self, step, to=None):
        for rule in self._rules:
            if rule.step == step and rule.times and rule.to in (None, to):
                rule.times -= 1
                return rule.reply
        return None


class _Session(SMTP):
    """aiosmtpd itself refuses long lines, commands out of order, and mail before STARTTLS or AUTH."""

    def __init__(self, server):
        super().__init__(
            _Hooks(),
            hostname="mail.test",
            enable_SMTPUTF8=server.smtputf8,
            data_size_limit=server.max_size,
            tls_context=server.tls_context if server.tls == "starttls" else None,
            require_starttls=server.tls == "starttls",
            authenticator=self._check_login,
            auth_require_tls=server.tls == "starttls",
        )
        self._auth_required = bool(server.login)  # The argument warns of plain text, even under implicit TLS.
        self.server, self.number, self.carried, self.greeted = server, None, 0, False

    def connection_made(self, transport):
        super().connection_made(transport)
        if self.number is None:  # STARTTLS makes the connection a second time.
            self.server.connections += 1
            self.number = self.server.connections
            self.server.sessions.add(self)
            self.surplus = len(self.server.sessions) > (self.server.max_connections or float("inf"))
            self.server._changed.set()

    def connection_lost(self, error):
        super().connection_lost(error)
        self.server.sessions.discard(self)
        self.server._changed.set()

    def data_received(self, data):
        self.server.packets.append(data[:200])
        super().data_received(data)

    async def push(self, status):
        if not self.greeted:
            self.greeted = True
            refusal = "421 4.7.0 Error: too many connections from you" if self.surplus else None
            status = refusal or self.server._scripted("connect") or status
        if status not in (HANG, DROP):
            await super().push(status)
        if status == DROP or status[:3] == "421":
            self.transport.close()
        if status in (HANG, DROP) or status[:3] == "421":
            await asyncio.Future()  # Losing the connection cancels this.

    async def smtp_EHLO(self, hostname):
        reply = self.server._scripted("EHLO")
        await (self.push(reply) if reply else super().smtp_EHLO(hostname))
        if reply and "closing" in reply:
            self.transport.close()

    async def auth_XOAUTH2(self, _, args):
        """A refusal is a challenge first, as at Gmail. It repeats what it was given."""
        self.server.logins += 1
        right = {f"user={self.server.login[0]}\1auth=Bearer {token}\1\1".encode() for token in self.server.tokens}
        if base64.b64decode(args[1]) in right:
            return AuthResult(success=True)
        await self.challenge_auth('{"status":"401"}')
        return AuthResult(success=False, handled=False, message=f"535 5.7.8 Not accepted: {args[1]}")

    async def smtp_MAIL(self, arg):
        self.server.sends += 1
        spent = self.carried == self.server.max_messages
        reply = "421 4.7.0 Too many messages in this connection" if spent else self.server._scripted("MAIL")
        await (self.push(reply) if reply else super().smtp_MAIL(arg))

    async def smtp_RSET(self, arg):
        reply = self.server._scripted("RSET")
        await (self.push(reply) if reply else super().smtp_RSET(arg))

    async def smtp_DATA(self, arg):
        reply = self.server._scripted("DATA", next(iter(self.envelope.rcpt_tos), None))
        await (self.push(reply) if reply else super().smtp_DATA(arg))

    def _check_login(self, _server, _session, _envelope, _mechanism, given):
        self.server.logins += 1
        if reply := self.server._scripted("AUTH"):
            return AuthResult(success=False, handled=False, message=reply)
        right = (given.login.decode(), given.password.decode()) == self.server.login
        return AuthResult(success=right, handled=False, auth_data=given)


class _Hooks:
    async def handle_EHLO(self, session, state, _envelope, hostname, responses):
        state.host_name = hostname
        return [*responses[:-1], *["250-PIPELINING"] * session.server.pipelining, responses[-1]]

    async def handle_RCPT(self, session, _state, envelope, address, _options):
        if not address.isascii() and not envelope.smtp_utf8:
            return "553 5.6.7 This address needs SMTPUTF8"
        if reply := session.server._scripted("RCPT", address):
            return reply
        envelope.rcpt_tos.append(address)
        return "250 2.1.5 OK"

    async def handle_DATA(self, session, _state, envelope):
        server, raw, [to, *copies] = session.server, envelope.original_content, envelope.rcpt_tos
        seven_bit = raw.partition(b"\r\n\r\n")[0] if "BODY=8BITMIME" in envelope.mail_options else raw
        if _BAD_LINE_END.search(raw) or not (seven_bit.isascii() or envelope.smtp_utf8):
            return "554 5.6.0 A bare CR or LF, a NUL or an undeclared 8-bit byte"
        server.held += 1
        server._changed.set()
        try:
            await server.gate.wait()
        finally:
            server.held -= 1
        encrypted = session.transport.get_extra_info("ssl_object") is not None
        mail = Received(envelope.mail_from, to, raw, envelope.mail_options, session.number, encrypted, copies)
        reply = server._scripted("message", to) or "250 2.0.0 Queued"
        if reply in (HANG, DROP):
            server.unanswered.append(mail)
        elif reply.startswith("2"):
            server.mails.append(mail)
            session.carried += 1
        server._changed.set()
        return reply
