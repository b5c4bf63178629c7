"""Recording what users want: their preferences, and the addresses that must not be written to."""

from collections.abc import Iterable, Sequence
from zlib import crc32

from msgspec import Struct
from msgspec.structs import astuple, replace

from tidings.config import Settings
from tidings.model.problems import Invalid, suggest
from tidings.model.statuses import Priority
from tidings.model.time import MINUTE, SECOND, Instant, to_instant, to_text
from tidings.model.users import EVERY, Choice, Preference, Suppression, SuppressionReason, SuppressionScope, User
from tidings.recipients import opt_outs
from tidings.recipients.profiles import Roster, check_channel, get_user
from tidings.rules.consent import in_force, objection, standing
from tidings.runtime.events import Event, publish
from tidings.runtime.keyring import seal
from tidings.runtime.kinds import Kinds, check_kind
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import suppressions, users

CLOCK_SKEW = 5 * MINUTE
DOUBLE_CLICK = 10 * SECOND
WHOLE_HISTORY = 2**31 - 1


class Link(Struct, array_like=True, omit_defaults=True, gc=False):
    """What an unsubscribe link stands for. It has an address where the send gave one in `to`."""

    kind: str
    channel: str
    user_id: str | None
    address: str | None = None
    checksum: int | None = None  # Of the user's own email address, if that is where the link was sent.


def checksum_of(email: str) -> int:
    """Enough to tell that the address has changed since. Always two bytes, so that links keep one length."""
    return crc32(email.lower().encode()) & 0xFFFF | 0x8000


def link_url(public_url: str, secret: bytes, link: Link) -> str:
    return f"{public_url}/u/{seal(secret, b'unsubscribe', link)}"


def read_link(runtime: Runtime, token: str) -> Link | None:
    return runtime.keyring.unseal(b"unsubscribe", token, Link)


def check_choices(settings: Settings, choices: Sequence[Choice], now: Instant) -> None:
    for index, choice in enumerate(choices):
        where = f"preferences[{index}]"
        if choice.channel != EVERY:
            check_channel(settings, choice.channel, f"{where}.channel")
        if choice.kind != EVERY:
            check_kind(settings, choice.kind, f"{where}.kind")
            if not choice.enabled and not settings.kind(choice.kind).optional:
                detail = f'`{where}`: {choice.kind} cannot be turned off, because its consent is "none".'
                raise Invalid(detail, code="not_optional")
        if choice.digest is not None:
            _check_digest(settings, choice, where)
        if choice.set_at and not 0 <= to_instant(choice.set_at) <= now + CLOCK_SKEW:
            raise Invalid(f"`{where}.set_at` must lie between 1970 and now. Give the time the choice was made.")


def _check_digest(settings: Settings, choice: Choice, where: str) -> None:
    if not (offered := settings.kind(choice.kind).digest_choices):
        raise Invalid(f"`{where}.digest`: name a kind that has `digest_choices` in the configuration.")
    if choice.digest not in offered:
        raise Invalid(f"`{where}.digest` cannot be {choice.digest!r}. {suggest(choice.digest or '', offered)}")


def choose(
    tx: Transaction, runtime: Runtime, roster: Roster, choices: Iterable[tuple[str, Sequence[Choice]]], source: str
) -> None:
    """Set checked preferences of users in the roster, which the caller then saves."""
    made: list[tuple[str, Preference]] = []
    happened: list[Event] = []
    for user_id, given in choices:
        user = roster.users[user_id]
        # What is chosen now outranks all that was chosen before, even within the same millisecond.
        now = max([tx.now, *(each.set_at + 1 for each in user.preferences)])
        new = [_preference(runtime.settings, choice, source, now, tx.now) for choice in given]
        new = [_keeping_digest(each, user.preferences) for each in new]
        roster.users[user_id] = after = replace(user, preferences=standing(user.preferences + new))
        made += [(user_id, each) for each in new]
        current = in_force(after.preferences)
        changes = [each for each in new if each in current and each not in user.preferences]
        happened += [_changed(user_id, each, "bulk" if source == "import" else "transactional") for each in changes]
    publish(tx, runtime, happened)
    if made:
        users.record_choices(tx, made)


def set_preferences(tx: Transaction, runtime: Runtime, user_id: str, choices: Sequence[Choice], source: str) -> User:
    check_choices(runtime.settings, choices, tx.now)
    roster = Roster(tx, [user_id])
    get_user(tx, user_id)
    choose(tx, runtime, roster, [(user_id, choices)], source)
    roster.save()
    return roster.users[user_id]


def link_kinds(settings: Settings, kinds: Kinds, link: Link) -> list[str]:
    """What it turns off. That is everything optional if its own kind is gone or cannot be turned off."""
    return [name for name in kinds.heirs(link.kind) if settings.kinds[name].optional] or [EVERY]


