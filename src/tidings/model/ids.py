"""Ids are integers that grow with time, so that inserts append and a range of ids is a range of time.

A notification's id is its microsecond of acceptance followed by eight zero bits. Its deliveries count
up from there, so they lie next to each other in the store and need no index of their own.
"""

import re
from collections.abc import Callable
from hashlib import blake2b

from tidings.model.time import Instant

STEP = 256
MAX_DELIVERIES = STEP - 1
CAMPAIGNS, RUNS, BROADCASTS = range(3)  # An origin's id, modulo STEP, says what sort of origin it is.
LAST_ID = 2**63 - 1

_ID = re.compile(r"([a-z]{3})_([0-7][0-9a-f]{15})")


def first_id_at(instant: Instant) -> int:
    return min(max(instant, 0) * 1000 * STEP, LAST_ID)


def time_of(id: int) -> Instant:
    return id // (1000 * STEP)


def notification_of(delivery_id: int) -> int:
    return delivery_id - delivery_id % STEP


def request_id(id: int, origin_id: int | None) -> int:
    """Grows with when it was asked for. A broadcast makes its notifications some time after that."""
    return origin_id if origin_id and origin_id % STEP == BROADCASTS else id


def public_id(prefix: str, number: int) -> str:
    return f"{prefix}_{number:016x}"


def accepted_id(number: int) -> str:
    """Of what a request has made: a notification, or else an origin."""
    return public_id(("ntf", "run", "brd")[number % STEP], number)


def parse_id(prefix: str, text: str) -> int | None:
    match = _ID.fullmatch(text)
    return int(match[2], 16) if match and match[1] == prefix else None


def digester(key: bytes) -> Callable[[str | bytes], int]:
    """Makes 63-bit stand-ins for longer text. With a key, they cannot be matched to a guess."""
    fresh, to_number = blake2b(digest_size=8, key=key).copy, int.from_bytes  # A copy is much cheaper than a new one.

    def digest(data: str | bytes) -> int:
        hasher = fresh()
        hasher.update(data.encode() if isinstance(data, str) else data)
        return to_number(hasher.digest()) >> 1

    return digest


digest = digester(b"")
