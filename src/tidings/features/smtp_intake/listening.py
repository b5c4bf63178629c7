"""The intake's port."""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import cast

from tidings.config import ConfigError, Settings
from tidings.features.smtp_intake.checking import tls_context
from tidings.features.smtp_intake.mails import Mails
from tidings.features.smtp_intake.session import Session, Shared
from tidings.pipeline.accept.intake import Intake

MAX_CONNECTIONS = 256
_GRACE_SECONDS = 10


class _TurnedAway(asyncio.Protocol):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        cast(asyncio.Transport, transport).write(b"421 4.3.2 Too many connections. Try again shortly.\r\n")
        transport.close()


@asynccontextmanager
async def listening(
    settings: Settings, intake: Intake, check_key: Callable[[str], Awaitable[None]]
) -> AsyncIterator[None]:
    """A port of 0 is replaced by the one chosen."""
    options = settings.smtp_intake
    assert options
    logging.getLogger("mail.log").setLevel(logging.ERROR)  # aiosmtpd warns of its own deprecations at each login.
    shared = Shared(
        mails=Mails(intake, options.kind),
        budget=intake.bodies,
        check_key=check_key,
        tls=tls_context(settings),
        hostname=socket.gethostname(),
    )

    def connected() -> asyncio.Protocol:
        return Session(shared) if len(shared.sessions) < MAX_CONNECTIONS else _TurnedAway()

    try:
        server = await asyncio.get_running_loop().create_server(connected, options.host, options.port, backlog=1024)
    except OSError as error:
        place = f"{options.host}:{options.port}"
        raise ConfigError(f"Cannot listen on {place}: {error.strerror}. Choose another in `smtp_intake`.") from None
    options.port = server.sockets[0].getsockname()[1]
    try:
        yield
    finally:
        server.close()
        await _end(shared.sessions)


async def _end(sessions: set[Session]) -> None:
    """A mail that is being stored gets its answer first."""
    with suppress(TimeoutError):
        async with asyncio.timeout(_GRACE_SECONDS):
            while sessions:
                for session in [each for each in sessions if not each.is_accepting]:
                    session.hang_up("421 4.3.2 Tidings is stopping. Try again shortly.")
                await asyncio.sleep(0.01)
