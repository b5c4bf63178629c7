"""The number, truth or date that a cell of a file spells.

`1,234` and `01/02/2030` mean different things in different countries. Other cells of the same column usually tell
which is meant, so a column is surveyed once, and its `Notation` goes wherever its cells go.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from typing import Literal

from msgspec import Struct

MAX_LENGTH = 50  # A longer cell is text.

# As spreadsheets save them in English, German, French, Spanish, Italian, Portuguese, Dutch, Polish and Russian.
TRUTHS = {
    **dict.fromkeys(("true", "wahr", "vrai", "verdadero", "vero", "verdadeiro", "waar", "prawda", "истина"), True),
    **dict.fromkeys(("false", "falsch", "faux", "falso", "onwaar", "fałsz", "ложь"), False),
}
_HALF_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)}  # As Chinese and Japanese keyboards type numbers.
_YES_NO = {"yes": True, "no": False}

_MONEY = r"(?:(?:[A-Z]{1,2}\$|[$€£¥₹₽₩₺₪]|zł|Kč|kr\.?|CHF)\s?)?"
_AMOUNT = re.compile(rf"([-+−]?){_MONEY}(-?)([\d.,][\d.,'’\s]*?)([eE][-+]\d\d?)?\s?(%?){_MONEY}")
_DIGITS = {  # By decimal mark. India groups by twos.
    mark: re.compile(
        rf"(?:\d+|[1-9]\d{{0,2}}(?:[{group}'’\s]\d{{3}})+|[1-9]\d?(?:[{group}]\d\d)+[{group}]\d{{3}})(?:[{mark}]\d+)?"
        rf"|[{mark}]\d+"
    )
    for mark, group in (".,", ",.")
}
_TIME = r"(?:,?[ T]\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?:\s?[AP]M)?(?: ?(?:Z|UTC|[-+]\d\d:?\d\d))?)?"
_YEAR = r"(?:\d{4}|\d\d)"
_YEAR_LAST = re.compile(rf"(\d\d?)([-/.]) ?(\d\d?)\2 ?{_YEAR}{_TIME}", re.IGNORECASE)
_ONE_READING = re.compile(
    rf"(?:\d{{4}}[-/.] ?\d\d?[-/.] ?\d\d?"
    rf"|(?:[a-z]+,? )?(?:\d\d?[- ][a-z]{{3,9}},?[- ]{_YEAR}|[a-z]{{3,9}} \d\d?,? {_YEAR})){_TIME}",
    re.IGNORECASE,
)


class Notation(Struct, frozen=True, omit_defaults=True, gc=False):
    """How a column is written. None stands where its cells do not tell."""

    decimal: Literal[".", ",", "either"] | None = None  # With None, `1.234` has a decimal point; with "either", it may.
    day_first: bool | None = None
    yes_no: bool = False  # Only beside a `yes` is `NO` a truth. Elsewhere it is Norway.


def spelled_value(cell: str, notation: Notation) -> bool | int | Decimal | None:
    """None if it is text. Raises ValueError for a number that can be read in two ways."""
    if len(cell) > MAX_LENGTH:
        return None
    if (truth := _truth(cell, notation.yes_no)) is not None:
        return truth
    numbers = _numbers(cell)
    if len(set(numbers.values())) < 2:
        return next(iter(numbers.values()), None)
    if notation.decimal in numbers:
        return numbers[notation.decimal]
    if notation.decimal is None and "," not in cell:
        return numbers["."]
    raise ValueError("its column does not show whether `1,234` or `1.234` is a thousand or one; write 1234 or 1.2340")


def spelled_moments(cell: str, notation: Notation) -> list[datetime]:
    """None, one, or two if day and month cannot be told apart."""
    if cell.isdecimal() and len(cell) in (9, 10):  # Seconds since 1970. A spreadsheet's count of days is shorter.
        return [datetime.fromtimestamp(int(cell), UTC)]
    with suppress(ValueError):
        return [datetime.fromisoformat(cell.upper())]
    if len(cell) > MAX_LENGTH:
        return []
    if match := _YEAR_LAST.fullmatch(cell):
        known = _is_day_first(match) if match[2] == "." else notation.day_first
        orders = (True, False) if known is None else (known,)
    elif _ONE_READING.fullmatch(cell):
        orders = (False,)
    else:
        return []
    from dateutil.parser import parse  # Every command loads the model, and few of them read a date.

    with suppress(ValueError, OverflowError):
        return sorted({parse(cell, dayfirst=order) for order in orders})
    return []


class Survey:
    """Gathers what the cells of one column tell about its notation."""

    def __init__(self, *, commas_likely: bool) -> None:
        """A spreadsheet separates cells with semicolons where the comma is the decimal mark."""
        self._commas_likely = commas_likely
        self._marks: set[str] = set()
        self._orders: set[bool] = set()
        self._spells = self._has_yes = self._has_unclear_number = self._has_unclear_date = False

    def add(self, cells: Iterable[str]) -> None:
        for cell in cells:
            if len(cell) > MAX_LENGTH:
                continue
            if cell.isdecimal():
                self._spells = True
            elif match := _YEAR_LAST.fullmatch(cell):
                self._add_date(match)
            elif numbers := _numbers(cell):
                self._spells = True
                self._marks.update(numbers if len(numbers) == 1 else ())
                self._has_unclear_number |= len(set(numbers.values())) > 1
            elif cell.lower() == "yes":
                self._spells = self._has_yes = True
            elif not self._spells:
                self._spells = _truth(cell, False) is not None or _ONE_READING.fullmatch(cell) is not None

    @property
    def notation(self) -> Notation | None:
        """None for a column of nothing but text."""
        if not self._spells:
            return None
        decimal: Literal[".", ",", "either"] | None = None
        if self._has_unclear_number and len(self._marks) == 1:
            decimal = "." if "." in self._marks else ","
        elif self._has_unclear_number and (self._marks or self._commas_likely):
            decimal = "either"
        return Notation(decimal, min(self._orders) if len(self._orders) == 1 else None, self._has_yes)

    @property
    def confuses_day_and_month(self) -> bool:
        return self._has_unclear_date and len(self._orders) != 1

    def _add_date(self, match: re.Match[str]) -> None:
        self._spells = True
        if (order := _is_day_first(match)) is not None:
            self._orders.add(order)
        elif int(match[1]) != int(match[3]):
            self._has_unclear_date = True


def _truth(cell: str, yes_no: bool) -> bool | None:
    word = cell.lower()
    if word in ("true", "false") or (cell.isupper() and word in TRUTHS):  # Vero and Faux are names too.
        return TRUTHS[word]
    return _YES_NO.get(word) if yes_no else None


def _numbers(cell: str) -> dict[str, int | Decimal]:
    """What it is with each decimal mark that fits."""
    if not (match := _AMOUNT.fullmatch(cell if cell.isascii() else cell.translate(_HALF_WIDTH))):
        return {}
    sign, inner_sign, digits, exponent, percent = match.groups("")
    found: dict[str, int | Decimal] = {}
    for mark, pattern in _DIGITS.items():
        if pattern.fullmatch(digits):
            bare = ("-" if inner_sign or sign in ("-", "−") else "") + re.sub(rf"[^\d{mark}]", "", digits)
            is_whole = not (mark in bare or exponent)
            number = int(bare) if is_whole else Decimal(bare.replace(",", ".") + exponent)
            found[mark] = Decimal(number).scaleb(-2) if percent else number
    return found


def _is_day_first(date: re.Match[str]) -> bool | None:
    if int(date[3]) > 12:
        return False
    # No country that puts the month first writes dates with dots.
    return True if int(date[1]) > 12 or date[2] == "." else None