def unsubscribe(tx: Transaction, runtime: Runtime, link: Link, source: str) -> None:
    """Turn the link's kind off on its channel; or, with no user, stop all optional messages to its address."""
    if link.user_id is None:
        stop = suppression(tx, runtime, link.channel, link.address or "", "unsubscribed", "optional")
        suppressions.add(tx, [replace(stop, source=source)])
    else:
        names = link_kinds(runtime.settings, Kinds(tx, runtime.settings), link)
        choose_by_link(tx, runtime, link, [Choice(name, link.channel, enabled=False) for name in names], source)


def resubscribe(tx: Transaction, runtime: Runtime, link: Link, source: str) -> None:
    """Undo `unsubscribe` from this same `source`, except where anything else says no as well."""
    if link.user_id is None:
        suppressions.take_back(tx, runtime.keyring.address(link.channel, link.address or ""), source)
        return
    roster, kinds = Roster(tx, [link.user_id]), Kinds(tx, runtime.settings)
    if (user := roster.users.get(link.user_id)) is None:
        return
    elsewhere = standing(each for each in users.preference_history(tx, user.id, WHOLE_HISTORY) if each.source != source)
    now, otherwise = kinds.choices(user.preferences), kinds.choices(elsewhere)
    names = link_kinds(runtime.settings, kinds, link)
    undone = [
        Choice(name, link.channel, enabled=True)
        for name, kind in runtime.settings.kinds.items()
        if (name in names or EVERY in names)
        and objection(now, name, kind, link.channel)
        and not objection(otherwise, name, kind, link.channel)
    ]
    choose(tx, runtime, roster, [(user.id, undone)], source)
    roster.save()


def choose_by_link(tx: Transaction, runtime: Runtime, link: Link, choices: Sequence[Choice], source: str) -> None:
    """For a link that names a user. The choices also hold for its address, and a no after that user's erasure."""
    assert link.user_id is not None
    roster = Roster(tx, [link.user_id])
    made = [_preference(runtime.settings, each, source, tx.now, tx.now) for each in choices]
    if user := roster.users.get(link.user_id):
        if not _has_just_chosen(user, made, tx.now):
            choose(tx, runtime, roster, [(user.id, choices)], source)
            roster.save()
    else:
        made = [each for each in made if not each.enabled]
        opt_outs.keep_for_erased(tx, runtime.keyring, link.user_id, made)
    if link.address and link.address != (user and user.profile.address_for(link.channel)):
        opt_outs.keep_for_address(tx, runtime.keyring, link.channel, link.address, made)


def suppression(
    tx: Transaction,
    runtime: Runtime,
    channel: str,
    address: str,
    reason: SuppressionReason,
    scope: SuppressionScope,
) -> Suppression:
    return Suppression(runtime.keyring.address(channel, address), channel, address, reason, scope, tx.now)


def forget_recipients(tx: Transaction, runtime: Runtime, gone: Sequence[tuple[str, str]]) -> None:
    """Stop writing to these channels' addresses. A dead token is dropped alone."""
    if tokens := [address for channel, address in gone if channel == "push"]:
        users.drop_tokens(tx, tokens)
    if others := [suppression(tx, runtime, *each, "bounced", "all") for each in gone if each[0] != "push"]:
        suppressions.add(tx, others)


def _has_just_chosen(user: User, choices: Sequence[Preference], now: Instant) -> bool:
    """Whether these are the user's latest choices, from the same source and a moment ago."""
    at = max((each.set_at for each in user.preferences), default=0)
    latest, again = (
        [each for each in user.preferences if each.set_at == at],
        [replace(_keeping_digest(c, user.preferences), set_at=at) for c in choices],
    )
    return now - at < DOUBLE_CLICK and set(map(astuple, latest)) == set(map(astuple, again))


def _preference(settings: Settings, choice: Choice, source: str, undated: Instant, latest: Instant) -> Preference:
    set_at = min(to_instant(choice.set_at), latest) if choice.set_at else undated
    kind = settings.kind_name(choice.kind)
    return Preference(kind, choice.channel, choice.enabled, set_at, choice.source or source, choice.digest)


def _keeping_digest(new: Preference, standing: Sequence[Preference]) -> Preference:
    """Turning a kind off and on again does not forget how often it was wanted."""
    same = (each.digest for each in standing if (each.kind, each.channel) == (new.kind, new.channel))
    return new if new.digest else replace(new, digest=next(same, None))


def _changed(user_id: str, preference: Preference, priority: Priority) -> Event:
    data = {
        "user": user_id,
        "kind": preference.kind,
        "channel": preference.channel,
        "enabled": preference.enabled,
        "source": preference.source,
        "set_at": to_text(preference.set_at),
    }
    digest = {"digest": preference.digest} if preference.digest else {}
    return Event("preference.changed", data | digest, user_id, priority)
