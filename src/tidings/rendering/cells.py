"""A cell of a file in a template: it prints as typed, and otherwise acts as the number, truth or date it spells."""

import operator
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from functools import cached_property
from typing import Any, Self

from jinja2 import TemplateRuntimeError

from tidings.model.cells import Notation, spelled_moments, spelled_value

_EXACT = (operator.add, operator.sub, operator.mul)


class Cell(str):
    """Beside plain text it is still text, so that `zip == "01234"` asks what it seems to."""

    notation: Notation

    def __new__(cls, text: str, notation: Notation) -> Self:
        cell = super().__new__(cls, text)
        cell.notation = notation
        return cell

    @cached_property
    def exact(self) -> bool | int | Decimal | None:
        try:
            return spelled_value(self, self.notation)
        except ValueError as error:
            raise TemplateRuntimeError(f"a cell is used as a number, but {error}") from None

    @property
    def value(self) -> bool | int | float | None:
        """As JSON would give it. None if it is text."""
        return float(exact) if isinstance(exact := self.exact, Decimal) else exact

    @property
    def moment(self) -> datetime | None:
        moments = spelled_moments(self, self.notation)
        if len(moments) > 1:
            raise TemplateRuntimeError(
                "a cell is used as a date, but day and month cannot be told apart in its column; write 2030-01-31"
            )
        return moments[0] if moments else None

    def __bool__(self) -> bool:
        with suppress(TemplateRuntimeError):  # Neither reading of `1,234` is zero.
            return self.exact is None or bool(self.exact)
        return True

    def __eq__(self, other: object) -> bool:
        if isinstance(other, str) and str.__eq__(self, other):
            return True
        return isinstance(other, Cell | int | float) and self.value is not None and self.value == spelled(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = str.__hash__

    def __lt__(self, other: object) -> bool:
        return self._compare(operator.lt, other)

    def __le__(self, other: object) -> bool:
        return self._compare(operator.le, other)

    def __gt__(self, other: object) -> bool:
        return self._compare(operator.gt, other)

    def __ge__(self, other: object) -> bool:
        return self._compare(operator.ge, other)

    def __neg__(self) -> float:
        return -self._number()

    def __pos__(self) -> float:
        return self._number()

    def __float__(self) -> float:
        return float(self._number())

    def __int__(self) -> int:
        return int(self._number())

    def __index__(self) -> int:
        return operator.index(self._number())  # type: ignore[arg-type]

    def _number(self) -> float:
        if self.value is None:
            raise TemplateRuntimeError("a cell that is no number is used as one")
        return self.value

    def _compare(self, holds: Callable[[Any, Any], bool], other: object) -> bool:
        """Nobody who asks which is greater wants 9 after 10, or February before January, so here text is read too."""
        if not isinstance(other, str):
            return holds(self._number(), other)
        cell = other if isinstance(other, Cell) else Cell(other, Notation())
        if self.value is not None and cell.value is not None:
            return holds(self.value, cell.value)
        if (ours := self.moment) and (theirs := cell.moment):
            if not (ours.tzinfo and theirs.tzinfo):
                ours, theirs = ours.replace(tzinfo=None), theirs.replace(tzinfo=None)
            return holds(ours, theirs)
        return holds(str(self), str(other))


def with_cells(values: Mapping[str, Any], notations: Mapping[str, Notation] | None) -> Mapping[str, Any]:
    """JSON has no cells, so they are stored as text, with the notation of each kept beside them under its name."""
    if not notations:
        return values
    return {**values, **{name: Cell(values[name], each) for name, each in notations.items() if name in values}}


def spelled(value: Any) -> Any:
    """The number or truth that a cell spells. Anything else stays as it is."""
    return value.value if type(value) is Cell and value.value is not None else value


def calculate(apply: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    """In decimals, as a spreadsheet seems to, so that 1.10 times 3 is 3.3."""
    if apply in _EXACT and (isinstance(left, float) or isinstance(right, float)):
        return float(apply(Decimal(repr(left + 0)), Decimal(repr(right + 0))))
    return apply(left, right)


def operands(left: Any, sign: str, right: Any) -> tuple[Any, Any]:
    """What the two sides of a calculation stand for, where one or both are cells."""
    if sign == "+" and isinstance(left, str) and isinstance(right, str):
        if not all(type(spelled(Cell(each, _notation_of(each)))) in (int, float) for each in (left, right)):
            return left, right
        if type(left) is not type(right):
            raise TemplateRuntimeError("`+` has a cell and text that spells a number; join with `~`, or give a number")
    return _as_number(left), _as_number(right)


def _notation_of(text: str) -> Notation:
    return text.notation if isinstance(text, Cell) else Notation(".")


def _as_number(value: Any) -> Any:
    return +value if type(value) is Cell else value
