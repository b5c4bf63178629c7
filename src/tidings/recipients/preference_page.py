"""What the page behind an unsubscribe link shows, and what its buttons do.

All that it shows is read from the store as it is now, and none of it from the request that led there.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Literal

from msgspec import Struct

from tidings.config import Kind
from tidings.model.users import EVERY, Choice, Preference, Suppression, User
from tidings.recipients import consent, opt_outs
from tidings.recipients.consent import Link
from tidings.recipients.switches import Switch, flipped, switches
from tidings.rules.consent import InTenant, chosen_digest, said_no, widest
from tidings.runtime.kinds import Kinds
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import erasure, suppressions, tenants, topics, users
from tidings.store.queries.opt_outs import kept
from tidings.store.queries.topics import Subscription

SOURCE = "preference page"

# A suppression as its recipient meets it. Only `stopped` is their own doing, and for the page to undo.
Block = Literal["stopped", "blocked_optional", "blocked_all"]


class GuestPage(Struct):
    address: str | None  # To be shown.
    block: Block | None
    still_off: list[str]  # The link's kinds that were also turned off by name, which subscribing again leaves off.


class NoUserPage(Struct):
    address: str | None
    was_erased: bool  # Or else the store has never held this user, as after a restore.
    stopped: bool


class Frequencies(Struct):
    offered: list[str]
    chosen: str | None  # None if the kind's own is not among those offered.


class UserPage(Struct):
    address: str | None
    locale: str | None
    kinds: list[str]  # Those that the link turns off. None of them means all that is optional.
    subscribed: bool
    everything_off: bool
    blocks: dict[str, Block]  # By channel.
    table: dict[str, list[Switch]]
    essential: list[str]
    frequencies: dict[str, Frequencies]  # By kind.
    following: bool | None  # The link's topic. None if it has none.


Page = GuestPage | NoUserPage | UserPage


def look(tx: Transaction, runtime: Runtime, link: Link) -> Page:
    if link.user_id is None:
        return _guest_page(tx, runtime, link)
    if user := _user(tx, link):
        return _user_page(tx, runtime, link, user)
    key = runtime.keyring.user(link.user_id)
    keys = {key, runtime.keyring.within(link.tenant, key)}
    stopped = any(each.kind == each.channel == EVERY for found in kept(tx, keys).values() for each in found)
    return NoUserPage(_shown_address(link, None), erasure.is_recorded(tx, key), stopped)


def resubscribe(tx: Transaction, runtime: Runtime, link: Link, channel: str) -> None:
    """Lift the stop that a link without a user put on the address. A user can lift one on any of theirs."""
    found = _suppression(tx, runtime, link, _user(tx, link), channel)
    if found and _block(found, link) == "stopped":
        suppressions.remove(tx, found.key)


def save(tx: Transaction, runtime: Runtime, link: Link, was_on: Collection[str], now_on: Collection[str]) -> None:
    _choose(tx, runtime, link, flipped(runtime.settings, Kinds(tx, runtime.settings), was_on, now_on))


def save_frequencies(tx: Transaction, runtime: Runtime, link: Link, wanted: Mapping[str, str]) -> None:
    """By kind. It is kept with each switch that is on now, so that it turns nothing on."""
    if not (wanted and link.user_id and (user := users.to_change(tx, [link.user_id]).get(link.user_id))):
        return
    choices = [
        Choice(name, each.channel, enabled=True, digest=wanted[name])
        for name, row in switches(tx, runtime, user, _to(link), link.tenant).items()
        if wanted.get(name) in runtime.settings.kinds[name].digest_choices
        for each in row
        if each.on
    ]
    _choose(tx, runtime, link, choices)


def stop_following(tx: Transaction, link: Link) -> None:
    if link.topic and link.user_id:
        topics.unsubscribe(tx, link.tenant, link.topic, [link.user_id])


def turn_everything_off(tx: Transaction, runtime: Runtime, link: Link) -> None:
    _choose(tx, runtime, link, [Choice(EVERY, EVERY, enabled=False)])


def _choose(tx: Transaction, runtime: Runtime, link: Link, choices: Sequence[Choice]) -> None:
    if link.user_id is not None:
        consent.choose_by_link(tx, runtime, link, choices, SOURCE)


def _guest_page(tx: Transaction, runtime: Runtime, link: Link) -> GuestPage:
    found = _suppression(tx, runtime, link, None, link.channel)
    others = [
        each
        for tenant in {"", link.tenant}
        for each in opt_outs.at_addresses(tx, runtime.keyring, Kinds(tx, runtime.settings), _to(link), None, tenant)
    ]
    still_off = [name for name in _kinds(tx, runtime, link) if said_no([], name, link.channel, others)]
    return GuestPage(_shown_address(link, None), _block(found, link) if found else None, still_off)


def _user_page(tx: Transaction, runtime: Runtime, link: Link, user: User) -> UserPage:
    settings, names = runtime.settings, _kinds(tx, runtime, link)
    table, tenant = (
        switches(tx, runtime, user, _to(link), link.tenant),
        tenants.by_id(tx, [link.tenant]).get(link.tenant),
    )
    linked = [each for name in names or table for each in table[name] if each.channel == link.channel]
    # The link's own switch is always offered, so that unsubscribing can be undone.
    offered = {
        name: [each for each in row if _offers(settings.kinds[name], each) or (names and each in linked)]
        for name, row in table.items()
    }
    kinds = Kinds(tx, settings)
    own = kinds.choices(user.preferences)
    within = (
        InTenant(kinds.choices(consent.choices_of(tx, user, link.tenant)), (), tenant.preferences)
        if tenant
        else InTenant()
    )
    found = {channel: _suppression(tx, runtime, link, user, channel) for channel in settings.channels}
    return UserPage(
        address=_shown_address(link, user),
        locale=user.profile.locale,
        kinds=names,
        subscribed=any(each.on for each in linked),
        everything_off=not any(each.on for row in table.values() for each in row),
        blocks={channel: _block(each, link) for channel, each in found.items() if each},
        table={name: row for name, row in offered.items() if row},
        essential=[name for name in settings.kinds if name not in table],
        frequencies={
            name: Frequencies(list(kind.digest_choices), _frequency(within.over(own, (), kind, EVERY)[0], name, kind))
            for name, kind in settings.kinds.items()
            if kind.digest_choices
        },
        following=bool(topics.existing(tx, [Subscription(link.tenant, link.topic, user.id)])) if link.topic else None,
    )


def _frequency(preferences: Sequence[Preference], name: str, kind: Kind) -> str | None:
    assert kind.digest
    usual = (None, None) if kind.cap and kind.cap.over == "digest" else (kind.digest.window, kind.digest.at)
    same = (choice for choice, each in kind.digest_choices.items() if (each.window, each.at) == usual)
    return chosen_digest(preferences, name, kind) or next(same, None)


def _offers(kind: Kind, switch: Switch) -> bool:
    return kind.channels is None or switch.channel in kind.channels


def _user(tx: Transaction, link: Link) -> User | None:
    return None if link.user_id is None else users.by_id(tx, [link.user_id]).get(link.user_id)


def _kinds(tx: Transaction, runtime: Runtime, link: Link) -> list[str]:
    return [name for name in consent.link_kinds(runtime.settings, Kinds(tx, runtime.settings), link) if name != EVERY]


def _to(link: Link) -> dict[str, str]:
    return {link.channel: link.address} if link.address else {}


def _shown_address(link: Link, user: User | None) -> str | None:
    """Where the link was sent. Whoever now reads a user's former mailbox must not learn their new address from it."""
    if link.channel not in opt_outs.PERSONAL:
        return None  # A device's token or a room's URL would tell the reader nothing, and may be a secret.
    if link.address or not (own := user and user.profile.address_for(link.channel)):
        return link.address
    if link.channel == "sms":
        return f"•••{own[-4:]}"  # A text has no room for a checksum in its link.
    return own if consent.checksum_of(own) == link.checksum else None


def _suppression(tx: Transaction, runtime: Runtime, link: Link, user: User | None, channel: str) -> Suppression | None:
    if not (address := _to(link).get(channel) or (user and user.profile.address_for(channel))):
        return None
    key = runtime.keyring.address(channel, address)
    keys = [runtime.keyring.within(link.tenant, key), key]
    return widest(map(suppressions.by_key(tx, keys).get, keys))


def _block(found: Suppression, link: Link) -> Block:
    if found.scope == "all":
        return "blocked_all"
    return "stopped" if found.reason == "unsubscribed" and found.tenant == link.tenant else "blocked_optional"
