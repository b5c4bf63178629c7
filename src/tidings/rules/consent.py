"""Whether a user wants a kind of message on a channel."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from tidings.config import Kind
from tidings.model.statuses import Reason
from tidings.model.users import EVERY, Preference, Suppression

_OPT_OUT = Kind()
_AHEAD = 2**52  # Added to the time of a choice, it puts that after every choice that has its true time.
BY_DEFAULT = -1  # The time of a tenant's default, which any choice comes after.


class InTenant(NamedTuple):
    """What holds within one tenant, beside the global choices."""

    own: Sequence[Preference] = ()
    others: Sequence[Preference] = ()
    defaults: Sequence[Preference] = ()

    def over(
        self, own: Sequence[Preference], others: Sequence[Preference], kind: Kind, channel: str
    ) -> tuple[list[Preference], list[Preference]]:
        """The user's and the others' choices, dated so that the latest is the one that decides on this channel.

        That is a choice for the tenant, then a global one, then a default. But no yes outlasts "everything off".
        """
        offs = [each for each in (*own, *others) if each.kind == EVERY and each.channel in (channel, EVERY)]
        stopped_at = max((each.set_at for each in offs if not each.enabled), default=-1)

        def first(choices: Sequence[Preference]) -> list[Preference]:
            kept = (each for each in choices if not each.enabled or each.set_at > stopped_at)
            return [replace(each, set_at=each.set_at + _AHEAD) for each in kept]

        defaults = () if kind.consent == "opt_in" else self.defaults
        return [*defaults, *own, *first(self.own)], [*others, *first(self.others)]


def objection(
    preferences: Sequence[Preference], name: str, kind: Kind, channel: str, others: Sequence[Preference] = ()
) -> Reason | None:
    """Why the message may not go, or None if it may.

    `others` are what other people chose for the same address. The last word of all must not be no, but their yes
    neither gives the user's consent nor undoes the user's no.
    """
    reason = _objection(preferences, name, kind, channel)
    if reason is None and others and _objection([*preferences, *others], name, kind, channel) == "opted_out":
        return "opted_out"
    return reason


def _objection(preferences: Sequence[Preference], name: str, kind: Kind, channel: str) -> Reason | None:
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


def chosen_digest(preferences: Sequence[Preference], name: str, kind: Kind, channel: str = EVERY) -> str | None:
    """The latest choice of a frequency that the kind still offers. With no channel, on any."""
    choices = [
        each
        for each in preferences
        if each.digest in kind.digest_choices
        and each.kind == name
        and (EVERY in (channel, each.channel) or each.channel == channel)
    ]
    return max(choices, key=_rank).digest if choices else None


def said_no(preferences: Sequence[Preference], name: str, channel: str, others: Sequence[Preference]) -> bool:
    """Whether the last word on this kind was no. Unlike `objection`, it does not ask for a yes."""
    return objection(preferences, name, _OPT_OUT, channel, others) is not None


def is_muted(mutes: Sequence[Preference], channel: str = EVERY) -> bool:
    """By a user's choices for one topic."""
    return said_no(mutes, EVERY, channel, ())


def refusals(preferences: Iterable[Preference]) -> list[Preference]:
    """The choices that turn something off, and have not been wholly taken back."""
    choices = in_force(preferences)
    return [each for each in choices if not each.enabled and not any(_undoes(other, each) for other in choices)]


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


def widest(found: Iterable[Suppression | None]) -> Suppression | None:
    """Of an address's suppressions: its global one, and one for a tenant."""
    return max(filter(None, found), key=lambda each: each.scope == "all", default=None)


def _undoes(later: Preference, off: Preference) -> bool:
    covers = later.kind in (off.kind, EVERY) and later.channel in (off.channel, EVERY)
    return later.enabled and covers and later.set_at > off.set_at


def _rank(preference: Preference) -> tuple[int, int, bool]:
    """The latest wins; in a tie the more specific, and then off."""
    specific = (preference.kind != EVERY) + (preference.channel != EVERY)
    return preference.set_at, specific, not preference.enabled
