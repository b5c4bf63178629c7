"""The service under measurement, and the work that every scenario gives it."""

import asyncio
import base64
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, closing
from itertools import islice
from pathlib import Path
from typing import Any

import aiohttp
import apsw
import msgspec
import psycopg

from bench.harness.nginx import Nginx
from bench.harness.processes import Failure, cpu_seconds, memory_mb, until
from tidings.drill.site import Site

USERS = 30_000
SECRET = "whsec_" + base64.b64encode(b"for the benchmark and nothing else").decode()

KINDS = {
    "orders": {"priority": "default"},
    "marketing": {"priority": "bulk"},
    "login": {"priority": "transactional", "consent": "none", "expires_in": "5m", "sensitive": True},
}
SUBJECT = "Order {{ order }} has shipped"
TEXT = "Hello {{ user.name }}, your {{ item }} is on its way with {{ carrier }}. Follow it at {{ link }}"
_EMAIL = {"email": {"subject": SUBJECT, "text": TEXT}}
TEMPLATES = {
    "order": {"kind": "orders", "channels": _EMAIL},
    "offer": {"kind": "marketing", "channels": _EMAIL},
    "code": {"kind": "login", "channels": {"email": {"subject": "Your code", "text": "It is {{ code }}."}}},
}


def user(index: int) -> dict[str, Any]:
    return {"id": f"user-{index}", "name": f"Customer {index}", "email": f"customer{index}@example.com"}


def data(index: int) -> dict[str, Any]:
    """100 bytes of JSON."""
    order = 1_000_000 + index % 9_000_000
    return {"order": order, "item": "steel kettle", "carrier": "Parcelway", "link": f"https://example.com/t/{order}"}


class Tidings:
    def __init__(self, site: Site, store_url: str, nginx: Nginx, session: aiohttp.ClientSession) -> None:
        self.site, self.store_url, self.nginx = site, store_url, nginx
        self.session = session  # For any request: it has the base URL and an admin key.
        self.url, self.key, self.directory = site.nodes[0].url, site.key, site.config.parent
        self.store_pids: list[int] = []

    async def call(self, method: str, path: str, body: Any = None) -> Any:
        """A JSON request that must succeed. Bytes are sent as they are."""
        return msgspec.json.decode(await self.call_raw(method, path, body) or b"null")

    async def call_raw(self, method: str, path: str, body: Any = None) -> bytes:
        sent = body if body is None or isinstance(body, bytes) else msgspec.json.encode(body)
        async with self.session.request(method, path, data=sent, headers={"content-type": "application/json"}) as reply:
            answer = await reply.read()
        if reply.status >= 300:
            raise Failure(f"{method} {path} answered {reply.status}: {answer[:500].decode(errors='replace')}")
        return answer

    async def add_users(self, count: int = USERS, **fields: Any) -> None:
        await self.save_users(user(index) | fields for index in range(count))

    async def save_users(self, users: Iterator[dict[str, Any]]) -> None:
        while batch := list(islice(users, 1000)):
            results = (await self.call("POST", "/v1/users/batch", {"users": batch}))["results"]
            if refused := [each for each in results if "error" in each]:
                raise Failure(f"A user was refused: {refused[0]}")

    async def depth(self) -> int:
        """Deliveries on their way, in all lanes."""
        return sum(lane["depth"] for lane in (await self.call("GET", "/v1/lanes"))["items"])

    async def settle(self, depth: int = 0, *, seconds: float = 120) -> None:
        """Wait until the lanes hold exactly this many: with none, until every result is on record."""

        async def settled() -> bool:
            return await self.depth() == depth

        await until(settled, f"the lanes to hold {depth:,}", seconds=seconds, every=0.05)

    async def has_any(self, query: str) -> bool:
        return bool((await self.call("GET", f"/v1/notifications?limit=1&{query}"))["items"])

    def cpu_seconds(self) -> float:
        """Of every node, without the database server."""
        return cpu_seconds(*self._pids())

    def peak_mb(self) -> float:
        return memory_mb(*self._pids(), peak=True)

    @asynccontextmanager
    async def watching_memory(self) -> AsyncIterator[list[float]]:
        """`peak_mb` every second and at the end, since a process that ends takes its peak with it."""
        peaks: list[float] = []

        async def watch() -> None:
            while True:
                peaks.append(await asyncio.to_thread(self.peak_mb))
                await asyncio.sleep(1)

        watcher = asyncio.create_task(watch())
        try:
            yield peaks
        finally:
            watcher.cancel()
        peaks.append(self.peak_mb())

    def resident_mb(self) -> float:
        return memory_mb(*self._pids(), peak=False)

    @property
    def sqlite_file(self) -> Path | None:
        is_sqlite = self.store_url.startswith("sqlite:///")
        return self.directory / self.store_url.removeprefix("sqlite:///") if is_sqlite else None

    def stored_bytes(self) -> int:
        """Tables and indexes, without pages that are free for reuse."""
        if self.sqlite_file is None:
            with psycopg.connect(self.store_url, autocommit=True) as server:
                server.execute("VACUUM")
                return int(server.execute("SELECT pg_database_size(current_database())").fetchall()[0][0])
        with closing(apsw.Connection(str(self.sqlite_file), flags=apsw.SQLITE_OPEN_READONLY)) as file:
            file.set_busy_timeout(10_000)
            return int((file.pragma("page_count") - file.pragma("freelist_count")) * file.pragma("page_size"))

    def _pids(self) -> list[int]:
        return [node.pid for node in self.site.nodes if node.alive]
