"""Locks on any key. They are rows, since the whole server has room for only a few thousand advisory locks."""

from collections.abc import Iterable
from zlib import crc32

from tidings.store.postgres.arrays import array
from tidings.store.postgres.link import Statement

SLOTS = 2**18  # For each scope. Keys that share a slot only wait for each other needlessly.

# The conflict locks a row that is there, and `false` leaves it unchanged.
_LOCK = "INSERT INTO locks (slot) SELECT unnest($1::bigint[]) ON CONFLICT (slot) DO UPDATE SET slot = 0 WHERE false"


def taking(scope: str, keys: Iterable[object]) -> list[Statement]:
    """All take them in the same order, so that two batches cannot each hold what the other waits for."""
    first = crc32(scope.encode()) * SLOTS
    slots = sorted({first + crc32(str(key).encode()) % SLOTS for key in keys})
    return [(_LOCK, [array(slots, "bigint")])] if slots else []
