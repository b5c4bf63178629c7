"""Carries announcements between processes by NOTIFY. They are hints: whoever listens also polls."""

import asyncio
import secrets
from collections.abc import Callable, Collection
from contextlib import suppress
from zlib import crc32

import psycopg
import structlog

from tidings.store.postgres.link import Link, Server

log = structlog.get_logger()

PER_NOTICE = 800  # A payload holds 8,000 bytes.
RETRY_SECONDS = 1

_THIS_PROCESS = secrets.token_hex(8)


def tag(topic: str) -> str:
    """Topics can hold user ids, which must stay out of the server's log. A collision costs a needless look."""
    return f"{crc32(topic.encode()):x}"


def tell(link: Link, topics: Collection[str]) -> None:
    """After the commit, since transactions that notify commit one at a time, each waiting for its own sync."""
    tags = [tag(topic) for topic in topics]
    with suppress(psycopg.Error):
        for start in range(0, len(tags), PER_NOTICE):
            link.execute(f"NOTIFY tidings, '{_THIS_PROCESS} {' '.join(tags[start : start + PER_NOTICE])}'")


async def hear(server: Server, wake: Callable[[str], None]) -> None:
    """Pass on the tags that other processes announce, until cancelled."""
    was_failing = False
    while True:
        try:
            async with await psycopg.AsyncConnection.connect(**server.options) as connection:
                await connection.execute("LISTEN tidings")
                was_failing = False
                async for notice in connection.notifies():
                    sender, _, tags = notice.payload.partition(" ")
                    for each in tags.split() if sender != _THIS_PROCESS else ():
                        wake(each)
        except (psycopg.Error, OSError) as error:
            if not was_failing:
                log.warning("store_not_listening", exc_info=error)
            was_failing = True
        await asyncio.sleep(RETRY_SECONDS)
