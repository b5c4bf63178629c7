"""Users and suppressions from a file, for teams that move in from another system."""

from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple

from tidings.config import Settings
from tidings.model.campaigns import ImportReport
from tidings.model.parsing import convert
from tidings.model.problems import Invalid, suggest
from tidings.model.time import Instant, to_datetime
from tidings.model.users import EVERY, Choice, NewSuppression, UserChanges
from tidings.pipeline.campaigns.audiences import enrol, unpublished
from tidings.pipeline.campaigns.rows import ADDRESS_ALIASES, FIELDS, PEOPLE, Person, PersonParser, parse_phone_cell
from tidings.pipeline.campaigns.uploads import Upload, Written, reading
from tidings.pipeline.core import Core
from tidings.pipeline.recipients import consent, people
from tidings.pipeline.recipients.profiles import Roster, known_channels
from tidings.store import Transaction, suppressions
from tidings.tables import Vocabulary, fold

CHUNK = 250

_SUPPRESSIONS = Vocabulary(("address", "email", "phone"), ("channel", "reason", "scope"), ADDRESS_ALIASES)
_ANSWERS = dict.fromkeys(("yes", "y", "true", "1", "on"), True) | dict.fromkeys(("no", "n", "false", "0", "off"), False)
_DATES = ("subscribed_at", "unsubscribed_at")


class _Question(NamedTuple):
    """A column of yes and no, such as `subscribed_marketing_email`."""

    kind: str
    channel: str
    yes_means: bool


async def import_users(core: Core, upload: Upload) -> ImportReport:
    async with reading(upload, PEOPLE) as file:
        parser = PersonParser(core.settings, file.table.columns)
        setter = _Setter(core, parser.others)
        # An audience that is never published tells which users the file has named already.
        async with unpublished(core, None, []) as seen:
            return await file.load(core, parser.parse, partial(setter.write, seen.id), CHUNK)


async def import_suppressions(core: Core, upload: Upload, defaults: dict[str, str]) -> ImportReport:
    """`defaults` stand in for the cells `channel`, `reason` and `scope`."""
    async with reading(upload, _SUPPRESSIONS) as file:
        parse = partial(_parse_suppressions, core.settings, file.table.columns, defaults)
        return await file.load(core, parse, partial(_suppress, core), CHUNK)


class _Setter:
    def __init__(self, core: Core, columns: list[str]) -> None:
        self._core, self._columns = core, columns
        asking = [name for name in columns if name.startswith(("subscribed", "unsubscribed")) and name not in _DATES]
        self._questions = {name: _question(core.settings, name) for name in asking}

    def write(self, audience_id: int, tx: Transaction, rows: list[Person]) -> Written:
        return enrol(audience_id, partial(self._set, tx), tx, rows)

    def _set(self, tx: Transaction, roster: Roster, person: Person, now: Instant) -> None:
        cells = {name: cell for name, cell in zip(self._columns, person.cells or (), strict=True) if cell}
        choices = [_choice(name, question, cells) for name, question in self._questions.items() if name in cells]
        consent.check_choices(self._core.settings, choices, now)
        attributes = {name: cell for name, cell in cells.items() if name not in self._questions and name not in _DATES}
        fields = {name: value for name in FIELDS if (value := getattr(person.profile, name))}
        roster.change(person.id, UserChanges(attributes=attributes, **fields))
        if choices:
            consent.choose(tx, self._core, roster, [(person.id, choices)], "import")


def _question(settings: Settings, column: str) -> _Question:
    known = {
        "_".join(part for part in (word, kind, channel) if part != EVERY): _Question(kind, channel, yes_means)
        for word, yes_means in (("subscribed", True), ("unsubscribed", False))
        for channel in (*known_channels(settings), EVERY)
        for kind in (EVERY, *settings.kinds)
    }
    if question := {fold(name): each for name, each in known.items()}.get(fold(column)):
        return question
    raise Invalid(f"The column `{column[:100]}` names no kind or channel. {suggest(column, known)}", code="bad_file")


def _choice(column: str, question: _Question, cells: dict[str, str]) -> Choice:
    if (answer := _ANSWERS.get(cells[column].lower())) is None:
        raise Invalid(f"`{column}` must be yes or no, or empty.")
    enabled = answer == question.yes_means
    dated_by = "subscribed_at" if enabled else "unsubscribed_at"
    # A choice without a date is taken to be older than any that the user has made here.
    set_at = _parse_date(dated_by, cells[dated_by]) if dated_by in cells else to_datetime(0)
    return Choice(question.kind, question.channel, enabled, set_at=set_at)


def _parse_date(column: str, cell: str) -> datetime:
    try:
        moment = datetime.fromisoformat(cell)
    except ValueError:
        raise Invalid(f"`{column}` is not a date. Write it like 2030-01-31 or 2030-01-31T09:00:00Z.") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _parse_suppressions(
    settings: Settings, columns: list[str], defaults: dict[str, str], line: int, row: list[str]
) -> list[NewSuppression]:
    cells = {name: cell for name, cell in zip(columns, row, strict=True) if cell}
    given = defaults | {name: cells[name].lower() for name in _SUPPRESSIONS.others if name in cells}
    channel = given.get("channel") or ("email" if "@" in cells.get("address", "") else "sms")
    found = []
    for column, meant in (("address", channel), ("email", "email"), ("phone", "sms")):
        if address := cells.get(column):
            address = parse_phone_cell(address, settings.defaults.phone_region) if meant == "sms" else address
            found.append(convert(given | {"channel": meant, "address": address}, NewSuppression))
            people.parse_suppression(settings, found[-1])
    if not found:
        raise Invalid("The row has no address. Fill it in, or remove the row.")
    return found


def _suppress(core: Core, tx: Transaction, rows: list[list[NewSuppression]]) -> Written:
    """A row is a duplicate if it changes nothing."""
    made = [[people.suppression_for(tx, core, each) for each in row] for row in rows]
    stored = suppressions.by_key(tx, [each.key for row in made for each in row])
    scopes = {key: each.scope for key, each in stored.items()}
    added, imported = [], 0
    for row in made:
        news = [each for each in row if scopes.get(each.key) not in ("all", each.scope)]
        scopes.update({each.key: each.scope for each in news})
        added += news
        imported += bool(news)
    suppressions.add(tx, added)
    return Written(imported, len(rows) - imported)
