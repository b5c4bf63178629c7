"""Recording what users want: their preferences, and the addresses that must not be written to."""

from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from tidings.config import Settings
from tidings.model.problems import Invalid
from tidings.model.statuses import Priority
from tidings.model.time import MINUTE, Instant, to_instant, to_text
from tidings.model.users import (
    EVERY,
    Choice,
    Preference,
    Suppression,
    SuppressionReason,
    SuppressionScope,
    User,
)
from tidings.pipeline.core import Core
from tidings.pipeline.keyring import seal
from tidings.pipeline.recipients.profiles import Roster, check_channel, get_user
from tidings.pipeline.recording.events import Event, publish
from tidings.pipeline.writing.authoring import check_kind
from tidings.rules.consent import in_force, standing
from tidings.store import Transaction, suppressions, users

CLOCK_SKEW = 5 * MINUTE


class Link(Struct, array_like=True, gc=False):
    """What an unsubscribe link stands for. It has an address only where there is no user."""

    kind: str
    channel: str
    user_id: str | None
    address: str | None = None


def link_url(public_url: str, secret: bytes, link: Link) -> str:
    return f"{public_url}/u/{seal(secret, b'unsubscribe', link)}"


def read_link(core: Core, token: str) -> Link | None:
    return core.keyring.unseal(b"unsubscribe", token, Link)


def check_choices(settings: Settings, choices: Sequence[Choice], now: Instant) -> None:
    for index, choice in enumerate(choices):
        where = f"preferences[{index}]"
        if choice.channel != EVERY:
            check_channel(settings, choice.channel, f"{where}.channel")
        if choice.kind != EVERY:
            check_kind(settings, choice.kind, f"{where}.kind")
            if not choice.enabled and not settings.kinds[choice.kind].optional:
                detail = f'`{where}`: {choice.kind} cannot be turned off, because its consent is "none".'
                raise Invalid(detail, code="not_optional")
        if choice.set_at and not 0 <= to_instant(choice.set_at) <= now + CLOCK_SKEW:
            raise Invalid(f"`{where}.set_at` must lie between 1970 and now. Give the time the choice was made.")


def choose(
    tx: Transaction, core: Core, roster: Roster, choices: Iterable[tuple[str, Sequence[Choice]]], source: str
) -> None:
    """Set checked preferences of users in the roster, which the caller then saves."""
    made: list[tuple[str, Preference]] = []
    happened: list[Event] = []
    for user_id, given in choices:
        user = roster.users[user_id]
        # What is chosen now outranks all that was chosen before, even within the same millisecond.
        now = max([tx.now, *(each.set_at + 1 for each in user.preferences)])
        new = [_preference(choice, source, now, tx.now) for choice in given]
        roster.users[user_id] = after = replace(user, preferences=standing(user.preferences + new))
        made += [(user_id, each) for each in new]
        current = in_force(after.preferences)
        changes = [each for each in new if each in current and each not in user.preferences]
        happened += [_changed(user_id, each, "bulk" if source == "import" else "transactional") for each in changes]
    publish(tx, core, happened)
    if made:
        users.record_choices(tx, made)


def set_preferences(tx: Transaction, core: Core, user_id: str, choices: Sequence[Choice], source: str) -> User:
    check_choices(core.settings, choices, tx.now)
    roster = Roster(tx, [user_id])
    get_user(tx, user_id)
    choose(tx, core, roster, [(user_id, choices)], source)
    roster.save()
    return roster.users[user_id]


def unsubscribe(tx: Transaction, core: Core, link: Link, source: str) -> None:
    """Turn the link's kind off on its channel; or, with no user, stop all optional messages to its address."""
    if link.user_id is None:
        suppressions.add(tx, [suppression(tx, core, link.channel, link.address or "", "unsubscribed", "optional")])
        return
    roster = Roster(tx, [link.user_id])
    if link.user_id in roster.users:
        kind = link.kind if core.settings.kind(link.kind).optional else EVERY
        choose(tx, core, roster, [(link.user_id, [Choice(kind, link.channel, enabled=False)])], source)
        roster.save()


def suppression(
    tx: Transaction,
    core: Core,
    channel: str,
    address: str,
    reason: SuppressionReason,
    scope: SuppressionScope,
) -> Suppression:
    return Suppression(core.keyring.address(channel, address), channel, address, reason, scope, tx.now)


def forget_recipients(tx: Transaction, core: Core, gone: Sequence[tuple[str, str]]) -> None:
    """Stop writing to these channels' addresses. A dead token is dropped alone."""
    if tokens := [address for channel, address in gone if channel == "push"]:
        users.drop_tokens(tx, tokens)
    if others := [suppression(tx, core, *each, "bounced", "all") for each in gone if each[0] != "push"]:
        suppressions.add(tx, others)


def _preference(choice: Choice, source: str, undated: Instant, latest: Instant) -> Preference:
    set_at = min(to_instant(choice.set_at), latest) if choice.set_at else undated
    return Preference(choice.kind, choice.channel, choice.enabled, set_at, choice.source or source)


def _changed(user_id: str, preference: Preference, priority: Priority) -> Event:
    data = {
        "user": user_id,
        "kind": preference.kind,
        "channel": preference.channel,
        "enabled": preference.enabled,
        "source": preference.source,
        "set_at": to_text(preference.set_at),
    }
    return Event("preference.changed", data, user_id, priority)
