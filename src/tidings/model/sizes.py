"""Large work is done in parts, so that urgent work can come between them."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")

PART = 2**20  # Bytes that are decoded in one go, or written in one transaction.


def parts(items: Sequence[T], size_of: Callable[[T], int], most: int = PART) -> Iterator[Sequence[T]]:
    """The items in order, in runs of at most so many bytes. One that is larger is a run by itself."""
    start = total = 0
    for index, size in enumerate(map(size_of, items)):
        if total + size > most and index > start:
            yield items[start:index]
            start, total = index, 0
        total += size
    if items:
        yield items[start:]
