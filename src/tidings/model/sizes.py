"""Large work is done in parts, so that urgent work can come between them."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")

PART = 2**20  # Bytes that are decoded in one go, or written in one transaction.
SMALL = 16 * 2**10  # A batch of notifications up to this size is bounded well enough by their number.


def parts(items: Sequence[T], size_of: Callable[[T], int]) -> Iterator[Sequence[T]]:
    """The items in order, in runs of at most `PART` bytes. One that is larger is a run by itself."""
    start = total = 0
    for index, size in enumerate(map(size_of, items)):
        if total + size > PART and index > start:
            yield items[start:index]
            start, total = index, 0
        total += size
    if items:
        yield items[start:]


def first_part(items: Sequence[T], size_of: Callable[[T], int]) -> list[T]:
    return list(next(parts(items, size_of), ()) if any(map(size_of, items)) else items)
