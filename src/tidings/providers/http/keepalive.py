"""POSTs to one cleartext HTTP/1.1 URL over kept connections, for much less CPU than libcurl takes.

An in-house gateway gets this rather than `Transport`; docs/performance.md has what that gains.
Whatever needs more (TLS, HTTP/2, a proxy, the address guard) does not come here.
"""

import asyncio
from typing import cast
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import httptools

from tidings.model.messages import Outcome
from tidings.model.time import Duration
from tidings.providers.http.replies import Reply
from tidings.providers.http.transport import BAD_TEXT, IDLE, MAX_REPLY, fits_in_a_head


def suits(url: str) -> bool:
    parts = urlsplit(url)
    proxied = {"http", "all"} & getproxies().keys() and not proxy_bypass(parts.netloc)
    return parts.scheme == "http" and url.isascii() and "@" not in parts.netloc and not proxied


class KeepAlive:
    def __init__(self, url: str, timeout: Duration) -> None:
        parts = urlsplit(url)
        self._host, self._port, self._timeout = parts.hostname or "", parts.port or 80, timeout.seconds
        target = f"{parts.path or '/'}?{parts.query}".removesuffix("?")
        self._start, self._host_header = f"POST {target} HTTP/1.1\r\n", {"host": parts.netloc}
        self._deadlines: dict[_Connection, float] = {}  # Of the calls in flight. They share one timer.
        self._timer: asyncio.TimerHandle | None = None
        self._timer_at = 0.0
        self._idle: list[_Connection] = []
        self._unwritten: list[tuple[_Connection, bytes]] = []

    async def post(self, url: str, headers: dict[str, str], body: bytes) -> Reply | Outcome:
        """As `Transport.post`, but always to the URL that this was made for. Names of headers are in lower case."""
        lines = list(map(": ".join, (self._host_header | headers).items()))
        if not fits_in_a_head("".join(lines)):
            return BAD_TEXT
        head = "\r\n".join([f"{self._start}content-length: {len(body)}", *lines, "\r\n"])
        loop = asyncio.get_running_loop()
        deadline = (now := loop.time()) + self._timeout
        try:
            connection = self._reuse(now) or await self._connect(loop, deadline)
        except OSError as error:
            return Outcome("unreachable", f"Could not send: {str(error) or 'connecting timed out'}")
        self._deadlines[connection] = deadline
        if self._timer is None or deadline < self._timer_at:
            self._time_out_at(deadline)
        # Written together, since each trip through the kernel leaves the processor's caches cold.
        if not self._unwritten:
            loop.call_soon(self._write)
        self._unwritten.append((connection, head.encode() + body))
        try:
            result = await connection.expect(loop.create_future())
        except asyncio.CancelledError:
            connection.close()
            raise
        finally:
            del self._deadlines[connection]
        if connection.is_open:
            connection.idle_since = loop.time()
            self._idle.append(connection)
        return result

    async def close(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        while self._idle:
            self._idle.pop().close()

    def _time_out_at(self, deadline: float) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer, self._timer_at = asyncio.get_running_loop().call_at(deadline, self._time_out), deadline

    def _time_out(self) -> None:
        self._timer, due = None, self._timer_at
        for connection, deadline in self._deadlines.items():
            if deadline <= due:
                connection.give_up("it timed out")
        if later := [deadline for deadline in self._deadlines.values() if deadline > due]:
            self._time_out_at(min(later))

    def _write(self) -> None:
        unwritten, self._unwritten = self._unwritten, []
        for connection, request in unwritten:
            connection.write(request)

    def _reuse(self, now: float) -> "_Connection | None":
        while self._idle:
            connection = self._idle.pop()
            if connection.is_open and now - connection.idle_since < IDLE.seconds:
                return connection
            connection.close()
        return None

    async def _connect(self, loop: asyncio.AbstractEventLoop, deadline: float) -> "_Connection":
        async with asyncio.timeout_at(deadline):
            connection = (await loop.create_connection(_Connection, self._host, self._port))[1]
        if not connection.is_open:
            raise ConnectionResetError("the server closed the connection at once")
        return connection


class _Connection(asyncio.Protocol):
    """One exchange at a time. The `on_` methods are the parser's callbacks."""

    def __init__(self) -> None:
        self.is_open = True
        self.idle_since = 0.0
        self._parser = httptools.HttpResponseParser(self)
        self._answer: asyncio.Future[Reply | Outcome] | None = None
        self._written = False
        self._status = 0
        self._head = self._body = b""

    def expect(self, answer: asyncio.Future[Reply | Outcome]) -> asyncio.Future[Reply | Outcome]:
        self._answer, self._status, self._head, self._body = answer, 0, b"", b""
        self._written = False
        return answer

    def write(self, request: bytes) -> None:
        if self.is_open:
            self._written = True
            self._transport.write(request)

    def close(self) -> None:
        self.is_open = False
        self._transport.abort()

    def give_up(self, cause: str, *, oversized: bool = False) -> None:
        """Once a status has come it is the answer, whatever becomes of the body."""
        self.close()
        if not self._written:
            self._finish(Outcome("unreachable", f"Could not send: {cause}"))
        else:
            self._finish(self._reply(oversized) if self._status else Outcome("unsure", f"No answer: {cause}"))

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def connection_lost(self, error: Exception | None) -> None:
        self.give_up("the connection closed")

    def eof_received(self) -> None:
        self.give_up("the connection closed")

    def data_received(self, data: bytes) -> None:
        if self._answer is None or not self._written:
            self.give_up("the connection closed")  # Nothing was asked, so this is the server's goodbye.
            return
        if not self._status:
            self._head += data
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self.give_up("the reply is not HTTP")
        if self._answer and len(self._body if self._status else self._head) > MAX_REPLY:
            self.give_up("the reply's head is too long", oversized=True)

    def on_headers_complete(self) -> None:
        head, _, rest = self._head.partition(b"\r\n\r\n")
        status = self._parser.get_status_code()
        self._status, self._head = (status, head) if status >= 200 else (0, rest)

    def on_body(self, body: bytes) -> None:
        self._body += body

    def on_message_complete(self) -> None:
        if self._status:
            # A server that answers before it has read everything will not read the rest as we meant it.
            if not self._parser.should_keep_alive() or self._transport.get_write_buffer_size():
                self.close()
            self._finish(self._reply(len(self._body) > MAX_REPLY))

    def _reply(self, oversized: bool) -> Reply:
        return Reply(self._status, self._body[:MAX_REPLY], self._head, oversized)

    def _finish(self, result: Reply | Outcome) -> None:
        answer, self._answer = self._answer, None
        if answer and not answer.done():
            answer.set_result(result)
