"""Where SQLite's writer finds each staged idempotency key. See idempotency.py.

An entry is only a hint, checked against the row that it names. So one too many is harmless, and a rollback need
only put back what was taken out.
"""

from collections.abc import Collection, Iterable

BUCKETS = 4096
_SHIFT = 63 - 12


class Unfiled:
    def __init__(self) -> None:
        self.cursor = 0  # As far as this has followed the store's.
        self.is_current = False  # Whether the store's is known to be no further.
        self._buckets: dict[int, dict[int, int]] = {}  # Serials by key, for each span of keys.
        self._committed = 0
        self._taken: list[tuple[int, dict[int, int]]] = []

    def serials(self, keys: Collection[int]) -> list[int]:
        buckets = self._buckets
        return [bucket[key] for key in keys if key in (bucket := buckets.get(key >> _SHIFT, {}))]

    def add(self, staged: Iterable[tuple[int, int]]) -> None:
        for serial, key in staged:
            self._buckets.setdefault(key >> _SHIFT, {})[key] = serial

    def take(self, buckets: Iterable[int]) -> list[int]:
        taken = [(number, self._buckets.pop(number)) for number in buckets if number in self._buckets]
        self._taken += taken
        return [serial for _, bucket in taken for serial in bucket.values()]

    def commit(self) -> None:
        self._committed, self._taken = self.cursor, []

    def roll_back(self) -> None:
        for number, bucket in reversed(self._taken):
            self._buckets.setdefault(number, {}).update(bucket)
        self.cursor, self.is_current, self._taken = self._committed, False, []
