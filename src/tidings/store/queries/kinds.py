"""The kinds that nodes have started with, and the names under which choices are stored."""

from collections.abc import Collection, Mapping

import msgspec
from msgspec import Struct

from tidings.config import Kind
from tidings.model.parsing import convert
from tidings.model.statuses import PRIORITIES
from tidings.model.users import Preference
from tidings.store.database import Transaction
from tidings.store.queries.deliveries import held_topic


class _Row(Struct, array_like=True):
    name: str
    rules: dict[str, object]


def every(tx: Transaction) -> dict[str, Kind]:
    return {each.name: convert(each.rules, Kind) for each in tx.all(_Row, "SELECT * FROM kinds")}


def latest(tx: Transaction) -> set[str]:
    return {name for (name,) in tx.rows("SELECT name FROM kinds WHERE latest")}


def save(tx: Transaction, kinds: Mapping[str, Kind]) -> None:
    """They become the latest. Rules are stored as the configuration spells them."""
    rules = msgspec.to_builtins(kinds, enc_hook=lambda duration: f"{duration.seconds}s")
    tx.run("UPDATE kinds SET latest = false")
    tx.run(
        """INSERT INTO kinds (name, rules, latest)
           SELECT name, rules, true FROM batch(:rows, name text, rules json) AS b
           WHERE true ON CONFLICT (name) DO UPDATE SET rules = excluded.rules, latest = true""",
        rows=list(rules.items()),
    )


def turned_off(tx: Transaction) -> set[str]:
    """The kinds that anyone has ever said no to. It reads every choice, so it is not for a writer."""
    kept = tx.rows("SELECT DISTINCT CAST(choices AS text) FROM opt_outs")
    names = {each.kind for (text,) in kept for each in msgspec.json.decode(text, type=list[Preference])}
    return names | {name for (name,) in tx.rows("SELECT DISTINCT kind FROM preference_history WHERE NOT enabled")}


def unused(tx: Transaction, names: Collection[str]) -> set[str]:
    """Those that no choice, template or notification names. No index helps, so it is not for a writer."""
    sql = """SELECT kind FROM preference_history UNION SELECT kind FROM notifications
             UNION SELECT document ->> 'kind' FROM template_versions"""
    return set(names) - {name for (name,) in tx.rows(sql)}


def templates_without(tx: Transaction) -> list[str]:
    """The names of those that were saved through the API, and name no kind."""
    sql = """SELECT t.name FROM templates AS t JOIN template_versions AS v ON v.id = t.current_id
             WHERE NOT v.from_file AND v.document ->> 'kind' IS NULL"""
    return [name for (name,) in tx.rows(sql)]


def wake_unknown(tx: Transaction) -> None:
    """Have the scheduler look again at what is held because nobody knew its kind."""
    if tx.run("UPDATE queue SET wake_at = :now WHERE status = 'scheduled' AND reason = 'unknown_kind'", now=tx.now):
        for priority in PRIORITIES:
            tx.announce(held_topic(priority))
