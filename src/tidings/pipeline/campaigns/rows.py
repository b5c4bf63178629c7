"""From a row of a file to the user whom it means."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache, partial

from msgspec import Struct

from tidings.config import Settings
from tidings.model import addresses
from tidings.model.campaigns import RowProblem
from tidings.model.ids import public_id
from tidings.model.problems import Invalid
from tidings.model.users import Profile
from tidings.store import Transaction, audiences
from tidings.store.audiences import Owner
from tidings.tables import Vocabulary

FIELDS = ("email", "phone", "name", "locale", "timezone")
ADDRESS_ALIASES = {"emailaddress": "email", "phonenumber": "phone"}
PEOPLE = Vocabulary(keys=("id", "email", "phone"), others=FIELDS, aliases=ADDRESS_ALIASES)
MAX_NAME = 255

_PLAIN_EMAIL = re.compile(r"[a-z0-9_+-]+(?:\.[a-z0-9_+-]+)*@(.+)").fullmatch
_ROUNDED = re.compile(r"\d[.,]\d+E\+\d+|\dE\+\d+", re.IGNORECASE)


class Person(Struct, gc=False):
    line: int
    id: str  # Empty where the file has no such column.
    profile: Profile
    cells: list[str] | None  # Those of the other columns.


class PersonParser:
    """Uses the API's own parsers, so that a file and a request mean the same by the same text."""

    def __init__(self, settings: Settings, columns: list[str]) -> None:
        parsers: dict[str, Callable[[str], str]] = {
            "email": _parse_email,
            "phone": partial(parse_phone_cell, region=settings.defaults.phone_region),
            "name": _parse_name,
            "locale": lru_cache(1000)(addresses.parse_locale),
            "timezone": lru_cache(1000)(addresses.parse_timezone),
        }
        self._id = columns.index("id") if "id" in columns else None
        self._fields = [(name, index, parsers[name]) for index, name in enumerate(columns) if name in parsers]
        self._others = [index for index, name in enumerate(columns) if name not in ("", "id", *FIELDS)]
        self.others = [columns[index] for index in self._others]

    def parse(self, line: int, cells: list[str]) -> Person:
        id, profile = "" if self._id is None else _parse_id(cells[self._id]), Profile()
        for name, index, parse in self._fields:
            if cell := cells[index]:
                setattr(profile, name, parse(cell))
        if not (id or profile.email or profile.phone):
            raise Invalid("The row has no address. Give it an `email` or a `phone`.")
        return Person(line, id, profile, [cells[index] for index in self._others] if self._others else None)


def parse_phone_cell(cell: str, region: str | None) -> str:
    _check_not_rounded(cell, "phone")
    return addresses.parse_phone(cell, region)


def identify(tx: Transaction, people: Sequence[Person]) -> tuple[Sequence[Person], list[RowProblem]]:
    """Give rows without an id that of the user who has their address, or else a new one."""
    if not people or people[0].id:
        return people, []
    directory, found, problems = _Directory(tx, people), [], []
    for person in people:
        ids = directory.find(person.profile)
        if len(ids) == 1:
            found.append(Person(person.line, ids[0], person.profile, person.cells))
        else:
            detail = f"{len(ids)} users have this address. Add an `id` column to say which is meant."
            problems.append(RowProblem(person.line, detail))
    return found, problems


class _Directory:
    def __init__(self, tx: Transaction, people: Sequence[Person]) -> None:
        tx.lock("addresses", [0])  # Or two imports could each make a user for one address.
        self._new_ids = iter(tx.reserve_ids(len(people)))
        self._owners: defaultdict[str | None, list[Owner]] = defaultdict(list)
        emails = {key for each in people if (key := _email_key(each.profile))}
        for owner in audiences.owners(tx, emails, {each.profile.phone for each in people if each.profile.phone}):
            self._add(owner)

    def find(self, profile: Profile) -> list[str]:
        email, phone = _email_key(profile), profile.phone
        owners = self._owners[email]
        if not owners:  # Someone with another email address only shares the phone.
            owners = [each for each in self._owners[phone] if not (email and each.email_key)]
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
