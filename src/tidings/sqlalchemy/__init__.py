"""Sending inside a SQLAlchemy transaction. `tidings relay DATABASE_URL` passes on what is committed."""

from typing import TYPE_CHECKING, Any, Unpack

from sqlalchemy import BigInteger, Column, Connection, DateTime, Index, Integer, MetaData, String, Table, Text, func
from sqlalchemy.dialects.mysql import LONGTEXT
from sqlalchemy.orm import Session, registry, scoped_session

from tidings.client import Send
from tidings.relay.outbox import INDEX, RECIPIENT_LENGTH, TABLE, new_row

if TYPE_CHECKING:  # It needs greenlet, which a blocking program may lack.
    from sqlalchemy.ext.asyncio import AsyncSession

__all__ = ["outbox_table", "send"]


def outbox_table(metadata: MetaData) -> Table:
    """Adds the table to your own metadata, where `create_all` and Alembic find it."""
    return Table(
        TABLE,
        metadata,
        Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
        Column("recipient", String(RECIPIENT_LENGTH), nullable=False),
        Column("size", Integer, nullable=False),
        Column("body", Text().with_variant(LONGTEXT, "mysql", "mariadb"), nullable=False),
        Column("created_at", DateTime(timezone=True), nullable=False, server_default=func.now()),
        Column("retry_at", BigInteger),
        Column("problem", Text),
        Index(INDEX, "recipient", "retry_at"),
        sqlite_autoincrement=True,  # If ids were used again, a slow relay could delete a row that it never sent.
    )


class _Row:
    def __init__(self, columns: dict[str, object]) -> None:
        for name, value in columns.items():
            setattr(self, name, value)


_registry = registry()
_table = outbox_table(_registry.metadata)
_registry.map_imperatively(_Row, _table)


def send(session: "Session | scoped_session[Any] | AsyncSession | Connection", /, **fields: Unpack[Send]) -> str:
    """Adds one row to the transaction, and returns the send's idempotency key. Like `add`, it is never awaited."""
    row = new_row(fields)
    if isinstance(session, Connection):
        session.execute(_table.insert(), row.columns)
    elif hasattr(session, "add"):
        session.add(_Row(row.columns))
    else:
        fix = "For an AsyncConnection, use `await connection.run_sync(tidings.sqlalchemy.send, ...)`."
        raise TypeError(f"Give the Session, AsyncSession or Connection that holds your transaction. {fix}")
    return row.idempotency_key
