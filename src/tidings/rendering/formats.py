"""Filters that write dates, numbers, money and plurals as the reader expects them."""

from collections.abc import Callable
from contextlib import suppress
from copy import copy
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from babel import Locale, UnknownLocaleError, dates, numbers

from tidings.rendering.cells import Cell

MAX_PATTERN = 100

_STYLES = ("short", "medium", "long", "full")
_CATEGORIES = ("zero", "one", "two", "few", "many", "other")
_LARGEST = Decimal(10) ** 24


class Reader(NamedTuple):
    locale: str
    timezone: str
    language: str  # Of the template's words, which decides its plurals.


def format_date(reader: Reader, value: object, format: str = "medium") -> str:
    return dates.format_date(_moment(reader, value), _pattern(format), _locale(reader.locale))


def format_time(reader: Reader, value: object, format: str = "short") -> str:
    moment = _moment(reader, value)
    return dates.format_time(moment, _pattern(format), moment.tzinfo, _locale(reader.locale))


def format_datetime(reader: Reader, value: object, format: str | None = None) -> str:
    locale = _locale(reader.locale)
    if format is not None:
        return dates.format_datetime(_moment(reader, value), _pattern(format), locale=locale)
    # Every stock format either shows seconds or writes the month as an ambiguous number.
    joined = str(dates.get_datetime_format("medium", locale)).replace("'", "")
    return joined.format(format_time(reader, value), format_date(reader, value))


def format_number(reader: Reader, value: object, decimals: int | None = None) -> str:
    locale = _locale(reader.locale)
    pattern = locale.decimal_formats[None]
    return _apply(pattern, _decimal(value), locale, decimals)


def format_percent(reader: Reader, value: object, decimals: int = 0) -> str:
    locale = _locale(reader.locale)
    return _apply(locale.percent_formats[None], _decimal(value), locale, decimals)


def format_money(reader: Reader, value: object, currency: str, minor: bool = False) -> str:
    code = str(currency).upper()
    if not (len(code) == 3 and code.isalpha()):
        raise ValueError("the currency must be a three-letter code, as in money('EUR')")
    amount = _decimal(value).scaleb(-numbers.get_currency_precision(code) if minor else 0)
    return numbers.format_currency(amount, code, locale=_locale(reader.locale))


def choose_plural(reader: Reader, value: object, **forms: str) -> str:
    if "other" not in forms or not forms.keys() <= set(_CATEGORIES):
        raise ValueError(f"name its forms from {', '.join(_CATEGORIES)}, and always give `other`")
    category = _locale(reader.language).plural_form(_decimal(value))
    return forms.get(category, forms["other"])


FORMATS: dict[str, Callable[..., str]] = {
    "date": format_date,
    "time": format_time,
    "datetime": format_datetime,
    "number": format_number,
    "percent": format_percent,
    "money": format_money,
    "plural": choose_plural,
}


@lru_cache(maxsize=1024)
def _locale(tag: str) -> Locale:
    while tag:
        with suppress(UnknownLocaleError, ValueError):
            return Locale.parse(tag, sep="-")
        tag = tag.rpartition("-")[0]
    return Locale("en")


def _moment(reader: Reader, value: object) -> datetime:
    """A date or a time with no offset is on the reader's own clock, so that a birthday never moves."""
    zone = ZoneInfo(reader.timezone)
    with suppress(ValueError, OverflowError, OSError):
        if isinstance(value, Cell):
            value = value.moment and value.moment.isoformat()
        if isinstance(value, int | float) and not isinstance(value, bool):
            return datetime.fromtimestamp(value, UTC).astimezone(zone)
        if isinstance(value, str):
            moment = datetime.fromisoformat(value.strip().upper())
            return moment.astimezone(zone) if moment.tzinfo else moment.replace(tzinfo=zone)
    raise ValueError("the value must be like 2030-01-31T09:00:00Z or 2030-01-31, or seconds since 1970")


def _pattern(format: object) -> str:
    # Babel's `%` is a literal, so a strftime pattern would print nonsense rather than fail.
    if not isinstance(format, str) or len(format) > MAX_PATTERN or "%" in format:
        raise ValueError(f"the format must be {', '.join(_STYLES)}, or a pattern like 'd MMMM y HH:mm'")
    return format


def _decimal(value: object) -> Decimal:
    if isinstance(value, Cell):
        value = str(value.exact)
    with suppress(ArithmeticError):
        if isinstance(value, int | float | str) and len(text := str(value)) <= 50:
            number = Decimal(text)
            if abs(number) < _LARGEST and abs(number.adjusted()) < 400:
                return number
    raise ValueError("the value must be a number like 1234.5, of at most 24 digits")


def _apply(pattern: numbers.NumberPattern, number: Decimal, locale: Locale, decimals: int | None) -> str:
    if decimals is not None:
        if not isinstance(decimals, int) or not 0 <= decimals <= 12:
            raise ValueError("decimals must be a whole number from 0 to 12")
        pattern = copy(pattern)
        pattern.frac_prec = (decimals, decimals)
    return str(pattern.apply(number, locale))
