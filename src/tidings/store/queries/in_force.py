"""What the running service has in force, as far as it decides who gets which message. It holds no secret."""

import msgspec
from msgspec import Struct

from tidings.config.settings import Channel, Defaults, Kind, Recipients
from tidings.model.parsing import convert
from tidings.store.database import Transaction


class InForce(Struct, kw_only=True):
    public_url: str | None
    defaults: Defaults
    recipients: Recipients
    channels: dict[str, Channel]
    routes: list[tuple[tuple[str, str], list[str]]]
    kinds: dict[str, Kind]
    retired_kinds: list[str]
    template_ids: dict[str, int]  # Of those that are files.
    partials: dict[str, str]
    workflow_ids: dict[str, int]


class _Row(Struct, array_like=True):
    document: dict[str, object]


def save(tx: Transaction, in_force: InForce) -> None:
    """Settings are stored as the configuration spells them."""
    document = msgspec.to_builtins(in_force, enc_hook=lambda duration: f"{duration.seconds}s")
    sql = """INSERT INTO in_force (id, document) VALUES (1, :document)
             ON CONFLICT (id) DO UPDATE SET document = excluded.document"""
    tx.run(sql, document=document)


def get(tx: Transaction) -> InForce | None:
    row = tx.one(_Row, "SELECT document FROM in_force")
    return convert(row.document, InForce) if row else None
