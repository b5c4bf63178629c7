"""A no holds for the address. It binds everyone who has that address, and stays with it when its user leaves.

What an erased user turned off also meets them again, as their own preferences, if their id or an address comes back.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from tidings.model.addresses import address_key
from tidings.model.users import EVERY, Preference, User
from tidings.rules.consent import refusals, standing
from tidings.runtime.keyring import Keyring
from tidings.runtime.kinds import Kinds
from tidings.store import Transaction
from tidings.store.queries import erasure, opt_outs, scoped_choices, users
from tidings.store.queries.erasure import Hashed
from tidings.store.queries.opt_outs import Said

SOURCE = "opted out before an erasure"
PERSONAL = ("email", "sms")  # Any other address may be a room that a team shares, where each member chooses alone.

_ADDRESS_ALONE = "address"  # The source of a kept no that does not become the preference of the address's next user.


def said_at(tx: Transaction, channel: str, addresses: Mapping[int, str]) -> dict[int, list[Said]]:
    """`addresses` and the result are by keyed hash."""
    compared = {key: address_key(channel, address) for key, address in addresses.items()}
    found = defaultdict(list)
    for each in opt_outs.at_addresses(tx, channel, compared):
        found[each.key].append(each)
    return found


def said_in_tenants(tx: Transaction, channel: str, addresses: Mapping[int, tuple[str, str]]) -> dict[int, list[Said]]:
    """As `said_at`. Each address comes before its tenant, and its key is the one within that tenant."""
    compared = {key: (address_key(channel, address), tenant) for key, (address, tenant) in addresses.items()}
    found = defaultdict(list)
    for each in opt_outs.in_tenants(tx, channel, compared):
        found[each.key].append(each)
    return found


def of_others(said: Sequence[Said], user_id: str | None, kinds: Kinds, name: str | None = None) -> list[Preference]:
    theirs = [each for each in said if each.user_id is None or each.user_id != user_id]
    return [choice for each in theirs for choice in kinds.choices(each.choices, name)]


def at_addresses(
    tx: Transaction, keyring: Keyring, kinds: Kinds, addresses: Mapping[str, str], user_id: str | None, tenant: str = ""
) -> list[Preference]:
    """What others have chosen that binds this user, or a guest, at these addresses. They are by channel.

    With a tenant, it is only what they chose for that tenant.
    """
    found = []
    for channel, address in addresses.items():
        key = keyring.within(tenant, keyring.address(channel, address))
        said = (
            said_in_tenants(tx, channel, {key: (address, tenant)}) if tenant else said_at(tx, channel, {key: address})
        )
        found += _on(channel, of_others(said[key], user_id, kinds))
    return found


def keep_for_address(
    tx: Transaction, keyring: Keyring, channel: str, address: str, choices: Sequence[Preference], tenant: str = ""
) -> None:
    """A yes among them takes back an earlier no there, and is nobody's consent."""
    kept = [replace(each, source=_ADDRESS_ALONE) for each in _on(channel, choices)]
    opt_outs.keep(tx, {keyring.within(tenant, keyring.address(channel, address)): kept}, tenant)


def keep(tx: Transaction, keyring: Keyring, user: User) -> None:
    """For a user who is being erased."""
    erasure.record(tx, keyring.user(user.id), _hashed(keyring, user))
    keep_for_erased(tx, keyring, user.id, refusals(user.preferences))
    for each in scoped_choices.of_user(tx, user.id):
        if not each.topic:
            keep_for_erased(tx, keyring, user.id, refusals(each.preferences), each.tenant)


def keep_for_erased(
    tx: Transaction, keyring: Keyring, user_id: str, off: Sequence[Preference], tenant: str = ""
) -> None:
    """The id keeps all that is off. Each address that it had keeps what is off on its channel."""
    key, off = keyring.user(user_id), [replace(each, source=None) for each in off]
    by_address = {address: _on(channel, off) for channel, address in erasure.addresses_of(tx, key)}
    opt_outs.keep(tx, {keyring.within(tenant, key): each for key, each in ({key: off} | by_address).items()}, tenant)


def restore(tx: Transaction, changed: Sequence[User], stored: Mapping[str, User]) -> dict[str, User]:
    """Those of the changed users who take on opt-outs, as they must now be saved. Their own stay at old addresses."""
    _leave_behind(tx, changed, stored)
    if not changed or not opt_outs.any_kept(tx):
        return {}
    keyring = Keyring.load(tx)
    keys = {user.id: _new_keys(keyring, user, stored.get(user.id)) for user in changed}
    kept = opt_outs.kept(tx, [key for each in keys.values() for key in each])
    restored, made = {}, []
    for user in changed:
        found = [each for key in keys[user.id] for each in kept.get(key, ()) if each.source != _ADDRESS_ALONE]
        if off := {(each.kind, each.channel) for each in found}:
            # Later than any yes that arrives with them, or that an old export holds.
            at = max([tx.now, *(each.set_at + 1 for each in user.preferences)])
            new = [Preference(kind, channel, False, at, SOURCE) for kind, channel in sorted(off)]
            restored[user.id] = replace(user, preferences=standing(user.preferences + new))
            made += [(user.id, each) for each in new]
    if made:
        users.record_choices(tx, made)
    return restored


def _leave_behind(tx: Transaction, changed: Sequence[User], stored: Mapping[str, User]) -> None:
    given_up = [
        (channel, address, user)
        for user in changed
        if user.preferences and user.id in stored
        for channel, address in set(stored[user.id].profile.every_address()) - set(user.profile.every_address())
    ]
    if given_up:
        keyring = Keyring.load(tx)
        for channel, address, user in given_up:
            keep_for_address(tx, keyring, channel, address, refusals(user.preferences))


def _on(channel: str, choices: Sequence[Preference]) -> list[Preference]:
    return [replace(each, channel=channel) for each in choices if each.channel in (channel, EVERY)]


def _hashed(keyring: Keyring, user: User) -> Hashed:
    return [(channel, keyring.address(channel, address)) for channel, address in user.profile.every_address()]


def _new_keys(keyring: Keyring, user: User, before: User | None) -> list[int]:
    keys = [key for _, key in _hashed(keyring, user)]
    if before is None:
        return [keyring.user(user.id), *keys]
    had = {key for _, key in _hashed(keyring, before)}
    return [key for key in keys if key not in had]
