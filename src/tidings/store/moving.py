"""Copies a SQLite store into an empty PostgreSQL database, so that at no moment can a service run on both.

The source is held exclusively throughout. The copy is one transaction, and the source is marked as moved
before that commits. So an interruption leaves at most one store usable, and the same command finishes the job.
"""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import apsw
import psycopg

from tidings.config import ConfigError
from tidings.model.time import Instant
from tidings.store import schema
from tidings.store.postgres import driver as postgres
from tidings.store.postgres.arrays import storable
from tidings.store.postgres.driver import PostgresTransaction
from tidings.store.postgres.link import Link, Server
from tidings.store.sqlite import staged_keys
from tidings.store.sqlite.driver import moved_to
from tidings.store.sqlite.transaction import SqliteTransaction

_TABLES = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB 'sqlite_*' AND name <> 'moved'"


def move(path: Path, url: str, now: Instant) -> dict[str, int]:
    server = Server(url)
    try:
        with _alone_with(path) as file, closing(Link(server)) as link:
            source, target = SqliteTransaction(file, now), PostgresTransaction(link, now, 0, writing=True)
            _prepare_source(source, server)
            _prepare_target(target, server)
            counts = {table: _copy(file, link, table) for (table,) in sorted(source.rows(_TABLES))}
            source.run("CREATE TABLE IF NOT EXISTS moved AS SELECT :place AS place", place=server.name)
            file.execute("COMMIT")
            link.execute("COMMIT")
    except psycopg.Error as error:
        cause = server.explain(error)
        raise ConfigError(f"Cannot move to {server.name}: {cause}. Put that right and run this again.") from None
    except apsw.BusyError:
        raise ConfigError(f"{path} is in use. Stop every Tidings process that runs on it, then move it.") from None
    except apsw.Error as error:
        raise ConfigError(f"Cannot use the store at {path}: {error}. Check `store.url`.") from None
    return counts


@contextmanager
def _alone_with(path: Path) -> Iterator[apsw.Connection]:
    """Fails if any other connection is open, even an idle one."""
    with closing(apsw.Connection(str(path), flags=apsw.SQLITE_OPEN_READWRITE)) as file:
        file.execute("PRAGMA locking_mode = exclusive; PRAGMA synchronous = full; BEGIN EXCLUSIVE").fetchall()
        yield file


def _prepare_source(source: SqliteTransaction, server: Server) -> None:
    if (place := moved_to(source)) not in (None, server.name):
        raise ConfigError(f"This store has moved to {place} already. A second copy would send its messages again.")
    schema.migrate(source, source.run_script, "sqlite")
    staged_keys.file_all(source)


def _prepare_target(target: PostgresTransaction, server: Server) -> None:
    target.link.execute("BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL synchronous_commit = on")
    target.take_over()
    if target.value("SELECT count(*) FROM pg_tables WHERE schemaname = current_schema()"):
        raise ConfigError(f"{server.name} has tables in it already. Move to a new, empty database.")
    postgres.migrate(target)


def _copy(file: apsw.Connection, link: Link, table: str) -> int:
    """A row at a time, so that memory does not grow with the store."""
    columns = ", ".join(f'"{name}"' for (name,) in file.execute("SELECT name FROM pragma_table_info(?)", (table,)))
    link.execute(f'TRUNCATE "{table}"')  # A new store starts with a few rows, such as secrets of its own.
    with link.connection.cursor().copy(f'COPY "{table}" ({columns}) FROM STDIN') as copy:
        for row in file.execute(f'SELECT {columns} FROM "{table}"'):
            copy.write_row(storable(row))
    link.execute(f'ANALYZE "{table}"')
    [(arrived,)] = link.execute(f'SELECT count(*) FROM "{table}"').fetchall()
    expected: int = file.execute(f'SELECT count(*) FROM "{table}"').get
    if arrived != expected:
        raise ConfigError(f"{arrived} of the {expected} rows of `{table}` arrived, so nothing was moved.")
    return expected
