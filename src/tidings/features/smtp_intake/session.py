"""One client's connection. aiosmtpd speaks the protocol, and calls the `handle_` methods for our decisions.

A client logs in with an API key, and can send nothing before that. The bytes of its mail count against the budget that
HTTP's bodies share, from their arrival until the answer. aiosmtpd cancels a command when the connection is lost.
"""

import asyncio
import re
import ssl
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import cast

from aiosmtpd.smtp import SMTP, AuthResult, Envelope, LoginPassword, TLSSetupException

from tidings.features.smtp_intake.mails import Mails
from tidings.model.addresses import parse_email
from tidings.model.mailboxes import one_line
from tidings.model.mime import MAX_MAIL
from tidings.model.problems import Forbidden, Problem, TooLarge, Unauthorized
from tidings.pipeline.accept.bodies import BodyBudget, Busy, Share
from tidings.runtime.batching import our_fault

MAX_RECIPIENTS = 100  # The fewest that RFC 5321 lets a server take.
MAX_LOGINS = 10  # A library tries each mechanism in turn.
COMMAND_SECONDS = 300
_BEFORE_LOGIN = 16 * 2**10  # Bytes.
_LONGEST_REPLY = 400
_AUTH_PARAMETER = re.compile(r" AUTH=\S*", re.IGNORECASE)


@dataclass(kw_only=True)
class Shared:
    """What all the connections to a port have in common."""

    mails: Mails
    budget: BodyBudget
    check_key: Callable[[str], Awaitable[None]]  # Raises unless the key may send.
    tls: ssl.SSLContext | None
    hostname: str
    sessions: set["Session"] = field(default_factory=set)


class Session(SMTP):
    line_length_limit = MAX_MAIL  # Old programs write long lines, or end them with LF alone, which reads as one line.

    def __init__(self, shared: Shared) -> None:
        self._shared = shared
        self._key: str | None = None
        self._share = Share(shared.budget)
        self._arrived = 0  # Bytes, since the last mail.
        self.is_accepting = False
        super().__init__(
            _Handler(),
            data_size_limit=MAX_MAIL,
            enable_SMTPUTF8=True,
            hostname=shared.hostname,
            ident="Tidings",
            tls_context=shared.tls,
            require_starttls=True,  # Wherever there is a certificate.
            auth_require_tls=shared.tls is not None,
            authenticator=lambda *given: AuthResult(success=True, auth_data=given[-1]),  # See `_log_in`.
            command_call_limit={"AUTH": MAX_LOGINS, "*": 2**63},
            timeout=COMMAND_SECONDS,
            loop=asyncio.get_running_loop(),
        )
        shared.sessions.add(self)

    def data_received(self, data: bytes) -> None:
        self._arrived += len(data)
        if self._key is None and self._arrived > _BEFORE_LOGIN:
            return self.hang_up("421 4.7.0 Log in first.")
        try:
            if self._arrived <= MAX_MAIL:  # Beyond that, aiosmtpd keeps nothing.
                self._share.add(len(data))
        except Busy as problem:
            return self.hang_up(f"421 4.3.2 {problem.detail}")
        return super().data_received(data)

    def connection_lost(self, error: Exception | None) -> None:
        self._share.close()
        self._shared.sessions.discard(self)
        super().connection_lost(error)

    def hang_up(self, reply: str) -> None:
        if self.transport and not self.transport.is_closing():
            cast(asyncio.Transport, self.transport).write(f"{reply}\r\n".encode())
            self.transport.close()

    async def auth_PLAIN(self, server: SMTP, args: list[str]) -> AuthResult:
        return await self._log_in(await super().auth_PLAIN(server, args))

    async def auth_LOGIN(self, server: SMTP, args: list[str]) -> AuthResult:
        return await self._log_in(await super().auth_LOGIN(server, args))

    async def _log_in(self, read: AuthResult) -> AuthResult:
        """aiosmtpd's own check cannot wait for the store. So that one only reads the password, and this checks it."""
        if not read.success:
            return read
        key = cast(LoginPassword, read.auth_data).password.decode(errors="replace").strip()
        try:
            await self._shared.check_key(key)
        except Problem as problem:
            code = "535 5.7.8" if isinstance(problem, Unauthorized | Forbidden) else "454 4.7.0"
            return AuthResult(success=False, handled=False, message=_reply(code, problem))
        self._key = key
        return AuthResult(success=True)

    async def smtp_MAIL(self, arg: str | None) -> None:
        if self._key is None:
            await self.push("530 5.7.0 Log in first, with any user name and an API key as the password.")
        else:  # A server that offers AUTH must take this parameter (RFC 4954), and aiosmtpd refuses it.
            await super().smtp_MAIL(arg and _AUTH_PARAMETER.sub("", arg))

    async def smtp_DATA(self, arg: str) -> None:
        try:
            await super().smtp_DATA(arg)
        finally:
            self._share.close()
            self._arrived, self.is_accepting = 0, False

    async def accept(self, envelope: Envelope) -> str:
        assert self._key is not None
        self.is_accepting = True
        try:
            await self._shared.check_key(self._key)  # A connection may outlive its key.
            ids = await self._shared.mails.accept(envelope.original_content or b"", envelope.rcpt_tos)
        except Problem as problem:
            return _refusal(problem)
        except Exception as error:  # Answered here, so that aiosmtpd forgets this mail's envelope.
            return _refusal(our_fault(error))
        return f"250 2.0.0 Queued as {ids[0]}" if ids else "250 2.0.0 Queued already"


class _Handler:
    async def handle_RCPT(self, server: Session, _: object, envelope: Envelope, address: str, options: object) -> str:
        if len(envelope.rcpt_tos) >= MAX_RECIPIENTS:
            return f"452 4.5.3 A mail may have {MAX_RECIPIENTS} recipients. Send it again to the rest."
        try:
            envelope.rcpt_tos.append(parse_email(address.encode(errors="replace").decode(), "RCPT TO"))
        except Problem as problem:
            return _reply("553 5.1.3", problem)
        return "250 2.1.5 OK"

    async def handle_DATA(self, server: Session, _: object, envelope: Envelope) -> str:
        return await server.accept(envelope)

    async def handle_exception(self, error: Exception) -> str:
        """The default is a 500, on which the client would give its mail up."""
        if isinstance(error, TLSSetupException | ConnectionError):
            return "421 4.4.2 The connection failed."
        return _refusal(our_fault(error))


def _refusal(problem: Problem) -> str:
    if problem.retry_after or problem.status >= 500:
        return _reply("451 4.3.0", problem)
    if isinstance(problem, Unauthorized | Forbidden):
        return _reply("530 5.7.0", problem)
    return _reply("552 5.3.4" if isinstance(problem, TooLarge) else "554 5.6.0", problem)


def _reply(code: str, problem: Problem) -> str:
    return f"{code} {one_line(problem.detail).encode('ascii', 'replace').decode()[:_LONGEST_REPLY]}"
