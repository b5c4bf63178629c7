"""One connection to PostgreSQL: how it is made, how long it may stay silent, and errors that hold no password."""

import socket
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import psycopg
from psycopg.adapt import AdaptersMap, Buffer, Loader
from psycopg.conninfo import conninfo_to_dict
from psycopg.types.numeric import Int8Dumper
from psycopg.types.string import TextLoader

from tidings.config import ConfigError

_DEFAULTS = {
    "application_name": "tidings",
    "connect_timeout": 5,
    "keepalives_idle": 5,
    "keepalives_interval": 1,
    "keepalives_count": 3,
    "tcp_user_timeout": 8000,
}
_BAD_URL = (
    "A PostgreSQL URL must look like postgresql://user:password@host:5432/database. "
    "Percent-encode any `@`, `/`, `?` or `%` in the password."
)

Statement = tuple[str, Sequence[object]]


class _NumberLoader(Loader):
    def load(self, data: Buffer) -> int | float:
        text = bytes(data)
        return float(text) if b"." in text else int(text)


# The same Python values as SQLite takes and gives.
_ADAPTERS = AdaptersMap(psycopg.adapters)
_ADAPTERS.register_dumper(int, Int8Dumper)
_ADAPTERS.register_loader("json", TextLoader)
_ADAPTERS.register_loader("numeric", _NumberLoader)


class Server:
    """Where the database is, and who we are to it."""

    def __init__(self, url: str) -> None:
        try:
            given = {name: str(value) for name, value in conninfo_to_dict(url).items()}
        except (psycopg.Error, UnicodeError):
            raise ConfigError(_BAD_URL) from None  # libpq's own message quotes the URL.
        # A password that was not encoded spills into these, and errors would quote them.
        if "@" in given.get("host", "") + given.get("dbname", "") or given.get("port", "").strip("0123456789,"):
            raise ConfigError(_BAD_URL)
        self.options: dict[str, Any] = _DEFAULTS | given | {"client_encoding": "utf8", "autocommit": True}
        self.name = ":".join(given[part] for part in ("host", "port") if part in given) + "/" + given.get("dbname", "")

    def explain(self, error: Exception) -> str:
        text = str(error).partition("\n")[0].rstrip(".")
        return text.replace(password, "***") if (password := self.options.get("password")) else text


class Link:
    """Used by one thread at a time, apart from `cut_if_silent`."""

    def __init__(self, server: Server) -> None:
        # Nothing is prepared: a plan made while the queue was empty must not be kept, and poolers need it so.
        self.connection = psycopg.connect(**server.options, context=_ADAPTERS, prepare_threshold=None)
        self.connection.add_notify_handler(lambda _: None)  # A pooler may pass on those meant for another.
        self.patience = float("inf")
        self._cursor = psycopg.RawCursor(self.connection)
        self._asked_at: float | None = None

    def execute(self, sql: str, arguments: Sequence[object] | None = None) -> psycopg.RawCursor[Any]:
        self._asked_at = time.monotonic()
        try:
            return self._cursor.execute(sql, arguments)
        finally:
            self._asked_at = None

    def execute_all(self, statements: Sequence[Statement]) -> list[psycopg.RawCursor[Any]]:
        """In order, and in one round trip."""
        if len(statements) < 2:
            return [self.execute(*each) for each in statements]
        self._asked_at = time.monotonic()
        try:
            with self.connection.pipeline():
                return [psycopg.RawCursor(self.connection).execute(*each) for each in statements]
        finally:
            self._asked_at = None

    def cut_if_silent(self) -> None:
        """TCP notices a machine that has gone, but not a server that hangs on one that is still there."""
        asked_at = self._asked_at
        if asked_at is not None and time.monotonic() > asked_at + self.patience:
            with suppress(OSError, psycopg.Error), socket.socket(fileno=socket.dup(self.connection.fileno())) as same:
                same.shutdown(socket.SHUT_RDWR)

    def roll_back(self) -> None:
        try:
            self.execute("ROLLBACK")
        except psycopg.Error:
            self.close()

    def close(self) -> None:
        self.connection.close()
