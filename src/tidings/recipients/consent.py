"""Recording what users want: their preferences, and the addresses that must not be written to."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from zlib import crc32

from msgspec import Struct
from msgspec.structs import astuple, replace

from tidings.config import Settings
from tidings.model.addresses import parse_user_id
from tidings.model.problems import Invalid, suggest
from tidings.model.statuses import Priority
from tidings.model.tenants import owner_of, tenant_id
from tidings.model.time import MINUTE, SECOND, Instant, to_instant, to_text
from tidings.model.users import (
    EVERY,
    Choice,
    ChoiceScope,
    Preference,
    Suppression,
    SuppressionReason,
    SuppressionScope,
    User,
)
from tidings.recipients import opt_outs
from tidings.recipients.profiles import Roster, check_channel, get_user
from tidings.recipients.tenants import among
from tidings.rules.consent import in_force, objection, standing
from tidings.runtime.events import Event, publish
from tidings.runtime.keyring import seal
from tidings.runtime.kinds import Kinds, check_kind
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import scoped_choices, suppressions, tenants, users

CLOCK_SKEW = 5 * MINUTE
DOUBLE_CLICK = 10 * SECOND
WHOLE_HISTORY = 2**31 - 1
SCOPED_HISTORY = 100  # Choices, for each of a user's tenants and muted topics.


Gone = tuple[str, str, str | None]  # A channel, an address, and the provider that says so.


class Link(Struct, array_like=True, omit_defaults=True, gc=False):
    """What an unsubscribe link stands for. It has an address where the send gave one in `to`."""

    kind: str
    channel: str
    user_id: str | None
    address: str | None = None
    checksum: int | None = None  # Of the user's own email address, if that is where the link was sent.
    notification_id: int | None = None  # Not in a text, where each character costs.
    tenant: str = ""
    topic: str | None = None  # That its user got the message by following.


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
        if choice.topic is not None:
            parse_user_id(choice.topic, f"{where}.topic")
        if choice.digest is not None:
            _check_digest(settings, choice, where)
        if choice.set_at and not 0 <= to_instant(choice.set_at) <= now + CLOCK_SKEW:
            raise Invalid(f"`{where}.set_at` must lie between 1970 and now. Give the time the choice was made.")


def check_tenants(tx: Transaction, choices: Sequence[Choice]) -> None:
    known = tenants.by_id(tx, [tenant_id(each.tenant) for each in choices])
    for index, choice in enumerate(choices):
        among(known, choice.tenant, f"preferences[{index}].tenant")


def _check_digest(settings: Settings, choice: Choice, where: str) -> None:
    if not (offered := settings.kind(choice.kind).digest_choices):
        raise Invalid(f"`{where}.digest`: name a kind that has `digest_choices` in the configuration.")
    if choice.digest not in offered:
        raise Invalid(f"`{where}.digest` cannot be {choice.digest!r}. {suggest(choice.digest or '', offered)}")


def choose(
    tx: Transaction, runtime: Runtime, roster: Roster, choices: Iterable[tuple[str, Sequence[Choice]]], source: str
) -> None:
    """Set checked preferences of users in the roster, which the caller then saves."""
    by_scope = defaultdict[ChoiceScope, list[Choice]](list)
    for user_id, given in choices:
        for choice in given:
            by_scope[ChoiceScope(user_id, tenant_id(choice.tenant), choice.topic or "")].append(choice)
    apart = [scope for scope in by_scope if scope.tenant or scope.topic]
    scoped = scoped_choices.whole(tx, apart) if apart else {}
    made: list[tuple[str, Preference]] = []
    happened: list[Event] = []
    for scope, given in by_scope.items():
        user, row = roster.users[scope.user_id], scoped.get(scope)
        before = row.preferences if row else user.preferences
        # What is chosen now outranks all that was chosen before, even within the same millisecond.
        rivals = [*before, *(user.preferences if row else _outranked_by(tx, user.id, given, source))]
        now = max([tx.now, *(each.set_at + 1 for each in rivals)])
        new = [_keeping_digest(_preference(runtime.settings, each, source, now, tx.now), before) for each in given]
        after = standing(before + new)
        if row:
            row.preferences, row.history = after, (row.history + new)[-SCOPED_HISTORY:]
        else:
            roster.users[user.id] = replace(user, preferences=after)
            made += [(user.id, each) for each in new]
        current = in_force(after)
        changes = [each for each in new if each in current and each not in before]
        happened += [_changed(scope, each, "bulk" if source == "import" else "transactional") for each in changes]
    publish(tx, runtime, happened)
    if made:
        users.record_choices(tx, made)
    if scoped:
        scoped_choices.save(tx, list(scoped.values()))


def _outranked_by(tx: Transaction, user_id: str, given: Sequence[Choice], source: str) -> list[Preference]:
    """A person's "everything off" also comes after their choices for each tenant. An import brings its own dates."""
    if source == "import" or not any(each.kind == EVERY and not each.enabled for each in given):
        return []
    return [choice for each in scoped_choices.of_user(tx, user_id) if not each.topic for choice in each.preferences]


