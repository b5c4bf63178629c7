"""What a user turned off outlives their erasure, and meets them again if their id or an address comes back."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from tidings.model.users import EVERY, Preference, User
from tidings.pipeline.keyring import Keyring
from tidings.rules.consent import in_force, standing
from tidings.store import Transaction, erasure, users

SOURCE = "opted out before an erasure"


def keep(tx: Transaction, keyring: Keyring, user: User) -> None:
    """The id keeps all that was off. An address keeps what was off on its channel."""
    choices = in_force(user.preferences)
    off = [each for each in choices if not each.enabled and not any(_undoes(other, each) for other in choices)]
    by_key = {_id_key(keyring, user.id): [(each.kind, each.channel) for each in off]}
    for channel, address in user.profile.every_address():
        kinds = [each.kind for each in off if each.channel in (channel, EVERY)]
        by_key[keyring.address(channel, address)] = [(kind, channel) for kind in kinds]
    erasure.keep_opt_outs(tx, by_key)


def restore(tx: Transaction, changed: Sequence[User], stored: Mapping[str, User]) -> dict[str, User]:
    """Those of the changed users who take on opt-outs, as they must now be saved."""
    if not changed or not erasure.any_opt_outs(tx):
        return {}
    keyring = Keyring.load(tx)
    keys = {user.id: _new_keys(keyring, user, stored.get(user.id)) for user in changed}
    kept = erasure.opt_outs(tx, [key for each in keys.values() for key in each])
    restored, made = {}, []
    for user in changed:
        if off := {choice for key in keys[user.id] for choice in kept.get(key, ())}:
            # Later than any yes that arrives with them, or that an old export holds.
            at = max([tx.now, *(each.set_at + 1 for each in user.preferences)])
            new = [Preference(kind, channel, False, at, SOURCE) for kind, channel in sorted(off)]
            restored[user.id] = replace(user, preferences=standing(user.preferences + new))
            made += [(user.id, each) for each in new]
    if made:
        users.record_choices(tx, made)
    return restored


def _new_keys(keyring: Keyring, user: User, before: User | None) -> list[int]:
    keys = [keyring.address(*each) for each in user.profile.every_address()]
    if before is None:
        return [_id_key(keyring, user.id), *keys]
    had = {keyring.address(*each) for each in before.profile.every_address()}
    return [key for key in keys if key not in had]


def _id_key(keyring: Keyring, user_id: str) -> int:
    return keyring.hash(f"\nuser\n{user_id}")


def _undoes(later: Preference, off: Preference) -> bool:
    covers = later.kind in (off.kind, EVERY) and later.channel in (off.channel, EVERY)
    return later.enabled and covers and later.set_at > off.set_at
