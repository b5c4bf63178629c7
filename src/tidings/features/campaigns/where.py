"""A segment's `where`: checking it, and asking it about one user. No value ever reaches SQL."""

import operator
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any, NamedTuple

from jinja2 import TemplateRuntimeError

from tidings.config.settings import Defaults
from tidings.model.addresses import parse_locale, parse_timezone
from tidings.model.cells import Notation
from tidings.model.problems import Invalid, suggest
from tidings.model.time import Instant, to_instant
from tidings.model.users import User
from tidings.rendering.cells import Cell
from tidings.rules.local_time import instant_of

MAX_KEYS = 50
MAX_VALUES = 1000  # In one list.
ATTRIBUTE = "attributes."
FIELDS = ("locale", "timezone", "created_at")

Scalar = str | int | float | bool

_ORDERS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}
_OPERATORS = (*_ORDERS, "not", "exists")
_SPELLINGS: dict[str, Callable[[str, str], str]] = {"locale": parse_locale, "timezone": parse_timezone}
_DATE = re.compile(r"[12]\d{3}-\d\d-\d\d([Tt ]\d\d:\d\d.*)?")
_SORTS = {
    str: "text",
    int: "a number",
    float: "a number",
    bool: "true or false",
    list: "a list",
    dict: "an object",
}


class Verdict(NamedTuple):
    holds: bool
    near_miss: str | None = None  # Why it may not be what was meant. It quotes nothing that could name a person.


class _Span(NamedTuple):
    """A date stands for its whole day, so that `lte` takes that day in and `gt` leaves it out."""

    first: Instant
    last: Instant

    def order_of(self, moment: Instant) -> int:
        return (moment > self.last) - (moment < self.first)


class _Reading(NamedTuple):
    """A user's value, with whatever else it stands for."""

    value: Any
    spelled: Scalar | None = None  # By a cell of a file.
    moment: Instant | None = None
    is_cell: bool = False


class _Choices:
    """The values of which a user's must be one."""

    def __init__(self, values: list[Scalar], spans: list[_Span]) -> None:
        self.values, self._spans = values, spans
        self._typed = set(map(_typed, values))
        self.folded = {_folded(each) for each in values}

    def include(self, found: _Reading) -> bool:
        if isinstance(found.value, Scalar) and not self._typed.isdisjoint(map(_typed, (found.value, found.spelled))):
            return True
        # Text from a backend is matched as it is, even where it spells a date.
        moment = None if isinstance(found.value, str) and not found.is_cell else found.moment
        return moment is not None and any(span.order_of(moment) == 0 for span in self._spans)


