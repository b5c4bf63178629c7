"""Lets the first call on a new HTTP/2 connection go alone.

APNs allows one stream until it has seen a good token on the connection. libcurl would open a hundred before it hears
so, and answer each refusal with another connection, on which the same happens.
"""

import asyncio
from collections import deque
from collections.abc import Mapping

from tidings.model.messages import Outcome
from tidings.model.time import SECOND, Duration
from tidings.providers.http.replies import Reply
from tidings.providers.http.transport import HELD_BACK, Transport


class FirstStream:
    """A connection is known by its local port, which is all that libcurl tells of it."""

    def __init__(self, transport: Transport, timeout: Duration) -> None:
        self._transport, self._timeout = transport, timeout.seconds
        self._answered: deque[int] = deque(maxlen=256)
        self._firsts: dict[int, asyncio.Event] = {}  # Each is set when the first call on that connection ends.

    async def post(self, url: str, headers: Mapping[str, str], body: bytes) -> Reply | Outcome:
        loop = asyncio.get_running_loop()
        deadline = loop.time() + self._timeout
        result: Reply | Outcome = HELD_BACK
        while result is HELD_BACK:
            if first := next(iter(self._firsts.values()), None):
                try:
                    # Half of the time is kept for the call: running out after it has left would make it unsure.
                    async with asyncio.timeout_at(deadline - self._timeout / 2):
                        await first.wait()
                except TimeoutError:
                    break
            result = await self._call(url, headers, body, Duration(max(1, round((deadline - loop.time()) * SECOND))))
        return result

    async def _call(self, url: str, headers: Mapping[str, str], body: bytes, left: Duration) -> Reply | Outcome:
        ended = asyncio.Event()
        opened: list[int] = []

        def may_use(port: int) -> bool:
            if port in self._answered or port in opened:
                return True
            if port in self._firsts:
                return False
            self._firsts[port] = ended
            opened.append(port)
            return True

        try:
            result = await self._transport.post(url, headers, body, timeout=left, may_use=may_use)
            if isinstance(result, Reply):
                self._answered.extend(opened)
            return result
        finally:
            for port in opened:
                del self._firsts[port]
            ended.set()
