"""Ids are integers that grow with time, so that inserts append and a range of ids is a range of time.

A notification's id is its microsecond of acceptance followed by eight zero bits. Its deliveries count
up from there, so they lie next to each other in the store and need no index of their own.
"""

import re
from functools import lru_cache
from hashlib import blake2b

from tidings.model.time import Instant

STEP = 256
MAX_DELIVERIES = STEP - 1
LAST_ID = 2**63 - 1

_ID = re.compile(r"([a-z]{3})_([0-7][0-9a-f]{15})")


def first_id_at(instant: Instant) -> int:
    return min(max(instant, 0) * 1000 * STEP, LAST_ID)


def notification_of(delivery_id: int) -> int:
    return delivery_id - delivery_id % STEP


def public_id(prefix: str, number: int) -> str:
    return f"{prefix}_{number:016x}"


def parse_id(prefix: str, text: str) -> int | None:
    match = _ID.fullmatch(text)
    return int(match[2], 16) if match and match[1] == prefix else None


def digest(data: str | bytes, key: bytes = b"") -> int:
    """A 63-bit stand-in for longer text. With a key, it cannot be matched to a guess."""
    hasher = _hasher(key).copy()  # Much cheaper than a new one.
    hasher.update(data.encode() if isinstance(data, str) else data)
    return int.from_bytes(hasher.digest()) >> 1


@lru_cache(maxsize=8)
def _hasher(key: bytes) -> blake2b:
    return blake2b(digest_size=8, key=key)
