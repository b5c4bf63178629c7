"""The relay's way into the database that a URL names."""

from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

from sqlalchemy import URL, create_engine, make_url, text
from sqlalchemy.exc import ArgumentError, DBAPIError, SQLAlchemyError

from tidings.client import Invalid
from tidings.relay.outbox import DatabaseFailed, Outbox


def open_outbox(url: str) -> Outbox:
    try:
        engine = create_engine(_blocking(make_url(url)), isolation_level="AUTOCOMMIT")
    except (ArgumentError, ValueError):
        raise Invalid("DATABASE_URL is not a database's URL. Write it like postgresql://user@host/shop.") from None
    except ImportError as error:
        raise Invalid(f"This database needs the driver {error.name}. Install it, or name another in the URL.") from None

    def execute(sql: str, /, **values: object) -> Sequence[Sequence[Any]]:
        try:
            with engine.connect() as connection:
                result = connection.execute(text(sql), values)
                return result.all() if result.returns_rows else []
        except SQLAlchemyError as error:
            raise DatabaseFailed(error.orig or error if isinstance(error, DBAPIError) else error) from None

    return Outbox(execute)


def _blocking(url: URL) -> URL:
    """So that the URL which the program itself uses will do, though it names an async driver or none."""
    backend, _, driver = url.drivername.partition("+")
    if backend in ("postgres", "postgresql") and driver in ("", "asyncpg", "psycopg_async"):
        driver = "psycopg2" if find_spec("psycopg2") and not find_spec("psycopg") else "psycopg"
        query = {"sslmode" if name == "ssl" else name: value for name, value in url.query.items()}  # asyncpg's name.
        return url.set(drivername=f"postgresql+{driver}", query=query)
    blocking = {"aiosqlite": "pysqlite", "aiomysql": "pymysql", "asyncmy": "pymysql"}.get(driver)
    return url.set(drivername=f"{backend}+{blocking}") if blocking else url
