"""Opens connections to an SMTP server: TLS, the greeting and the login."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Annotated, Literal

from aiosmtplib import SMTP, SMTPAuthenticationError, SMTPException, SMTPHeloError, SMTPServerDisconnected
from msgspec import Meta

from tidings.model.messages import Outcome
from tidings.model.parsing import Input
from tidings.providers.base import Context
from tidings.providers.email.smtp_connection import Connection
from tidings.providers.email.smtp_oauth import OAuth, grant_for
from tidings.providers.hosted import transport_for
from tidings.providers.http import guard
from tidings.providers.oauth import AccessTokens
from tidings.providers.redaction import credentials_in
from tidings.providers.tls import trusting

Security = Literal["starttls", "tls", "none"]
HostName = Annotated[str, Meta(pattern=r"^([\w.-]+|[0-9A-Fa-f]*:[0-9A-Fa-f]*:[0-9A-Fa-f:.]*)$")]

PORTS: dict[Security, int] = {"starttls": 587, "tls": 465, "none": 25}


class ServerOptions(Input, kw_only=True):
    host: HostName
    port: Annotated[int, Meta(ge=1, le=65535)] | None = None
    tls: Security | None = None
    ca_file: str | None = None
    username: str | None = None
    password: str | None = None
    oauth: OAuth | None = None
    helo: Annotated[str, Meta(pattern=r"^[!-~]{1,255}$")] | None = None

    def __post_init__(self) -> None:
        if self.oauth and (self.password or not self.username):
            raise ValueError("With `oauth`, give the mailbox as `username`, and no `password`")
        if not self.oauth and bool(self.username) != bool(self.password):
            raise ValueError("Give both `username` and `password`, or neither")

    @property
    def security(self) -> Security:
        return self.tls or ("tls" if self.port == PORTS["tls"] else "starttls")

    @property
    def server_port(self) -> int:
        return self.port or PORTS[self.security]


class NoToken(Exception):
    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


class Opener:
    def __init__(self, options: ServerOptions, context: Context, our_domain: str) -> None:
        self._options, self._our_name = options, options.helo or our_domain
        self._timeout = context.settings.timeout.seconds
        self._tls = (
            None if options.security == "none" else trusting(context.path(options.ca_file) if options.ca_file else None)
        )
        self._allow_private = context.allow_private if context.guarded else None
        self._tokens = self._transport = None
        if options.oauth:
            self._transport = transport_for(context, options.oauth.ca_file)
            grant = grant_for(options.oauth, options.username or "", context)
            self._tokens = AccessTokens(grant, self._transport, context.clock)

    def credentials(self) -> list[str]:
        oauth = self._options.oauth
        return [*credentials_in(oauth), *self._tokens.secrets] if oauth and self._tokens else []

    async def open(self) -> Connection:
        options = self._options
        client = SMTP(
            hostname=options.host,
            port=options.server_port if self._allow_private is None else None,
            use_tls=options.security == "tls",
            start_tls=options.security == "starttls",
            tls_context=self._tls,
            local_hostname=self._our_name,
            timeout=None,  # One deadline covers all the steps, in place of a timer for each.
        )
        token = await self._tokens.get() if self._tokens else ""
        if isinstance(token, Outcome):
            raise NoToken(token)
        good_until = self._tokens.good_until if self._tokens else None
        try:
            async with asyncio.timeout(self._timeout):
                await self._connect(client)
                await _greet(client, self._connect)
                await self._log_in(client, token)
            return Connection(client, good_until)
        except BaseException:
            client.close()
            raise

    async def close(self) -> None:
        if self._tokens and self._transport:
            await self._tokens.close()
            await self._transport.close()

    async def _connect(self, client: SMTP) -> None:
        if self._allow_private is None:
            await client.connect()
        else:
            await client.connect(
                sock=await guard.connect(self._options.host, self._options.server_port, self._allow_private)
            )

    async def _log_in(self, client: SMTP, token: str) -> None:
        username, password = self._options.username, self._options.password
        if username and password:
            await client.login(username, password)
        elif username and self._tokens:
            if "xoauth2" not in client.server_auth_methods:
                raise SMTPException("It does not offer AUTH XOAUTH2, which `oauth` needs.")
            try:
                await client.auth_xoauth2(username, token)
            except SMTPAuthenticationError as refusal:
                if refusal.code >= 500:
                    self._tokens.refused(token)
                raise


async def _greet(client: SMTP, connect: Callable[[SMTP], Awaitable[None]]) -> None:
    """An old relay knows only HELO, and may hang up on EHLO once it has refused it (RFC 5321, section 3.2)."""
    try:
        await client.ehlo()
    except SMTPHeloError as refusal:
        if refusal.code < 500:
            raise
        try:
            await client.helo()
        except SMTPServerDisconnected:
            client.close()
            await connect(client)
            await client.helo()
