import asyncio
from base64 import b64encode
from contextlib import asynccontextmanager, closing

from aiosmtplib import SMTP

from tests.support.smtp import SmtpServer

INTAKE = {"port": 0, "kind": "login"}


def through(smtp, **options):
    """The sections that send email to this server."""
    provider = {"type": "smtp", **smtp.options, **options}
    return {"providers": {"mail": provider}, "channels": {"email": {"providers": ["mail"]}}}


class Site:
    """Tidings with its intake, and the mail server that it sends to."""

    @classmethod
    async def start(cls, world, provider=None, **sections):
        self = cls()
        self.smtp = await world.stack.enter_async_context(SmtpServer())
        self.node = await world.start(**through(self.smtp, **provider or {}) | {"smtp_intake": INTAKE} | sections)
        self.port = self.node.service.runtime.settings.smtp_intake.port
        self.key = await self.node.create_key("send")
        return self

    def client(self, **options):
        login = {"username": "anyone", "password": self.key}
        return SMTP(hostname="127.0.0.1", port=self.port, local_hostname="test", timeout=90, **login | options)

    async def send(self, data, *recipients):
        async with self.client() as client:
            return await client.sendmail("wiki@example.com", recipients or ["ada@example.com"], data)

    async def arrived(self):
        await self.node.world.settle()
        return self.smtp.mails


async def log_in(port, key):
    """A connection's streams, after the login."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(b"EHLO test\r\nAUTH PLAIN %s\r\n" % b64encode(f"\0anyone\0{key}".encode()))
    await reader.readuntil(b"\n235 ")
    await reader.readline()
    return reader, writer


@asynccontextmanager
async def logging_in(port, key):
    """A port that logs in for whoever connects, and then passes every byte on. Postfix's smtp-source has no AUTH."""

    async def copy(reader, writer):
        with closing(writer):
            while data := await reader.read(2**16):
                writer.write(data)

    async def connected(their_reader, their_writer):
        reader, writer = await log_in(port, key)
        their_writer.write(b"220 Logged in\r\n")
        await asyncio.gather(copy(their_reader, writer), copy(reader, their_writer), return_exceptions=True)

    async with await asyncio.start_server(connected, "127.0.0.1", 0) as server:
        yield server.sockets[0].getsockname()[1]
