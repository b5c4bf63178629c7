"""Suppressions from a file. Each row is a no, so it is kept as long as any of its addresses can be read."""

import re
import unicodedata
from functools import partial
from typing import get_args

from msgspec import Struct

from tidings.config import Settings
from tidings.features.campaigns.consent_columns import is_filled_in
from tidings.features.campaigns.rows import ADDRESS_ALIASES, parse_phone_cell
from tidings.features.campaigns.uploads import Upload, Written, reading, too_many_cells
from tidings.model.campaigns import ImportReport, RowProblem
from tidings.model.problems import Invalid, suggest
from tidings.model.users import NewSuppression, SuppressionReason, SuppressionScope
from tidings.recipients import people
from tidings.recipients.profiles import check_channel, known_channels
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import suppressions
from tidings.tables import BadFile, Column, Flaws, Vocabulary

CHUNK = 250

_ADDRESSES = ("address", "email", "phone")
_VOCABULARY = Vocabulary(_ADDRESSES, ("channel", "reason", "scope"), ADDRESS_ALIASES)
_SCOPES: dict[str, SuppressionScope] = {each: each for each in get_args(SuppressionScope)}

# How other systems word a reason, in a cell or a heading. SendGrid gives the mail server's reply, which may say spam.
_REASONS: dict[SuppressionReason, re.Pattern[str]] = {
    "bounced": re.compile(r"bounce|^cleaned$|^clean_time$|^(4[25]\d|55\d)\b|^[45]\.\d\.\d+$"),
    "complained": re.compile(r"complain|spam|abuse"),
    "unsubscribed": re.compile(r"unsub|opt(ed)?[ _-]?out|^bl[ao]cklisted$"),
    "manual": re.compile(r"^manual$"),
}


class Defaults(Struct):
    """For what a row does not say."""

    channel: str | None
    reason: SuppressionReason
    scope: SuppressionScope | None


class _Row(Struct):
    line: int
    found: list[NewSuppression]
    bad_cells: list[RowProblem]
    is_hidden: bool


async def import_suppressions(runtime: Runtime, upload: Upload, defaults: Defaults) -> ImportReport:
    if defaults.channel:
        check_channel(runtime.settings, defaults.channel, "channel")
    async with reading(upload, _VOCABULARY) as file:
        parser = _Parser(runtime.settings, file.table.columns, defaults)
        return await file.load(runtime, parser.parse, partial(_suppress, runtime), CHUNK)


class _Parser:
    def __init__(self, settings: Settings, columns: list[Column], defaults: Defaults) -> None:
        self._settings, self._columns, self._defaults = settings, columns, defaults
        for column in filter(lambda each: each.is_open, columns):
            column.meaning = _meaning(column)
        self._named = {each.meaning: each for each in columns}
        self._flags = [each for each in columns if each.meaning in _REASONS]

    def parse(self, line: int, cells: list[str], flaws: Flaws | None) -> _Row:
        row, width = self._read(line, cells), len(self._columns)
        if len(cells) > width:  # The separator that split a cell may stand before the address or after it.
            row = row if row.found else self._read(line, cells[-width:])
            row.bad_cells.insert(0, RowProblem(line, too_many_cells(cells, width), self._columns[-1].heading))
        if flaws:
            unreadable = [(self._columns[index], cause) for index, cause in flaws.unreadable.items()]
            row.bad_cells += [
                RowProblem(line, why, each.heading) for each, why in unreadable if each.meaning != "ignore"
            ]
            row.is_hidden = flaws.is_hidden
        return row

    def _read(self, line: int, cells: list[str]) -> _Row:
        row, given = _Row(line, [], [], False), {name: cells[each.index] for name, each in self._named.items()}

        def leave_out(name: str, detail: str) -> None:
            row.bad_cells.append(RowProblem(line, detail, self._named[name].heading))

        channel, scope = (given.get(name, "").lower() for name in ("channel", "scope"))
        if channel and channel not in (channels := known_channels(self._settings)):
            leave_out("channel", f"`channel` names no channel. {suggest(channel, channels)}")
            channel = ""
        if scope and scope not in _SCOPES:
            leave_out("scope", "`scope` must be all or optional.")
        reason = _reason_in(given.get("reason", "")) or _reason_in(given.get("status", "")) or self._flagged(cells)
        if given.get("reason") and not reason:
            known = ", ".join(_REASONS)
            leave_out("reason", f"`reason` is none of {known}, so it is taken as {self._defaults.reason}.")
        for name in filter(given.get, _ADDRESSES):
            new = NewSuppression(
                "", given[name], reason or self._defaults.reason, _SCOPES.get(scope, self._defaults.scope)
            )
            try:
                row.found.append(self._addressed(new, name, channel or self._defaults.channel))
            except Invalid as problem:
                leave_out(name, problem.detail)
        return row

    def _flagged(self, cells: list[str]) -> SuppressionReason | None:
        """By a column such as `UNSUB_TIME` or `Portal Bounce` that is filled in. A bounce reaches furthest."""
        filled = {each.meaning for each in self._flags if is_filled_in(cells[each.index])}
        return next((reason for reason in _REASONS if reason in filled), None)

    def _addressed(self, new: NewSuppression, column: str, channel: str | None) -> NewSuppression:
        by_form = "email" if "@" in new.address else "sms"
        new.channel = {"email": "email", "phone": "sms"}.get(column) or channel or by_form
        if new.channel == "sms":
            if column == "address" and not channel and re.search(r"[^\W\d]{2}", new.address):
                raise Invalid(
                    "`address` is no email address or phone number. If it is a postal one, ignore its column."
                )
            new.address = parse_phone_cell(new.address, self._settings.defaults.phone_region)
        people.parse_suppression(self._settings, new)
        return new


def _meaning(column: Column) -> str:
    if column.meaning is None:
        return "status" if column.name == "status" else _reason_in(column.name) or "ignore"
    choices = (*_VOCABULARY.keys, *_VOCABULARY.others, *_REASONS, "status", "attribute", "ignore")
    if column.meaning not in choices:
        hint = suggest(column.meaning, choices)
        raise BadFile(f"`columns`: `{column.label}` cannot mean {column.meaning[:100]!r} here. {hint}")
    return "ignore" if column.meaning == "attribute" else column.meaning


def _reason_in(text: str) -> SuppressionReason | None:
    text = unicodedata.normalize("NFKC", text).lower()
    return next((reason for reason, words in _REASONS.items() if words.search(text)), None) if text else None


def _suppress(runtime: Runtime, tx: Transaction, rows: list[_Row]) -> Written:
    """A row is a duplicate if it changes nothing."""
    made = [[people.suppression_for(tx, runtime, each) for each in row.found] for row in rows]
    stored = suppressions.by_key(tx, [each.key for own in made for each in own])
    scopes = {key: each.scope for key, each in stored.items()}
    added, written = [], Written()
    for row, own in zip(rows, made, strict=True):
        if not own:
            causes = " ".join(each.detail for each in row.bad_cells)
            written.invalid.append(RowProblem(row.line, causes or "The row has no address. Fill it in, or remove it."))
            continue
        news = [each for each in own if scopes.get(each.key) not in ("all", each.scope)]
        scopes.update({each.key: each.scope for each in news})
        added += news
        written.imported += bool(news)
        written.duplicates += not news
        written.bad_cells += row.bad_cells
        if row.is_hidden:
            written.warnings.append(RowProblem(row.line, "The row is hidden. It was imported all the same."))
    suppressions.add(tx, added)
    return written
