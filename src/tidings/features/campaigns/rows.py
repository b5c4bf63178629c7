"""From a row of a file to the user whom it means."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache, partial

from msgspec import Struct
from msgspec.structs import replace

from tidings.config import Settings
from tidings.features.campaigns.consent_columns import WATCHED, ConsentColumns
from tidings.features.campaigns.uploads import too_many_cells
from tidings.model import addresses
from tidings.model.campaigns import RowProblem
from tidings.model.ids import public_id
from tidings.model.problems import Invalid
from tidings.model.time import Instant
from tidings.model.users import Choice, Profile
from tidings.store import Transaction
from tidings.store.queries import audiences
from tidings.store.queries.audiences import Owner
from tidings.tables import Column, Flaws, Vocabulary

FIELDS = ("email", "phone", "name", "locale", "timezone")
ADDRESS_ALIASES = {"emailaddress": "email", "phonenumber": "phone"}
PEOPLE = Vocabulary(keys=("id", "email", "phone"), others=FIELDS, aliases=ADDRESS_ALIASES, watched=WATCHED)
MAX_NAME = 255

_PLAIN_EMAIL = re.compile(r"[a-z0-9_+-]+(?:\.[a-z0-9_+-]+)*@(.+)").fullmatch
_TOTALS = ("Total", "TOTAL", "Totals", "Grand Total", "Grand total", "Sum", "Summe", "Gesamt", "Totale")
_ROUNDED = re.compile(r"\d[.,]\d+E\+\d+|\dE\+\d+", re.IGNORECASE)


class Person(Struct, gc=False):
    line: int
    id: str  # Empty where the file has no such column, or the cell cannot be read.
    profile: Profile
    cells: list[str] | None  # Those of the other columns.
    choices: Sequence[Choice] = ()
    bad_cells: Sequence[RowProblem] = ()
    fault: str | None = None  # Why the row is invalid.
    lost_address: str | None = None  # Why it has no address, though it gives one.
    lost_email: bool = False

    @property
    def refusals(self) -> list[Choice]:
        return [each for each in self.choices if not each.enabled]


class PersonParser:
    """Uses the API's own parsers, so that a file and a request mean the same by the same text.

    With `needs_every_cell`, an unreadable variable makes its row invalid, since a default would take its place.
    """

    def __init__(self, settings: Settings, columns: list[Column], now: Instant, *, needs_every_cell: bool) -> None:
        parsers: dict[str | None, Callable[[str], str]] = {
            "email": _parse_email,
            "phone": partial(parse_phone_cell, region=settings.defaults.phone_region),
            "name": _parse_name,
            "locale": lru_cache(1000)(addresses.parse_locale),
            "timezone": lru_cache(1000)(addresses.parse_timezone),
        }
        self._columns, self._consent = columns, ConsentColumns(settings, columns, now)
        self._id = next((each.index for each in columns if each.meaning == "id"), None)
        self._fields = [(each.name, each.index, parsers[each.meaning]) for each in columns if each.meaning in parsers]
        self._all_fields = tuple(name for name, _, _ in self._fields)
        self.others = [each for each in columns if each.is_open and each.name]
        self._others = [each.index for each in self.others]
        self._needed = {self._id, *self._consent.answers, *(self._others if needs_every_cell else ())}

    def parse(self, line: int, cells: list[str], flaws: Flaws | None = None) -> Person:
        if flaws and len(cells) > len(self._columns):
            return self._overflowing(line, cells)
        others = [cells[index] for index in self._others] if self._others else None
        person = Person(line, "", profile := Profile(uploaded=self._all_fields), others)
        if self._id is not None:
            try:
                person.id = _parse_id(cells[self._id])
            except Invalid as problem:
                person.fault = problem.detail
        for name, index, parse in self._fields:
            try:
                if cell := cells[index]:
                    setattr(profile, name, parse(cell))
                    continue
            except Invalid as problem:
                self._leave_out(person, index, problem.detail)
            profile.uploaded = tuple(each for each in profile.uploaded if each != name)
        if self._consent.are_present:
            person.choices, bad_cells, fault = self._consent.read(line, cells)
            person.bad_cells, person.fault = [*person.bad_cells, *bad_cells], person.fault or fault
        if flaws:
            self._note(person, flaws)
        if profile.email or profile.phone:
            person.lost_address = None
        elif self._fields and person.id in _TOTALS and not profile.uploaded:
            person.fault = "The row looks like a total. If it is a user, give it an `email`, a `phone` or a `name`."
        elif not (person.id or person.fault):
            person.fault = person.lost_address or "The row has no address. Give it an `email` or a `phone`."
        return person

    def _note(self, person: Person, flaws: Flaws) -> None:
        for index, cause in flaws.unreadable.items():
            if index in self._needed:
                person.fault = cause
            else:
                self._leave_out(person, index, cause)
        if flaws.is_hidden:
            person.fault = "The row is hidden, as by a filter. Show it if it is meant."

    def _leave_out(self, person: Person, index: int, cause: str) -> None:
        column = self._columns[index]
        person.bad_cells = [*person.bad_cells, RowProblem(person.line, cause, column.heading)]
        person.lost_email |= column.meaning == "email"
        if column.meaning in ("email", "phone"):
            person.lost_address = person.lost_address or cause

    def _overflowing(self, line: int, cells: list[str]) -> Person:
        """A separator has split some cell, so each is either in its place or pushed right. A no in either counts."""
        width = len(self._columns)
        left, right = self.parse(line, cells[:width]), self.parse(line, cells[-width:])
        profile = Profile(
            email=left.profile.email or right.profile.email, phone=left.profile.phone or right.profile.phone
        )
        id = left.id if self._id == 0 else ""
        readings = (self._consent.read(line, each) for each in (cells[:width], cells[-width:]))
        refusals = [each for said in readings if not said.bad_cells for each in said.choices if not each.enabled]
        return Person(line, id, profile, None, refusals, fault=too_many_cells(cells, width))


def parse_phone_cell(cell: str, region: str | None) -> str:
    _check_not_rounded(cell, "phone")
    return addresses.parse_phone(cell, region)


def identify(tx: Transaction, rows: Sequence[Person]) -> tuple[list[Person], list[Person]]:
    """The valid rows and the others. One without an id gets that of the user who has its address, or a new one."""
    people, invalid = [each for each in rows if not each.fault], [each for each in rows if each.fault]
    if not people or people[0].id:
        return people, invalid
    directory, found = _Directory(tx, people), []
    for person in people:
        if len(ids := directory.find(person)) == 1:
            found.append(replace(person, id=ids[0]))
        else:
            fault = f"{len(ids)} users have this address. Add an `id` column to say which is meant."
            invalid.append(replace(person, fault=fault))
    return found, invalid


class _Directory:
    def __init__(self, tx: Transaction, people: Sequence[Person]) -> None:
        tx.lock("addresses", [0])  # Or two imports could each make a user for one address.
        self._new_ids = iter(tx.reserve_ids(len(people)))
        emails = {key for each in people if (key := _email_key(each.profile))}
        phones = {each.profile.phone for each in people if each.profile.phone}
        self._owners = audiences.owners_by_address(tx, emails, phones)

    def find(self, person: Person) -> list[str]:
        email, phone = _email_key(person.profile), person.profile.phone
        owners = self._owners[email]
        if not owners:  # Someone with another email address only shares the phone.
            owners = [each for each in self._owners[phone] if not ((email or person.lost_email) and each.email_key)]
        if not owners:
            owners = [Owner(public_id("usr", next(self._new_ids)), None, None)]
        if len(owners) == 1:  # As it will be once the row has filled it in, for the rows that follow.
            self._add(Owner(owners[0].id, owners[0].email_key or email, owners[0].phone or phone))
        return [each.id for each in owners]

    def _add(self, owner: Owner) -> None:
        for address in filter(None, (owner.email_key, owner.phone)):
            self._owners[address] = [*(each for each in self._owners[address] if each.id != owner.id), owner]


def _email_key(profile: Profile) -> str | None:
    return profile.email and addresses.address_key("email", profile.email)


def _parse_id(cell: str) -> str:
    if not cell:
        raise Invalid("`id` is empty. Fill it in, or remove the column so that addresses find the users.")
    if "+" in cell:
        _check_not_rounded(cell, "id")
    return addresses.parse_user_id(cell, "id")


def _parse_email(cell: str) -> str:
    """Most of the parser's time goes on the domain, and a list has few of those."""
    match = len(cell) <= 64 and _PLAIN_EMAIL(cell)  # Within every limit of length.
    return cell if match and _is_plain_domain(match[1]) else addresses.parse_email(cell)


@lru_cache(10_000)
def _is_plain_domain(domain: str) -> bool:
    return addresses.parse_email(f"a@{domain}") == f"a@{domain}"


def _parse_name(cell: str) -> str:
    if len(cell) > MAX_NAME:
        raise Invalid(f"`name` is over {MAX_NAME} characters. Shorten it.")
    return cell


def _check_not_rounded(cell: str, column: str) -> None:
    if _ROUNDED.fullmatch(cell):
        detail = f"`{column}` is in scientific notation: a spreadsheet took it for a number and dropped digits."
        raise Invalid(f"{detail} Format the column as text, and enter it again.")
