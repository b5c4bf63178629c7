"""The choices that users have made for one tenant, and their mutes. Their global ones are in their own rows."""

from collections.abc import Collection, Sequence

from msgspec import Struct

from tidings.model.users import ChoiceScope, Preference
from tidings.store.database import Transaction

_SCOPES = """batch(:scopes, user_id text, tenant text, topic text) AS b
             CROSS JOIN scoped_choices AS c ON (c.user_id = b.user_id AND c.tenant = b.tenant AND c.topic = b.topic)"""


class Standing(Struct, array_like=True, gc=False):
    user_id: str
    tenant: str
    topic: str
    preferences: list[Preference]

    @property
    def scope(self) -> ChoiceScope:
        return ChoiceScope(self.user_id, self.tenant, self.topic)


class Scoped(Standing):
    history: list[Preference]  # The latest few, oldest first.


def standing(tx: Transaction, scopes: Collection[ChoiceScope]) -> dict[ChoiceScope, list[Preference]]:
    found = tx.all(Standing, f"SELECT c.* FROM {_SCOPES}", scopes=list(scopes)) if scopes else []
    return {each.scope: each.preferences for each in found}


def whole(tx: Transaction, scopes: Collection[ChoiceScope]) -> dict[ChoiceScope, Scoped]:
    """Those in which nothing has been chosen come empty."""
    found = {each.scope: each for each in tx.all(Scoped, f"SELECT c.* FROM {_SCOPES}", scopes=list(scopes))}
    return {scope: found.get(scope) or Scoped(*scope, [], []) for scope in scopes}


def of_user(tx: Transaction, user_id: str, tenant: str | None = None) -> list[Scoped]:
    where = "user_id = :user" + " AND tenant = :tenant" * (tenant is not None)
    sql = f"SELECT * FROM scoped_choices WHERE {where} ORDER BY tenant, topic"
    return tx.all(Scoped, sql, user=user_id, tenant=tenant)


def page(tx: Transaction, last: Scoped | None, limit: int = 500) -> list[Scoped]:
    sql = """SELECT * FROM scoped_choices WHERE (user_id, tenant, topic) > (:user_id, :tenant, :topic)
             ORDER BY user_id, tenant, topic LIMIT :limit"""
    return tx.all(Scoped, sql, **(last.scope if last else ChoiceScope("", ""))._asdict(), limit=limit)


def save(tx: Transaction, rows: Sequence[Scoped]) -> None:
    tx.run(
        """INSERT INTO scoped_choices (user_id, tenant, topic, preferences, history) SELECT * FROM
           batch(:rows, user_id text, tenant text, topic text, preferences json, history json) AS b WHERE true
           ON CONFLICT (user_id, tenant, topic) DO UPDATE
           SET preferences = excluded.preferences, history = excluded.history""",
        rows=rows,
    )


def erase(tx: Transaction, user_id: str) -> None:
    tx.run("DELETE FROM scoped_choices WHERE user_id = :user", user=user_id)
