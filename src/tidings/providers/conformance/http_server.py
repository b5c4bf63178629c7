"""A small HTTP server that answers, or fails to, exactly as it is told."""

import asyncio
import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from ssl import SSLContext
from typing import Any, Self

from tidings.providers.conformance.far_side import Case


@dataclass(frozen=True)
class Request:
    method: str
    path: str  # With its query.
    headers: dict[str, str]  # Names in lower case.
    body: bytes

    def json(self) -> Any:
        return json.loads(self.body)


@dataclass(frozen=True)
class Answer:
    status: int = 200
    body: bytes | str | dict[str, Any] | list[Any] = b""  # A dict or a list goes as JSON.
    headers: Mapping[str, str] = field(default_factory=dict)
    raw: bytes | None = None  # Written in place of all the above.
    close: bool = False  # Close the connection afterwards, without warning.

    def encode(self) -> bytes:
        if self.raw is not None:
            return self.raw
        body = self.body if isinstance(self.body, bytes | str) else json.dumps(self.body)
        body = body.encode() if isinstance(body, str) else body
        kind = "text/plain" if isinstance(self.body, bytes | str) else "application/json"
        fields = {"Content-Type": kind, "Content-Length": len(body), **self.headers}
        head = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
        return f"HTTP/1.1 {self.status} Status\r\n{head}\r\n".encode() + body


SILENCE = Answer(raw=b"")
HANG_UP = Answer(raw=b"", close=True)


class HttpServer:
    """Gives `answer` to every request but those for a path in `routes`, such as a token endpoint."""

    def __init__(
        self,
        answer: Answer | Callable[[Request], Answer] | None = None,
        routes: Mapping[str, Answer | Callable[[Request], Answer]] | None = None,
        tls: SSLContext | None = None,
    ) -> None:
        self.answer = answer or Answer()
        self.routes = dict(routes or {})
        self.requests: list[Request] = []
        self.routed: list[Request] = []  # Those for `routes`, kept apart.
        self.connections = 0
        self.address = ""  # The base URL, once started.
        self._tls = tls
        self._server: asyncio.Server | None = None
        self._open: dict[asyncio.StreamWriter, asyncio.Task[None]] = {}

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *_error: object) -> None:
        await self.stop()

    async def start(self) -> None:
        self._server = await asyncio.start_server(self._accept, "127.0.0.1", 0, ssl=self._tls, backlog=1024)
        port = self._server.sockets[0].getsockname()[1]
        self.address = f"{'https' if self._tls else 'http'}://127.0.0.1:{port}"

    async def stop(self) -> None:
        if self._server:
            self._server.close()
        await self.drop_connections()

    async def drop_connections(self) -> None:
        for writer in self._open:
            writer.transport.abort()
        await asyncio.gather(*self._open.values())

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.connections += 1
        self._open[writer] = asyncio.create_task(self._serve(reader, writer))

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            with suppress(asyncio.IncompleteReadError, OSError):
                while not writer.is_closing():
                    answer = self._answer_to(await _read(reader))
                    writer.write(answer.encode())
                    await writer.drain()
                    if answer.close:
                        break
        finally:
            writer.close()
            del self._open[writer]

    def _answer_to(self, request: Request) -> Answer:
        route = self.routes.get(request.path.partition("?")[0])
        (self.routed if route else self.requests).append(request)
        answer = route or self.answer
        return answer if isinstance(answer, Answer) else answer(request)


class HttpFarSide(HttpServer):
    """Plays the cases with the provider's own `answers`, and with plain HTTP for those not given."""

    def __init__(
        self,
        answers: Mapping[Case, Answer],
        routes: Mapping[str, Answer | Callable[[Request], Answer]] | None = None,
    ) -> None:
        super().__init__(routes=routes)
        self._answers = answers

    @property
    def sends(self) -> int:
        return len(self.requests)

    def play(self, case: Case, echo: str) -> None:
        yes = self._answers.get("accepted", Answer())
        plain: dict[Case, Answer] = {
            "accepted": yes,
            "gone": Answer(410),
            "rejected": Answer(400),
            "throttled": Answer(429, headers={"Retry-After": "7"}),
            "bad_credentials": Answer(401),
            "server_error": Answer(503, "<html><h1>Service Unavailable</h1></html>"),
            "unknown_error": Answer(418, {"error": "never_heard_of_it"}),
            "echo": Answer(401, echo),
            "no_answer": SILENCE,
            "hang_up": HANG_UP,
            "garbage": Answer(raw=b"\x00\xff\x16 this is not HTTP\r\n\r\n", close=True),
            "garbled_success": Answer(yes.status, b'{"\xff\x00[', yes.headers),
            "oversized": Answer(yes.status, b"x" * 4_000_000, yes.headers),
        }
        self.answer = self._answers.get(case) or plain[case]


async def _read(reader: asyncio.StreamReader) -> Request:
    start, *lines = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").strip().split("\r\n")
    method, path, _version = start.split(" ")
    headers = {name.lower(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
    return Request(method, path, headers, await reader.readexactly(int(headers.get("content-length", 0))))
