"""Email through any SMTP server."""

import asyncio
import ssl
from typing import Annotated, Literal

from aiosmtplib import SMTP, SMTPResponseException
from msgspec import Meta, field
from msgspec.structs import replace

from tidings.model.messages import Message, Outcome, Verdict
from tidings.model.parsing import Input
from tidings.model.problems import Invalid
from tidings.providers.base import MAIL_FEATURES, Context, Provider
from tidings.providers.guard import is_loopback
from tidings.providers.mail import Composer, Mail
from tidings.providers.mime import assemble
from tidings.providers.replies import ACCEPTED
from tidings.providers.smtp_connection import Connection, Envelope, Transaction
from tidings.providers.smtp_pool import Pool
from tidings.providers.smtp_replies import Step, sort_reply, spends_connection

Security = Literal["starttls", "tls", "none"]
HostName = Annotated[str, Meta(pattern=r"^([\w.-]+|[0-9A-Fa-f]*:[0-9A-Fa-f]*:[0-9A-Fa-f:.]*)$")]

_PORTS: dict[Security, int] = {"starttls": 587, "tls": 465, "none": 25}
_STEPS: dict[Step, str] = {
    "connect": "our connection",
    "MAIL": "MAIL FROM",
    "RCPT": "RCPT TO",
    "DATA": "DATA",
    "message": "the end of the mail",
}


class Options(Input, kw_only=True):
    host: HostName
    sender: str = field(name="from")
    reply_to: str | None = None
    port: Annotated[int, Meta(ge=1, le=65535)] | None = None
    tls: Security | None = None
    ca_file: str | None = None
    username: str | None = None
    password: str | None = None
    helo: Annotated[str, Meta(pattern=r"^[!-~]{1,255}$")] | None = None
    relays: bool | None = None  # Whether mail goes on to real people. A catcher such as Mailpit has a port of its own.

    def __post_init__(self) -> None:
        if bool(self.username) != bool(self.password):
            raise ValueError("Give both `username` and `password`, or neither")

    @property
    def security(self) -> Security:
        return self.tls or ("tls" if self.port == _PORTS["tls"] else "starttls")

    @property
    def server_port(self) -> int:
        return self.port or _PORTS[self.security]


