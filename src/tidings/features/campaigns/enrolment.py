"""Writes the rows of a file of people, for an audience or an import. Whatever becomes of a row, its no is kept."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from operator import attrgetter

from msgspec.structs import replace

from tidings.features.campaigns.consent_columns import UNDATED
from tidings.features.campaigns.rows import Person, identify
from tidings.features.campaigns.uploads import Written
from tidings.model.campaigns import Member, RowProblem
from tidings.model.problems import Invalid, Unavailable
from tidings.model.time import MINUTE, Instant, to_instant
from tidings.model.users import EVERY, Choice, Preference, User
from tidings.recipients import consent, opt_outs
from tidings.recipients.profiles import Roster
from tidings.runtime.kinds import Kinds
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import audiences

PATIENCE = 5 * MINUTE  # An import that has written nothing for this long has died.

_OUTRANKED = (
    "The row's no has no date, and the user has said yes here, which counts as later. "
    "If the no is the later one, give its date in `unsubscribed_at`."
)


class Enrolment(ABC):
    """Adds each row's user to an audience. Of rows for one user, the first counts."""

    def __init__(self, runtime: Runtime, audience_id: int) -> None:
        self._runtime, self._id = runtime, audience_id

    @abstractmethod
    def apply(self, roster: Roster, person: Person, now: Instant, written: Written) -> None:
        """Give the user the row's values, or raise Invalid."""

    def check(self, tx: Transaction, added: list[tuple[Person, User]], written: Written) -> None:  # noqa: B027
        """Look at the new members once they are saved."""

    def is_barred_by(self, no: Choice, person: Person) -> bool:
        """Whether the row is invalid if this no of its cannot take effect."""
        return False

    def write(self, tx: Transaction, rows: list[Person]) -> Written:
        keep_alive(tx, self._id)
        people, left_out = identify(tx, rows)
        named = [*people, *(each for each in left_out if each.id and each.refusals)]
        roster, written, now = Roster(tx, [person.id for person in named]), Written(), tx.now
        seen = {member.user_id for member in audiences.among(tx, self._id, list(roster.users))}
        added, repeats, kinds = list[Person](), list[Person](), Kinds(tx, self._runtime.settings)
        for person in people:
            if person.id in seen:
                repeats.append(person)
                continue
            try:
                if person.bad_cells or person.choices:
                    self._look_closer(person, roster.users.get(person.id), kinds, written)
                self.apply(roster, person, now, written)
            except Invalid as problem:
                left_out.append(replace(person, fault=problem.detail))
                continue
            seen.add(person.id)
            added.append(person)
            written.bad_cells += person.bad_cells
        self._choose(tx, roster, kinds, [each for each in added if each.choices])
        self._choose(tx, roster, kinds, [replace(each, choices=each.refusals) for each in repeats + left_out])
        roster.save()
        audiences.add_members(tx, self._id, [Member(each.id, each.line, each.cells) for each in added])
        self.check(tx, [(each, roster.users[each.id]) for each in added], written)
        written.imported, written.duplicates = len(added), len(repeats)
        written.invalid = [RowProblem(each.line, each.fault or "") for each in left_out]
        return written

    def _look_closer(self, person: Person, user: User | None, kinds: Kinds, written: Written) -> None:
        if user is None and person.lost_address:
            raise Invalid(person.lost_address)
        if user and (outranked := _outranked(kinds.choices(user.preferences), person.refusals)):
            if any(self.is_barred_by(no, person) for no in outranked):
                raise Invalid(_OUTRANKED)
            written.warnings.append(RowProblem(person.line, _OUTRANKED))

    def _choose(self, tx: Transaction, roster: Roster, kinds: Kinds, people: list[Person]) -> None:
        """A no holds for the user whom the row names, and for any address in the row that is not that user's."""
        said: list[tuple[str, Sequence[Choice]]] = []
        for person in filter(attrgetter("choices"), people):
            own = []
            if person.id:
                user = roster.users.setdefault(person.id, User.new(person.id, tx.now))
                taken_back = _taken_back(kinds.choices(user.preferences), person.choices)
                said.append((person.id, [*person.choices, *taken_back]))
                own = user.profile.every_address()
            off = [Preference(no.kind, no.channel, False, to_instant(no.set_at or UNDATED)) for no in person.refusals]
            for channel, address in set(person.profile.every_address()).difference(own):
                opt_outs.keep_for_address(tx, self._runtime.keyring, channel, address, off)
        if said:
            consent.choose(tx, self._runtime, roster, said, "import")


def keep_alive(tx: Transaction, audience_id: int) -> None:
    if not audiences.keep(tx, audience_id, tx.now + PATIENCE):
        raise Unavailable("The import stood still for too long, and was given up. Send it again.")


def _outranked(stored: Sequence[Preference], refusals: list[Choice]) -> list[Choice]:
    """The undated refusals that a yes with a date outranks."""
    standing = [
        yes
        for yes in stored
        if yes.enabled and yes.set_at and not any(no.set_at > yes.set_at and _takes_back(no, yes) for no in stored)
    ]
    return [no for no in refusals if no.set_at == UNDATED and any(_overlap(no, yes) for yes in standing)]


def _taken_back(stored: Sequence[Preference], given: Sequence[Choice]) -> list[Choice]:
    """Between undated choices the more specific wins, so an earlier file's yes must be taken back by name."""
    repeated = {(each.kind, each.channel) for each in given if each.enabled}
    return [
        Choice(yes.kind, yes.channel, False, set_at=UNDATED)
        for yes in stored
        if yes.enabled and not yes.set_at and (yes.kind, yes.channel) not in repeated
        if any(_takes_back(no, yes) for no in given)
    ]


def _takes_back(no: Choice | Preference, yes: Preference) -> bool:
    return not no.enabled and no.kind in (yes.kind, EVERY) and _on(no, yes.channel)


def _overlap(no: Choice, yes: Preference) -> bool:
    return (yes.kind == EVERY or no.kind in (yes.kind, EVERY)) and (yes.channel == EVERY or _on(no, yes.channel))


def _on(choice: Choice | Preference, channel: str) -> bool:
    return choice.channel in (channel, EVERY)
