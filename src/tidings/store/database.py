"""What a driver provides. A transaction is a plain function that it runs on a thread of its own.

What every message passes through is in `verbs`, and is written for each database. All other queries are written once,
in SQL that both databases accept, with `:name` parameters and five additions:

- `batch(:rows, id bigint, name text)` is a table made of one list parameter. Its rows are lists or
  array-like structs, or bare values if there is one column. So a whole batch takes one statement.
- `FOR UPDATE`, with any `SKIP LOCKED`, and `FOR KEY SHARE` are dropped where there is one writer, and in a read.
- `CROSS JOIN queue AS q ON (...)` looks rows up once for each row to its left, whatever the planner thinks.
- `greatest` and `least` work everywhere.
- `any_segment(n, user)` is a true condition. A search by `user`, `tenant` or `address` needs it for SQLite's index.
"""

import asyncio
import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, NamedTuple, TypeVar

import msgspec
import structlog
from msgspec import Struct, inspect

from tidings.model.statuses import Priority
from tidings.model.time import Instant
from tidings.store.verbs import Verbs

T = TypeVar("T")
S = TypeVar("S", bound=Struct)

log = structlog.get_logger()

BATCH = re.compile(r"\bbatch\((:\w+),([^()]+)\)")
ANY_SEGMENT = re.compile(r"\bany_segment\((\w+), (\w+)\)")
ROW_LOCKS = re.compile(r"FOR (?:UPDATE|KEY SHARE)( OF \w+)?( SKIP LOCKED)?")

_encode = msgspec.json.Encoder().encode


class Transaction(ABC):
    """The function that uses one may be run again after a conflict, so it must change nothing else."""

    shard = 0  # Which share of a counter this writer adds to.

    def __init__(self, now: Instant) -> None:
        self.now = now
        self.topics: set[str] = set()
        self.followers: list[Callable[[], object]] = []

    @property
    @abstractmethod
    def verbs(self) -> Verbs: ...

    @abstractmethod
    def run(self, sql: str, /, **params: object) -> int:
        """Run a statement and return how many rows it changed."""

    @abstractmethod
    def rows(self, sql: str, /, **params: object) -> list[tuple[Any, ...]]:
        """A few plain rows. For many, `all` is much cheaper."""

    @abstractmethod
    def all(self, shape: type[S], sql: str, /, **params: object) -> list[S]:
        """Rows as structs, whose fields take the columns of the same name."""

    @abstractmethod
    def lock(self, scope: str, keys: Iterable[object]) -> None:
        """Keep other transactions that lock any of the same keys waiting until this one ends."""

    @abstractmethod
    def reserve_ids(self, count: int) -> range:
        """Ids greater than any reserved before."""

    def one(self, shape: type[S], sql: str, /, **params: object) -> S | None:
        return next(iter(self.all(shape, sql, **params)), None)

    def value(self, sql: str, /, **params: object) -> Any:
        return next((row[0] for row in self.rows(sql, **params)), None)

    def announce(self, topic: str) -> None:
        """Wake whoever listens for this, after the commit. A hint only: listeners also poll."""
        self.topics.add(topic)

    def after_commit(self, follower: Callable[[], object]) -> None:
        self.followers.append(follower)


class Database(ABC):
    """Both `read` and `write` raise Unavailable while the store cannot be reached or written."""

    has_one_writer = False

    def __init__(self) -> None:
        self._listeners: defaultdict[str, set[asyncio.Event]] = defaultdict(set)

    @property
    def fault(self) -> str | None:
        """Why the store cannot be used again until the process is restarted, if that is so."""
        return None

    @abstractmethod
    async def open(self) -> None:
        """Connect and migrate."""

    @abstractmethod
    async def read(self, work: Callable[[Transaction], T], priority: Priority = "default") -> T:
        """Run `work` on one snapshot."""

    @abstractmethod
    async def write(self, work: Callable[[Transaction], T], priority: Priority = "default") -> T:
        """Run `work`, more urgent work first, and return once what it wrote is on disk."""

    @abstractmethod
    async def close(self) -> None: ...

    def listen(self, topic: str, event: asyncio.Event) -> None:
        self._listeners[topic].add(event)

    def stop_listening(self, topic: str, event: asyncio.Event) -> None:
        self._listeners[topic].discard(event)
        if not self._listeners[topic]:
            del self._listeners[topic]

    def _committed(self, tx: Transaction) -> None:
        for topic in tx.topics:
            self._wake(topic)
        for follower in tx.followers:
            try:
                follower()
            except Exception as error:  # The commit stands, and so must all else that follows from it.
                log.error("after_commit_failed", exc_info=error)

    def _wake(self, topic: str) -> None:
        for event in self._listeners.get(topic, ()):
            event.set()


class Id(Struct, array_like=True, gc=False):
    """A row of one column."""

    id: int


class Column(NamedTuple):
    name: str
    is_json: bool


@cache
def columns_of(shape: type[Struct]) -> list[Column]:
    info = inspect.type_info(shape)
    assert isinstance(info, inspect.StructType)
    return [Column(field.encode_name, _is_json(field.type)) for field in info.fields]


@cache
def rows_decoder(shape: type[Struct]) -> msgspec.json.Decoder[Any]:
    # Not strict, because SQLite gives booleans as 0 and 1.
    return msgspec.json.Decoder(list[shape], strict=False)  # type: ignore[valid-type]


def bind(params: dict[str, object]) -> dict[str, Any]:
    """Lists, dicts and structs travel as JSON text."""
    return {
        name: value if value is None or isinstance(value, str | int | float) else _encode(value).decode()
        for name, value in params.items()
    }


def _is_json(node: inspect.Type) -> bool:
    if isinstance(node, inspect.UnionType):
        return any(map(_is_json, node.types))
    return isinstance(node, inspect.StructType | inspect.DictType | inspect.CollectionType | inspect.RawType)