class Smtp(Provider[Options]):
    options_type = Options
    channels = frozenset({"email"})
    mail_features = MAIL_FEATURES

    def __init__(self, options: Options, context: Context) -> None:
        super().__init__(options, context)
        self._composer = Composer(options.sender, options.reply_to)
        self._tls = None if options.security == "none" else self._tls_context()
        self._timeout = context.settings.timeout.seconds
        self._pool = Pool(self._connect, context.settings.concurrency, context.clock)

    @property
    def leaves_machine(self) -> bool:
        options = self.options
        if options.relays is not None:
            return options.relays
        return not is_loopback(options.host) or options.server_port in _PORTS.values()

    def pack(self, message: Message) -> tuple[Mail, bytes] | Outcome:
        try:
            mail = self._composer.compose(message)
        except Invalid as problem:
            return Outcome("rejected", problem.detail)
        return mail, assemble(mail, self.context.clock.now())

    async def send(self, message: Message) -> Outcome:
        packed: tuple[Mail, bytes] | Outcome = message.packed or self.pack(message)
        if isinstance(packed, Outcome):
            return packed
        mail, data = packed
        deadline = asyncio.get_running_loop().time() + self._timeout
        while True:  # Each further round has used up a connection that the server was done with.
            try:
                # Half of the time is kept for the mail: running out after the dot would make it unsure.
                connection = await self._pool.take(message.priority, deadline - self._timeout / 2)
            except Exception as error:
                return self._no_connection(error)
            if outcome := await self._transmit(connection, mail, data, deadline):
                return outcome

    async def close(self) -> None:
        await self._pool.close()

    async def _transmit(self, connection: Connection, mail: Mail, data: bytes, deadline: float) -> Outcome | None:
        """None where nothing was handed over and the fault lay with a worn connection."""
        envelope = Envelope(mail.sender.address, mail.to.address, mail.copies, bool(mail.international))
        if envelope.international and "smtputf8" not in connection.extensions:
            self._pool.give_back(connection)
            return self._outcome("rejected", "lacks SMTPUTF8, which an address with non-ASCII letters needs.")
        transaction, reusable = Transaction(connection), False
        worn, connection.used = connection.used, True
        timer = asyncio.get_running_loop().call_at(deadline, connection.time_out)
        try:
            taken = await transaction.run(envelope, data)
            reusable = taken or transaction.leaves_connection_fit
        finally:
            timer.cancel()
            if reusable and connection.is_open:
                self._pool.give_back(connection)
            else:
                self._pool.discard(connection)
        outcome = ACCEPTED if taken else self._failure(transaction, mail, worn)
        return self._with_copies(outcome, transaction) if outcome and transaction.refused_copies else outcome

    def _failure(self, transaction: Transaction, mail: Mail, worn: bool) -> Outcome | None:
        step, refusal = transaction.step, transaction.refusal
        if transaction.connection.timed_out and not refusal:
            return self._cut_off(step, "did not answer in time")
        if worn and step != "message" and (not refusal or spends_connection(refusal.code, refusal.text)):
            return None
        if refusal:
            return self._refused(step, refusal.code, refusal.text, mail.blames_recipient(refusal.text))
        return self._cut_off(step, "closed the connection")

    def _with_copies(self, outcome: Outcome, transaction: Transaction) -> Outcome:
        refused = transaction.refused_copies.items()
        gone = [copy.lower() for copy, reply in refused if sort_reply("RCPT", reply.code, reply.text) == "gone"]
        told = " ".join(f"The copy to {copy} was refused with {reply.code} {reply.text}" for copy, reply in refused)
        return replace(outcome, detail=outcome.detail or told, gone_copies=tuple(gone))

    async def _connect(self) -> Connection:
        options = self.options
        client = SMTP(
            hostname=options.host,
            port=options.server_port,
            use_tls=options.security == "tls",
            start_tls=options.security == "starttls",
            tls_context=self._tls,
            username=options.username or None,
            password=options.password or None,
            local_hostname=options.helo or self._composer.sender.domain,
            timeout=None,  # One deadline covers all the steps, in place of a timer for each.
        )
        try:
            async with asyncio.timeout(self._timeout):
                await client.connect()
                if client.is_ehlo_or_helo_needed:
                    await client.ehlo()
        except BaseException:
            client.close()
            raise
        return Connection(client)

    def _tls_context(self) -> ssl.SSLContext:
        ca_file = self.context.path(self.options.ca_file) if self.options.ca_file else None
        try:
            return ssl.create_default_context(cafile=ca_file)
        except OSError:
            raise Invalid(f"`ca_file`: {ca_file} is not a readable file of PEM certificates.") from None

    def _no_connection(self, error: Exception) -> Outcome:
        cause = error.__cause__ or error
        if isinstance(error, SMTPResponseException):
            return self._refused("connect", error.code, error.message)
        if isinstance(cause, ssl.SSLCertVerificationError):
            fix = "Check `host`, or name its authority in `ca_file`."
            return self._outcome("misconfigured", f"has an untrusted certificate: {cause.verify_message}. {fix}")
        if isinstance(cause, ssl.SSLError) and not isinstance(cause, ssl.SSLEOFError):
            return self._outcome("misconfigured", f"failed at TLS ({cause.reason}). Check `tls` and `port`.")
        if isinstance(error, TimeoutError) and len(self._pool):
            return self._outcome("throttled", f"had all {len(self._pool)} connections busy. Lower `concurrency`.")
        if isinstance(error, TimeoutError):
            return self._outcome("unreachable", "did not greet us in time. Check `host`, `port` and `tls`.")
        if isinstance(error, OSError):
            return self._outcome("unreachable", f"cannot be reached: {cause}")
        # What is left is a server without STARTTLS, or without a way to log in that we share.
        return self._outcome("misconfigured", f"does not fit `tls`, `port` and `username`: {error}")

    def _refused(self, step: Step, code: int, text: str, blames_recipient: bool = False) -> Outcome:
        what = "refused our `username` and `password`" if code == 535 else f"answered {_STEPS[step]}"
        return self._outcome(sort_reply(step, code, text, blames_recipient), f"{what} with {code or ''} {text}")

    def _cut_off(self, step: Step, what: str) -> Outcome:
        return self._outcome("unsure" if step == "message" else "unreachable", f"{what} after {_STEPS[step]}.")

    def _outcome(self, verdict: Verdict, what: str) -> Outcome:
        return Outcome(verdict, f"Provider {self.context.name!r} ({self.options.host}) {what}")
