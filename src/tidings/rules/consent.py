"""Whether a user wants a kind of message on a channel."""

from collections.abc import Iterable

from tidings.config import Kind
from tidings.model.statuses import Reason
from tidings.model.users import EVERY, Preference, Suppression


def objection(preferences: list[Preference], name: str, kind: Kind, channel: str) -> Reason | None:
    """Why the message may not go, or None if it may."""
    if not kind.optional:
        return None
    matching = preferences and [
        each for each in preferences if each.kind in (name, EVERY) and each.channel in (channel, EVERY)
    ]
    if kind.consent == "opt_in":
        # "Everything on" is not a yes to this kind, and does not revive a yes that was taken back.
        matching = [each for each in matching if each.kind == name or not each.enabled]
    if not matching:
        return "no_consent" if kind.consent == "opt_in" else None
    return None if max(matching, key=_rank).enabled else "opted_out"


def standing(preferences: Iterable[Preference]) -> list[Preference]:
    """The choices that can still decide anything, oldest first. An old import cannot undo a newer choice."""
    # A wildcard's "off" outlives its next "on", since it has taken back every opt-in before it.
    latest = {
        (each.kind, each.channel, each.kind == EVERY and each.enabled): each for each in sorted(preferences, key=_rank)
    }
    return sorted(latest.values(), key=_rank)


def in_force(preferences: Iterable[Preference]) -> list[Preference]:
    """One choice for each kind and channel."""
    return list({(each.kind, each.channel): each for each in standing(preferences)}.values())


def suppresses(suppression: Suppression | None, kind: Kind) -> bool:
    return suppression is not None and (suppression.scope == "all" or kind.optional)


def _rank(preference: Preference) -> tuple[int, int, bool]:
    """The latest wins; in a tie the more specific, and then off."""
    specific = (preference.kind != EVERY) + (preference.channel != EVERY)
    return preference.set_at, specific, not preference.enabled
