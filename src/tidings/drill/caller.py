"""A well-behaved backend: it repeats each request under the same key until some node accepts it."""

import asyncio
import random
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, Generic, TypeVar

import httpx
import msgspec
from msgspec import Struct

from tidings.drill.site import Node, SetupError
from tidings.model.statuses import Priority

CHANNELS = ("email", "sms")
MIXED: tuple[Priority, ...] = ("transactional", "default", "default", "default", "bulk", "bulk", "bulk", "bulk")

# Each kind, and its template, is named after its priority. Codes expire, and so keep no order.
KINDS = {
    "transactional": {"priority": "transactional", "consent": "none", "expires_in": "1h"},
    "default": {"priority": "default"},
    "bulk": {"priority": "bulk"},
}

CLIENTS = 4
BATCH = 50
PATIENCE = 120

Item = TypeVar("Item")


class Message(Struct, gc=False):
    serial: int
    user: int
    channel: str
    priority: Priority
    asked_at: float = 0
    notification: str = ""  # Its id, once a 202 has come.


class Event(Struct, gc=False):
    at: datetime
    event: str
    detail: str | None = None


class Record(Struct):
    """What the service says became of a notification. Each of ours has one delivery."""

    id: str
    status: str
    timeline: list[Event]


class Page(Struct, Generic[Item]):
    items: list[Item]
    next: str | None


class Caller:
    def __init__(self, client: httpx.AsyncClient, users: int) -> None:
        self._client, self.users = client, users
        self.nodes: list[Node] = []  # Those that take requests.
        self.messages: list[Message] = []
        self.accepted = 0

    async def prepare(self) -> None:
        for kind in KINDS:
            await self.put_template(kind, "{{ serial }}")
        for start in range(0, self.users, 1000):
            users = [
                {"id": user, "email": f"user{user}@example.com", "phone": f"+120255501{user % 100:02}"}
                for user in range(start, min(self.users, start + 1000))
            ]
            await self.batch("/v1/users/batch", {"users": users})

    async def put_template(self, kind: str, text: str, name: str | None = None) -> None:
        channels = {"email": {"subject": "Drill", "text": text}, "sms": {"text": text}}
        await self.request("PUT", f"/v1/templates/{name or kind}", {"kind": kind, "channels": channels})

    async def send(self, count: int, priorities: Sequence[Priority] = MIXED, *, over: float = 0) -> None:
        """Spread over so many seconds. One client speaks for each user, so serials are in the order accepted."""

        async def client(index: int) -> None:
            share = len(range(index, count, CLIENTS))
            for batch in self._batches(range(index, self.users, CLIENTS), share, priorities):
                await asyncio.gather(self._send(batch), asyncio.sleep(over * len(batch) / share))

        await asyncio.gather(*map(client, range(CLIENTS)))

    async def send_codes(self, seconds: float, per_second: int = 10) -> list[Message]:
        """One at a time. A slow answer never puts off the next request."""
        codes, requests = [], []
        for _ in range(round(seconds * per_second)):
            codes.append(self.expect(random.randrange(self.users), "transactional"))
            requests.append(asyncio.create_task(self._send(codes[-1:])))
            await asyncio.sleep(1 / per_second)
        await asyncio.gather(*requests)
        return codes

    async def anything_queued(self) -> bool:
        return bool(self.page(await self.request("GET", "/v1/notifications?status=queued&limit=1"), Record).items)

    async def provider_failures(self) -> list[str]:
        providers = msgspec.json.decode(await self.request("GET", "/v1/providers"))["items"]
        return [each["last_failure"]["detail"] for each in providers if each["last_failure"]]

    async def records(self) -> dict[str, Record]:
        return {record.id: record async for record in self.listing("/v1/notifications", Record)}

    async def listing(self, path: str, of: type[Item]) -> AsyncIterator[Item]:
        url = httpx.URL(f"{path}?limit=1000")
        while True:
            page = self.page(await self.request("GET", str(url)), of)
            for item in page.items:
                yield item
            if page.next is None:
                return
            url = url.copy_set_param("cursor", page.next)

    async def request(self, method: str, path: str, body: object = None) -> bytes:
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            if answer := await self.try_once(method, path, body):
                return answer
            await asyncio.sleep(0.05)
        raise SetupError(f"No node answered {method} {path} in {PATIENCE} s.\n{self.nodes[0].last_words()}")

    async def try_once(self, method: str, path: str, body: object = None, *, within: float = 10) -> bytes | None:
        node = random.choice([node for node in self.nodes if node.alive] or self.nodes)
        content = None if body is None else msgspec.json.encode(body)
        with suppress(httpx.TransportError):
            reply = await self._client.request(method, node.url + path, content=content, timeout=within)
            if reply.is_success:
                return reply.content
            if reply.status_code not in (429, 503):
                raise SetupError(f"{method} {path} answered {reply.status_code}: {reply.text}\n{node.last_words()}")
        return None

    def _batches(self, users: range, count: int, priorities: Sequence[Priority]) -> Iterator[list[Message]]:
        # No user is in a batch twice, so the order holds even if only part of one is accepted at first.
        size = min(BATCH, len(users))
        for start in range(0, count, size):
            chosen = random.sample(users, min(size, count - start))
            yield [self.expect(user, random.choice(priorities)) for user in chosen]

    def expect(self, user: int, priority: Priority, channel: str | None = None) -> Message:
        channel = channel or random.choice(CHANNELS)
        self.messages.append(Message(len(self.messages), user, channel, priority, time.time()))
        return self.messages[-1]

    async def _send(self, messages: list[Message]) -> None:
        results = await self.batch("/v1/notifications/batch", {"notifications": [_body(each) for each in messages]})
        for message, result in zip(messages, results, strict=True):
            message.notification = result["id"]
        self.accepted += len(messages)

    async def batch(self, path: str, body: object) -> list[dict[str, Any]]:
        for _ in range(PATIENCE):
            results: list[dict[str, Any]] = msgspec.json.decode(await self.request("POST", path, body))["results"]
            errors = [each["error"] for each in results if "error" in each]
            if not errors:
                return results
            if errors[0]["status"] not in (429, 503):
                break
            await asyncio.sleep(1)
        raise SetupError(f"POST {path} refused an item: {errors[0]}")

    @staticmethod
    def page(body: bytes, of: type[Item]) -> Page[Item]:
        return msgspec.json.decode(body, type=Page[of])  # type: ignore[valid-type]


def _body(message: Message) -> dict[str, object]:
    return {
        "user": message.user,
        "template": message.priority,
        "channels": [message.channel],
        "data": {"serial": message.serial},
        "idempotency_key": f"drill-{message.serial}",
    }