def set_preferences(tx: Transaction, runtime: Runtime, user_id: str, choices: Sequence[Choice], source: str) -> User:
    check_choices(runtime.settings, choices, tx.now)
    check_tenants(tx, choices)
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
        stop = suppression(tx, runtime, link.channel, link.address or "", "unsubscribed", "optional", link.tenant)
        suppressions.add(tx, [replace(stop, source=source)])
    else:
        names = link_kinds(runtime.settings, Kinds(tx, runtime.settings), link)
        choose_by_link(tx, runtime, link, [Choice(name, link.channel, enabled=False) for name in names], source)


def resubscribe(tx: Transaction, runtime: Runtime, link: Link, source: str) -> None:
    """Undo `unsubscribe` from this same `source`, except where anything else says no as well."""
    if link.user_id is None:
        key = runtime.keyring.within(link.tenant, runtime.keyring.address(link.channel, link.address or ""))
        suppressions.take_back(tx, key, source)
        return
    roster, kinds = Roster(tx, [link.user_id]), Kinds(tx, runtime.settings)
    if (user := roster.users.get(link.user_id)) is None:
        return
    if link.tenant:
        [scoped] = scoped_choices.whole(tx, [ChoiceScope(user.id, link.tenant)]).values()
        current, history = scoped.preferences, [*scoped.preferences, *scoped.history]
    else:
        current, history = user.preferences, users.preference_history(tx, user.id, WHOLE_HISTORY)
    now, otherwise = kinds.choices(current), kinds.choices(standing(each for each in history if each.source != source))
    names = link_kinds(runtime.settings, kinds, link)
    undone = [
        Choice(name, link.channel, enabled=True, tenant=link.tenant or None)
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
        if not _has_just_chosen(choices_of(tx, user, link.tenant), made, tx.now):
            choose(
                tx,
                runtime,
                roster,
                [(user.id, [replace(each, tenant=link.tenant or None) for each in choices])],
                source,
            )
            roster.save()
    else:
        made = [each for each in made if not each.enabled]
        opt_outs.keep_for_erased(tx, runtime.keyring, link.user_id, made, link.tenant)
    if link.address and link.address != (user and user.profile.address_for(link.channel)):
        opt_outs.keep_for_address(tx, runtime.keyring, link.channel, link.address, made, link.tenant)


def choices_of(tx: Transaction, user: User, tenant: str) -> list[Preference]:
    """Those that they made for this tenant alone, or with none their global ones."""
    scope = ChoiceScope(user.id, tenant)
    return scoped_choices.standing(tx, [scope]).get(scope, []) if tenant else user.preferences


def suppression(
    tx: Transaction,
    runtime: Runtime,
    channel: str,
    address: str,
    reason: SuppressionReason,
    scope: SuppressionScope,
    tenant: str = "",
) -> Suppression:
    key = runtime.keyring.within(tenant, runtime.keyring.address(channel, address))
    return Suppression(key, channel, address, reason, scope, tx.now, tenant=tenant)


def forget_recipients(tx: Transaction, runtime: Runtime, gone: Sequence[Gone]) -> None:
    """Stop writing to these addresses. A dead token is dropped alone. A tenant's provider speaks for that tenant."""
    tokens, others = [], []
    for channel, address, provider in gone:
        if (tenant := owner_of(provider)) or channel != "push":
            others.append(suppression(tx, runtime, channel, address, "bounced", "all", tenant))
        else:
            tokens.append(address)
    if tokens:
        users.drop_tokens(tx, tokens)
    if others:
        suppressions.add(tx, others)


def _has_just_chosen(own: Sequence[Preference], choices: Sequence[Preference], now: Instant) -> bool:
    """Whether these are the user's latest choices, from the same source and a moment ago."""
    at = max((each.set_at for each in own), default=0)
    latest, again = (
        [each for each in own if each.set_at == at],
        [replace(_keeping_digest(c, own), set_at=at) for c in choices],
    )
    return now - at < DOUBLE_CLICK and set(map(astuple, latest)) == set(map(astuple, again))


def _preference(settings: Settings, choice: Choice, source: str, undated: Instant, latest: Instant) -> Preference:
    set_at = min(to_instant(choice.set_at), latest) if choice.set_at else undated
    kind = settings.kind_name(choice.kind)
    return Preference(kind, choice.channel, bool(choice.enabled), set_at, choice.source or source, choice.digest)


def _keeping_digest(new: Preference, standing: Sequence[Preference]) -> Preference:
    """Turning a kind off and on again does not forget how often it was wanted."""
    same = (each.digest for each in standing if (each.kind, each.channel) == (new.kind, new.channel))
    return new if new.digest else replace(new, digest=next(same, None))


def _changed(scope: ChoiceScope, preference: Preference, priority: Priority) -> Event:
    data = {
        "user": scope.user_id,
        "kind": preference.kind,
        "channel": preference.channel,
        "enabled": preference.enabled,
        "source": preference.source,
        "set_at": to_text(preference.set_at),
    }
    extras = {"digest": preference.digest, "tenant": scope.tenant, "topic": scope.topic}
    return Event(
        "preference.changed", data | {name: each for name, each in extras.items() if each}, scope.user_id, priority
    )