class Condition:
    """One key of `where`."""

    def __init__(self, key: str, given: object, defaults: Defaults) -> None:
        self.key, self._field, self._defaults = key, f"where.{key[:100]}", defaults
        self.attribute = key.removeprefix(ATTRIBUTE) if key.startswith(ATTRIBUTE) else None
        if not self.attribute and key not in FIELDS:
            raise Invalid(_no_such_key(key), code="unknown_key")
        operators = self._operators(given) if isinstance(given, dict) else {}
        self._exists: bool | None = operators.get("exists")
        self._any_of = None if isinstance(given, dict) else self._choices(given)
        self._none_of = self._choices(operators["not"]) if "not" in operators else None
        self._bounds = [(_ORDERS[name], *self._bound(name, operators[name])) for name in _ORDERS if name in operators]
        # Most users share a few values, and reading a cell or a date is slow.
        self._judge_scalar = lru_cache(maxsize=1024, typed=True)(self._judge)

    def value_of(self, user: User) -> Any:
        if self.attribute:
            return user.profile.attributes.get(self.attribute)
        return user.created_at if self.key == "created_at" else getattr(user.profile, self.key)

    def verdict(self, user: User) -> Verdict:
        value, cells = self.value_of(user), user.profile.cells
        if isinstance(value, list | dict):
            return self._judge(value, None)
        return self._judge_scalar(value, cells.get(self.attribute) if cells and self.attribute else None)

    def _judge(self, value: Any, notation: Notation | None) -> Verdict:
        if self._exists is not None and self._exists != (value is not None):
            return Verdict(False)
        if value is None:
            return Verdict(not (self._any_of or self._bounds), self._left_to_default())
        found = self._read(value, notation)
        if self._none_of and self._none_of.include(found):
            return Verdict(False)
        if self._any_of:
            return Verdict(True) if self._any_of.include(found) else Verdict(False, self._nearly(found, self._any_of))
        for holds, bound, span in self._bounds:
            if (order := _order(found, bound, span)) is None:
                return Verdict(False, self._mismatch(found, "a date" if span else _SORTS[type(bound)]))
            if not holds(order, 0):
                return Verdict(False)
        return Verdict(True, self._nearly(found, self._none_of) if self._none_of else None)

    def _read(self, value: Any, notation: Notation | None) -> _Reading:
        if self.key == "created_at":
            return _Reading(value, moment=value)
        if not (self.attribute and isinstance(value, str)):
            return _Reading(value)
        if notation is None:
            span = self._span(value)
            return _Reading(value, moment=span.first if span else None)
        cell, spelled, moment = Cell(value, notation), None, None
        with suppress(TemplateRuntimeError):  # One that could be either of two numbers or dates is neither.
            spelled = cell.value
        with suppress(TemplateRuntimeError, OverflowError):
            moment = self._instant(cell.moment) if cell.moment else None
        return _Reading(value, spelled, moment, is_cell=True)

    def _nearly(self, found: _Reading, choices: _Choices) -> str | None:
        value = found.value
        if self.key == "locale":
            wider = [each for each in choices.values if value.startswith(f"{each}-")]
            return f"`locale` is matched as it is, so {wider[0]} is not {value}. List both." if wider else None
        if not self.attribute:
            return None
        sorts = {_SORTS[type(each)] for each in choices.values}
        if sorts.isdisjoint(_SORTS[type(each)] for each in (value, found.spelled) if each is not None):
            return self._mismatch(found, min(sorts))
        if _folded(value) in choices.folded:
            return f"`{self.key}` is matched as it is, and some spell it with other capitals or spaces. List each way."
        return None

    def _mismatch(self, found: _Reading, wanted: str) -> str:
        if found.is_cell:
            return f"`{self.key}` is compared with {wanted}, and some have a cell that does not clearly spell that."
        return f"`{self.key}` is compared with {wanted}, and some have {_SORTS[type(found.value)]} instead."

    def _left_to_default(self) -> str | None:
        choices = self._any_of or self._none_of
        if choices and self.key in _SPELLINGS and (default := getattr(self._defaults, self.key)) in choices.values:
            return f"Some have no `{self.key}`. Their messages use the default, {default}, but they do not match it."
        return None

    def _operators(self, given: dict[str, Any]) -> dict[str, Any]:
        if unknown := given.keys() - set(_OPERATORS):
            raise Invalid(f"`{self._field}`: there is no `{min(unknown)[:100]}`. Use {', '.join(_OPERATORS)}.")
        if not given:
            raise Invalid(f"`{self._field}` is empty. Give a value, a list, or any of {', '.join(_OPERATORS)}.")
        if not isinstance(given.get("exists", True), bool):
            raise Invalid(f"`{self._field}.exists` must be true or false.")
        return given

    def _choices(self, given: object) -> _Choices:
        listed = given if isinstance(given, list) else [given]
        if not 0 < len(listed) <= MAX_VALUES:
            raise Invalid(f"`{self._field}` must list 1 to {MAX_VALUES:,} values. For more, upload the users' ids.")
        values = list(map(self._value, listed))
        return _Choices(values, [span for each in values if (span := self._span(each))])

    def _bound(self, name: str, given: object) -> tuple[Scalar, _Span | None]:
        if self.key in _SPELLINGS or isinstance(given, bool | list):
            raise Invalid(f"`{self._field}.{name}`: only a number, a date or an attribute's text has an order.")
        value = self._value(given)
        return value, self._span(value)

    def _value(self, given: object) -> Scalar:
        if given is None:
            raise Invalid(f'`{self._field}` cannot be null. For users who have none, write {{"exists": false}}.')
        if not isinstance(given, Scalar):
            raise Invalid(f"`{self._field}` can be compared only with text, numbers, true and false.")
        if self.key == "created_at" and not self._span(given):
            raise Invalid(f"`{self._field}` takes a date or a time, like 2030-01-31 or 2030-01-31T09:00:00Z.")
        if self.key in _SPELLINGS and not isinstance(given, str):
            raise Invalid(f"`{self._field}` takes text.")
        return _SPELLINGS[self.key](str(given), self._field) if self.key in _SPELLINGS else given

    def _span(self, value: Scalar) -> _Span | None:
        if not (isinstance(value, str) and (match := _DATE.fullmatch(value))):
            return None
        try:
            moment = datetime.fromisoformat(value.upper())
        except ValueError:
            return None
        first = self._instant(moment)
        return _Span(first, first if match[1] else self._instant(moment + timedelta(days=1)) - 1)

    def _instant(self, moment: datetime) -> Instant:
        return to_instant(moment) if moment.tzinfo else instant_of(moment, self._defaults.timezone)


def parse_where(where: dict[str, Any], defaults: Defaults) -> list[Condition]:
    if len(where) > MAX_KEYS:
        raise Invalid(f"`where` has more than {MAX_KEYS} keys. Remove some.")
    return [Condition(key, given, defaults) for key, given in where.items()]


def _no_such_key(key: str) -> str:
    hint = suggest(key, FIELDS)
    fix = hint if hint.endswith("?") else f"If it is an attribute, write `{ATTRIBUTE}{key.rpartition('.')[2][:100]}`."
    return f"`where` has no key `{key[:100]}`. {fix} The keys are {', '.join(FIELDS)} and {ATTRIBUTE}NAME."


def _order(found: _Reading, bound: Scalar, span: _Span | None) -> int | None:
    """Below, at or above the bound, as -1, 0 or 1. None if the two cannot be compared."""
    if span:
        return None if found.moment is None else span.order_of(found.moment)
    value: Any = found.value if found.spelled is None else found.spelled
    return (value > bound) - (value < bound) if _SORTS[type(value)] == _SORTS[type(bound)] else None


def _typed(value: Scalar | None) -> tuple[bool, Scalar | None]:
    """Python takes true for 1."""
    return isinstance(value, bool), value


def _folded(value: Scalar) -> object:
    return value.strip().casefold() if isinstance(value, str) else _typed(value)
