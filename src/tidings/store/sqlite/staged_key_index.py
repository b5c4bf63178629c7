"""Where SQLite's writer finds each staged idempotency key. See staged_keys.py.

An entry is only a hint, checked against the row that it names. So one too many is harmless, and a rollback need
only put back what was taken out.
"""

import struct
from collections.abc import Collection, Iterable

_BITS = 15
BUCKETS = 2**_BITS
_SHIFT = 63 - _BITS
_ENTRY = struct.Struct("qq")  # A key and its serial. As objects they would take eight times the room, all scattered.
_pack_key = struct.Struct("q").pack


class StagedKeyIndex:
    def __init__(self) -> None:
        self.cursor = 0  # As far as this has followed the store's.
        self.is_current = False  # Whether the store's is known to be no further.
        self._buckets = [b""] * BUCKETS  # For each span of keys.
        self._committed = 0
        self._taken: list[tuple[int, bytes]] = []

    def serials(self, keys: Collection[int]) -> list[int]:
        buckets = self._buckets
        found = [key for key in keys if _pack_key(key) in buckets[key >> _SHIFT]]
        return [serial for key in found for each, serial in _ENTRY.iter_unpack(buckets[key >> _SHIFT]) if each == key]

    def add(self, staged: Iterable[tuple[int, ...]]) -> None:
        """Rows that begin with a serial and a key."""
        buckets = self._buckets
        for row in staged:
            buckets[row[1] >> _SHIFT] += _ENTRY.pack(row[1], row[0])

    def take(self, buckets: Iterable[int]) -> list[int]:
        taken = [(number, self._buckets[number]) for number in buckets if self._buckets[number]]
        for number, _ in taken:
            self._buckets[number] = b""
        self._taken += taken
        return [serial for _, bucket in taken for _, serial in _ENTRY.iter_unpack(bucket)]

    def commit(self) -> None:
        self._committed, self._taken = self.cursor, []

    def roll_back(self) -> None:
        for number, bucket in self._taken:
            self._buckets[number] += bucket
        self.cursor, self.is_current, self._taken = self._committed, False, []
