"""The choices that hold for an address: those of the users who have it, and what was kept from those who had it."""

from collections.abc import Collection, Mapping, Sequence

from msgspec import Struct

from tidings.model.users import Preference
from tidings.store.database import Transaction

_CHOSE = "CAST(u.preferences AS varchar) <> '[]'"  # Spelled as in the indexes that it must reach.
_KEPT = "SELECT key, NULL AS user_id, choices FROM opt_outs WHERE key IN batch(:keys, key bigint)"
_HOLDERS = {
    "email": f"CROSS JOIN users AS u ON (u.email_key = b.address AND {_CHOSE})",
    "sms": f"CROSS JOIN users AS u ON (u.phone = b.address AND {_CHOSE})",
    "push": "CROSS JOIN devices AS d ON (d.token = b.address) CROSS JOIN users AS u ON (u.id = d.user_id)",
}
_HOLDERS_ELSEWHERE = f"""JOIN users AS u ON {_CHOSE} AND u.profile ->> 'addresses' IS NOT NULL
    AND u.profile -> 'addresses' ->> CAST(:channel AS text) = b.address"""


class Said(Struct, array_like=True, gc=False):
    key: int
    user_id: str | None  # None for what was kept.
    choices: list[Preference]


def at_addresses(tx: Transaction, channel: str, addresses: Mapping[int, str]) -> list[Said]:
    """`addresses` are in the form in which they are compared, each by its keyed hash."""
    sql = f"""SELECT b.key, u.id AS user_id, u.preferences AS choices FROM batch(:pairs, key bigint, address text) AS b
              {_HOLDERS.get(channel, _HOLDERS_ELSEWHERE)} UNION ALL {_KEPT}"""
    return tx.all(Said, sql, pairs=list(addresses.items()), keys=list(addresses), channel=channel)


def in_tenants(tx: Transaction, channel: str, addresses: Mapping[int, tuple[str, str]]) -> list[Said]:
    """As `at_addresses`, for the choices that were made for one tenant. Each address is given before its tenant."""
    sql = _KEPT
    if column := {"email": "email_key", "sms": "phone"}.get(channel):
        sql += f""" UNION ALL SELECT b.key, u.id, c.preferences
                    FROM batch(:rows, key bigint, address text, tenant text) AS b
                    CROSS JOIN users AS u ON (u.{column} = b.address)
                    CROSS JOIN scoped_choices AS c ON (c.user_id = u.id AND c.tenant = b.tenant AND c.topic = '')"""
    return tx.all(Said, sql, rows=[(key, *each) for key, each in addresses.items()], keys=list(addresses))


def any_kept(tx: Transaction) -> bool:
    return tx.value("SELECT min(key) FROM opt_outs") is not None


def kept(tx: Transaction, keys: Collection[int]) -> dict[int, list[Preference]]:
    return {each.key: each.choices for each in tx.all(Said, _KEPT, keys=keys)}


def keep(tx: Transaction, added: Mapping[int, Sequence[Preference]], tenant: str = "") -> None:
    """Added to those already kept, since people can share an address."""
    if not (added := {key: choices for key, choices in added.items() if choices}):
        return
    tx.lock("opt_outs", added)
    before = kept(tx, list(added))
    tx.run(
        """INSERT INTO opt_outs (key, choices, tenant)
           SELECT b.*, :tenant FROM batch(:rows, key bigint, choices json) AS b
           WHERE true ON CONFLICT (key) DO UPDATE SET choices = excluded.choices""",
        tenant=tenant,
        rows=[(key, _latest([*before.get(key, ()), *choices])) for key, choices in added.items()],
    )


def _latest(choices: list[Preference]) -> list[Preference]:
    oldest_first = sorted(choices, key=lambda each: each.set_at)
    return list({(each.kind, each.channel, each.source): each for each in oldest_first}.values())
