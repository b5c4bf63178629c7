"""Email through any SMTP server."""

import asyncio
import ssl
from typing import NamedTuple
from urllib.parse import urlsplit

from aiosmtplib import SMTPResponseException
from msgspec import field
from msgspec.structs import replace

from tidings.model.messages import Message, Outcome, Receipt, Verdict
from tidings.model.problems import Invalid
from tidings.providers.base import MAIL_FEATURES, Callback, Context, Provider
from tidings.providers.callbacks import form_fields, not_set_up
from tidings.providers.email.bounces import READ, read_report
from tidings.providers.email.dkim import DkimKey, DkimSigner
from tidings.providers.email.mail import Composer, Mail
from tidings.providers.email.mime import assemble
from tidings.providers.email.return_paths import ReturnPaths
from tidings.providers.email.smtp_connection import Connection, Envelope, Transaction, dot_stuffed
from tidings.providers.email.smtp_opening import PORTS, NoToken, Opener, ServerOptions
from tidings.providers.email.smtp_pool import Pool
from tidings.providers.email.smtp_replies import Step, sort_reply, spends_connection
from tidings.providers.http.guard import is_loopback
from tidings.providers.http.replies import ACCEPTED

_STEPS: dict[Step, str] = {
    "connect": "our connection",
    "MAIL": "MAIL FROM",
    "RCPT": "RCPT TO",
    "DATA": "DATA",
    "message": "the end of the mail",
}


class Options(ServerOptions, kw_only=True):
    sender: str = field(name="from")
    reply_to: str | None = None
    envelope_from: str | None = None
    bounce_secret: str | list[str] | None = None
    dkim: DkimKey | list[DkimKey] = []
    relays: bool | None = None  # Whether mail goes on to real people. A catcher such as Mailpit has a port of its own.


class _Packed(NamedTuple):
    mail: Mail
    envelope: Envelope
    data: bytes


class Smtp(Provider[Options]):
    options_type = Options
    channels = frozenset({"email"})
    mail_features = MAIL_FEATURES
    takes_mime = True

    def __init__(self, options: Options, context: Context) -> None:
        super().__init__(options, context)
        self._composer = Composer(options.sender, options.reply_to)
        domain = self._composer.sender.domain
        keys = options.dkim if isinstance(options.dkim, list) else [options.dkim]
        self._dkim = DkimSigner(keys, domain, context) if keys else None
        self._return_paths = ReturnPaths(options.envelope_from, options.bounce_secret, context.name)
        self._timeout = context.settings.timeout.seconds
        self._opener = Opener(options, context, domain)
        self._pool = Pool(self._opener.open, context.settings.concurrency, context.clock)

    @property
    def leaves_machine(self) -> bool:
        options = self.options
        if options.relays is not None:
            return options.relays
        return not is_loopback(options.host) or options.server_port in PORTS.values()

    def credentials(self) -> list[str]:
        return [*super().credentials(), *self._opener.credentials()]

    def pack(self, message: Message) -> _Packed | Outcome:
        try:
            mail = self._composer.compose(message)
        except Invalid as problem:
            return Outcome("rejected", problem.detail)
        now = self.context.clock.now()
        data = assemble(mail, now)
        sender = self._return_paths.of(message) or mail.sender.address
        envelope = Envelope(sender, mail.to.address, mail.copies, bool(mail.international))
        if self._dkim:
            data = self._dkim.sign(data, mail.sender.domain, now)
        if mail.written:  # Our own encodings are ASCII, and start no line with a dot.
            envelope, data = envelope._replace(eight_bit=not data.isascii()), dot_stuffed(data)
        return _Packed(mail, envelope, data)

    async def send(self, message: Message) -> Outcome:
        packed: _Packed | Outcome = message.packed or self.pack(message)
        if isinstance(packed, Outcome):
            return packed
        deadline = asyncio.get_running_loop().time() + self._timeout
        while True:  # Each further round has used up a connection that the server was done with.
            try:
                # Half of the time is kept for the mail: running out after the dot would make it unsure.
                connection = await self._pool.take(message.priority, deadline - self._timeout / 2)
            except Exception as error:
                return self._no_connection(error)
            if connection.used and connection.good_until and connection.good_until < self.context.clock.now():
                self._pool.discard(connection)
            elif outcome := await self._transmit(connection, packed, deadline):
                return outcome

    async def receipts(self, callback: Callback) -> list[Receipt]:
        """The body is a mail that came back, as a mail server pipes it. The return path in it is its signature."""
        if not self.options.bounce_secret:
            raise not_set_up(self.context, "bounce_secret")
        report, to = callback.body[:READ], dict(form_fields(urlsplit(callback.url).query)).get("to", "")
        delivery, attempt = self._return_paths.verify(f"{to}\n{report.decode(errors='replace')}")
        found = await asyncio.to_thread(read_report, report)
        for each in found:
            each.delivery, each.attempt = delivery, attempt
            each.detail = each.detail and self._return_paths.hide(each.detail)
        return found

    async def close(self) -> None:
        await self._pool.close()
        await self._opener.close()

    async def _transmit(self, connection: Connection, packed: _Packed, deadline: float) -> Outcome | None:
        """None where nothing was handed over and the fault lay with a worn connection."""
        mail, envelope, data = packed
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
        return replace(outcome, detail=outcome.detail or self._return_paths.hide(told), gone_copies=tuple(gone))

    def _no_connection(self, error: Exception) -> Outcome:
        cause = error.__cause__ or error
        if isinstance(error, NoToken):
            return error.outcome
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
        login = "`username` and `oauth` token" if self.options.oauth else "`username` and `password`"
        what = f"refused our {login}" if code == 535 else f"answered {_STEPS[step]}"
        return self._outcome(sort_reply(step, code, text, blames_recipient), f"{what} with {code or ''} {text}")

    def _cut_off(self, step: Step, what: str) -> Outcome:
        return self._outcome("unsure" if step == "message" else "unreachable", f"{what} after {_STEPS[step]}.")

    def _outcome(self, verdict: Verdict, what: str) -> Outcome:
        return Outcome(verdict, f"Provider {self.context.name!r} ({self.options.host}) {self._return_paths.hide(what)}")
