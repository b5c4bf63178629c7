"""Where SQLite's writer finds each staged idempotency key. See idempotency.py.

An entry is only a hint, checked against the row that it names. So one too many is harmless, and a rollback need
only put back what was taken out.
"""

import struct
from collections import defaultdict
from collections.abc import Collection, Iterable

BUCKETS = 4096
_SHIFT = 63 - 12
_ENTRY = struct.Struct("qq")  # A key and its serial. As objects they would take eight times the room, all scattered.
_pack_key = struct.Struct("q").pack


class Unfiled:
    def __init__(self) -> None:
        self.cursor = 0  # As far as this has followed the store's.
        self.is_current = False  # Whether the store's is known to be no further.
        self._buckets: defaultdict[int, bytearray] = defaultdict(bytearray)  # For each span of keys.
        self._committed = 0
        self._taken: list[tuple[int, bytearray]] = []

    def serials(self, keys: Collection[int]) -> list[int]:
        buckets = self._buckets
        found = [key for key in keys if _pack_key(key) in buckets[key >> _SHIFT]]
        return [serial for key in found for each, serial in _ENTRY.iter_unpack(buckets[key >> _SHIFT]) if each == key]

    def add(self, staged: Iterable[tuple[int, int]]) -> None:
        for serial, key in staged:
            self._buckets[key >> _SHIFT] += _ENTRY.pack(key, serial)

    def take(self, buckets: Iterable[int]) -> list[int]:
        taken = [(number, self._buckets.pop(number)) for number in buckets if number in self._buckets]
        self._taken += taken
        return [serial for _, bucket in taken for _, serial in _ENTRY.iter_unpack(bucket)]

    def commit(self) -> None:
        self._committed, self._taken = self.cursor, []

    def roll_back(self) -> None:
        for number, bucket in self._taken:
            self._buckets[number] += bucket
        self.cursor, self.is_current, self._taken = self._committed, False, []
