"""Any number of items, in as many requests as it takes, with those refused for load tried again."""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any, TypeVar

import msgspec
from msgspec import Raw, Struct

from tidings.client.connection import Connection, encode
from tidings.client.errors import BY_STATUS, BatchInterrupted, Unreachable
from tidings.client.plans import Plan
from tidings.model.notifications import MAX_BATCH
from tidings.model.problems import Problem, TooLarge
from tidings.model.views import Refusal

T = TypeVar("T")

PART_BYTES = 16 * 2**20  # Half of what the service takes, and more than any one send.


class _Reply(Struct):
    results: list[dict[str, Any]]


def post_batch(
    connection: Connection, subject: str, items: Sequence[object], shape: type[T], key: str | None = None
) -> Plan[list[T | Refusal]]:
    """Each item must be harmless to repeat."""
    encoded = [Raw(encode(item)) for item in items]
    results: dict[int, T | Refusal] = {
        index: Refusal(TooLarge("This item is over 16 MB. Make it smaller.").document())
        for index, item in enumerate(encoded)
        if len(item) > PART_BYTES
    }
    try:
        for part in _parts(encoded):
            yield from _post_part(connection, subject, part, shape, results)
    except Problem as problem:
        if results:
            detail = f"The batch stopped with {len(results):,} of {len(items):,} answered. {problem.detail}"
            interrupted = BatchInterrupted(detail)
            interrupted.results, interrupted.idempotency_key = [*map(results.get, range(len(items)))], key
            raise interrupted from problem
        if isinstance(problem, Unreachable):
            problem.idempotency_key = key
        raise
    return [results[index] for index in range(len(items))]


def _parts(items: list[Raw]) -> Iterator[dict[int, Raw]]:
    part: dict[int, Raw] = {}
    size = 0
    for index, item in enumerate(items):
        if len(item) > PART_BYTES:
            continue
        if len(part) == MAX_BATCH or size + len(item) > PART_BYTES:
            yield part
            part, size = {}, 0
        part[index] = item
        size += len(item)
    if part:
        yield part


def _post_part(
    connection: Connection, subject: str, part: dict[int, Raw], shape: type[T], results: dict[int, T | Refusal]
) -> Plan[None]:
    for tries in count(1):
        body = {subject: list(part.values())}
        reply = yield from connection.call("POST", f"/v1/{subject}/batch", _Reply, body, repeatable=True)
        for index, result in zip(part, reply.results, strict=True):
            results[index] = msgspec.convert(result, Refusal) if "error" in result else msgspec.convert(result, shape)
        waits = {index: wait for index in part if (wait := _retry_after(results[index]))}
        if not waits or (pause := connection.pause(tries, max(waits.values()))) is None:
            return
        part = {index: part[index] for index in waits}
        yield pause


def _retry_after(result: object) -> int | None:
    """An item has no headers, so it waits as long as the service asks of a single request with its status."""
    return BY_STATUS.get(result.error.status, Problem).retry_after if isinstance(result, Refusal) else None
