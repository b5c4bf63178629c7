"""Users, their devices, and the history of their preferences."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from msgspec import Struct

from tidings.model.addresses import address_key
from tidings.model.users import MAX_DEVICES, Device, Preference, User
from tidings.store.database import Transaction


class _Id(Struct, array_like=True, gc=False):
    id: str


def by_id(tx: Transaction, ids: Collection[str]) -> dict[str, User]:
    sql = "SELECT * FROM users WHERE id IN batch(:ids, id text)"
    return {user.id: user for user in tx.all(User, sql, ids=ids)} if ids else {}


def to_change(tx: Transaction, ids: Collection[str]) -> dict[str, User]:
    tx.lock("users", ids)
    return by_id(tx, ids)


def still_there(tx: Transaction, ids: Collection[str]) -> list[str]:
    """Those that have not been erased. They stay locked until the transaction ends."""
    tx.lock("users", ids)
    sql = "SELECT id FROM users WHERE id IN batch(:ids, id text) AND NOT erasing"
    return [each.id for each in tx.all(_Id, sql, ids=ids)] if ids else []


def find(tx: Transaction, *, email: str | None, phone: str | None, after: str, limit: int) -> list[User]:
    conditions = ["id > :after", *["email_key = :email"] * bool(email), *["phone = :phone"] * bool(phone)]
    sql = f"SELECT * FROM users WHERE {' AND '.join(conditions)} ORDER BY id LIMIT :limit"
    return tx.all(User, sql, email=_email_key(email), phone=phone, after=after, limit=limit)


def save(tx: Transaction, users: Collection[User]) -> None:
    rows = [
        (
            each.id,
            _email_key(each.profile.email),
            each.profile.phone,
            each.profile,
            each.preferences,
            each.created_at,
        )
        for each in users
    ]
    if rows:
        tx.run(
            """INSERT INTO users (id, email_key, phone, profile, preferences, created_at)
               SELECT * FROM batch(:rows, id text, email_key text, phone text, profile json,
                   preferences json, created_at bigint) AS b
               WHERE true ON CONFLICT (id) DO UPDATE SET email_key = excluded.email_key, phone = excluded.phone,
                   profile = excluded.profile, preferences = excluded.preferences""",
            rows=rows,
        )


def record_choices(tx: Transaction, choices: Sequence[tuple[str, Preference]]) -> None:
    rows = [(user, c.set_at, c.kind, c.channel, c.enabled, c.source, c.digest) for user, c in choices]
    tx.run(
        """INSERT INTO preference_history (user_id, set_at, kind, channel, enabled, source, digest)
           SELECT * FROM batch(:rows, user_id text, set_at bigint, kind text,
           channel text, enabled boolean, source text, digest text) AS b WHERE true ON CONFLICT DO NOTHING""",
        rows=rows,
    )


def preference_history(tx: Transaction, user_id: str, limit: int) -> list[Preference]:
    sql = "SELECT * FROM preference_history WHERE user_id = :id ORDER BY set_at DESC, kind, channel LIMIT :limit"
    return tx.all(Preference, sql, id=user_id, limit=limit)


def devices_of(tx: Transaction, user_ids: Collection[str]) -> defaultdict[str, list[Device]]:
    devices = defaultdict(list)
    sql = "SELECT * FROM devices WHERE user_id IN batch(:ids, id text) ORDER BY user_id, id"
    for device in tx.all(Device, sql, ids=user_ids) if user_ids else ():
        devices[device.user_id].append(device)
    return devices


def devices_by_token(tx: Transaction, tokens: Collection[str]) -> dict[str, Device]:
    sql = "SELECT * FROM devices WHERE token IN batch(:tokens, token text)"
    return {device.token: device for device in tx.all(Device, sql, tokens=tokens)} if tokens else {}


def register_devices(tx: Transaction, devices: Sequence[Device]) -> None:
    """A token belongs to whoever registered it last. Past the limit, a user's least recent ones go."""
    latest = {device.token: device for device in devices}.values()
    tx.run(
        """INSERT INTO devices (id, user_id, platform, token, keys, created_at, app)
           SELECT * FROM batch(:rows, id bigint, user_id text, platform text, token text,
               keys json, created_at bigint, app text) AS b
           WHERE true ON CONFLICT (token) DO UPDATE SET user_id = excluded.user_id, platform = excluded.platform,
               keys = excluded.keys, created_at = excluded.created_at, app = excluded.app""",
        rows=[
            (each.id, each.user_id, each.platform, each.token, each.keys, each.created_at, each.app) for each in latest
        ],
    )
    tx.run(
        """DELETE FROM devices WHERE id IN (SELECT id FROM (
               SELECT id, row_number() OVER (PARTITION BY user_id ORDER BY created_at DESC, id DESC) AS place
               FROM devices WHERE user_id IN batch(:users, id text)) AS ranked WHERE place > :limit)""",
        users={device.user_id for device in latest},
        limit=MAX_DEVICES,
    )


def remove_device(tx: Transaction, user_id: str, device_id: int) -> bool:
    return bool(tx.run("DELETE FROM devices WHERE id = :id AND user_id = :user", id=device_id, user=user_id))


def drop_tokens(tx: Transaction, tokens: Collection[str]) -> None:
    tx.run("DELETE FROM devices WHERE token IN batch(:tokens, token text)", tokens=tokens)


def _email_key(email: str | None) -> str | None:
    return email and address_key("email", email)
