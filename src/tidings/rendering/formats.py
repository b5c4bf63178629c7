"""Filters that write dates, numbers, money, plurals and names as the reader expects them."""

import re
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from datetime import UTC, date, datetime
from decimal import ROUND_HALF_UP, Context, Decimal, localcontext
from functools import lru_cache
from zoneinfo import ZoneInfo

from babel import Locale, UnknownLocaleError, dates, lists, numbers
from iso4217 import Currency

from tidings.rendering.cells import Cell
from tidings.rendering.languages import Reader
from tidings.rendering.names import IN_ANY_LANGUAGE, OTHERS

MAX_PATTERN = 100

_STYLES = ("short", "medium", "long", "full")
_CATEGORIES = ("zero", "one", "two", "few", "many", "other")
_LARGEST = Decimal(10) ** 24
_HALF_UP = Context(prec=60, rounding=ROUND_HALF_UP)  # As people round. Python and Babel would go to the even digit.


def format_date(reader: Reader, value: object, format: str = "medium") -> str:
    if type(value) is str and type(format) is str and len(value) <= len("2030-01-31"):
        return _day(reader, value, format)
    return _date(_moment(reader, value).date(), _pattern(format), reader.dates)


def format_time(reader: Reader, value: object, format: str = "short") -> str:
    moment = _moment(reader, value)
    try:
        return dates.format_time(moment, _pattern(format), moment.tzinfo, _locale(reader.dates))
    except AttributeError:
        raise ValueError("the pattern has a part of a date; use `datetime`") from None


def format_datetime(reader: Reader, value: object, format: str | None = None) -> str:
    locale = _locale(reader.dates)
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
    in_use, legal = _decimals_of(code)
    exact = _decimal(value).scaleb(-legal, _HALF_UP) if minor else _decimal(value)
    # Where cents have gone out of use they are not shown, unless the amount has some.
    decimals = legal if legal > in_use and half_up(exact, legal) != half_up(exact, in_use) else in_use
    amount = half_up(exact, decimals)
    digits = f"{amount:f}".lstrip("-").replace(".", "")
    return _money_pattern(reader.locale, code, amount < 0, len(digits) - decimals, decimals) % tuple(digits)


def half_up(number: Decimal, decimals: int) -> Decimal:
    return _HALF_UP.quantize(number, _unit(decimals))


def choose_plural(reader: Reader, value: object, **forms: str) -> str:
    if "other" not in forms or not forms.keys() <= set(_CATEGORIES):
        raise ValueError(f"name its forms from {', '.join(_CATEGORIES)}, and always give `other`")
    category = _locale(reader.plurals).plural_form(_decimal(value))
    return forms.get(category, forms["other"])


def format_names(reader: Reader, value: object, limit: int = 2, others: str | None = None) -> str:
    """Each name once. `others` is the writer's own wording for the rest, with # for their number."""
    if not isinstance(limit, int) or limit < 1:
        raise ValueError("the limit must be a whole number above 0")
    names = list(dict.fromkeys(map(str, value if isinstance(value, list | tuple) else [value])))
    locale, rest = _locale(reader.dates), len(names) - limit
    if rest > 1:
        forms = OTHERS.get(locale.language, IN_ANY_LANGUAGE)
        count = format_number(reader, rest)
        wording = forms.get(locale.plural_form(rest), forms["other"]).format(count)
        names = [*names[:limit], wording if others is None else str(others).replace("#", count)]
    # American English would put a comma before "and", which no product's notifications have.
    return lists.format_list(names, locale="en_GB" if locale.language == "en" else locale)


FORMATS: dict[str, Callable[..., str]] = {
    "date": format_date,
    "time": format_time,
    "datetime": format_datetime,
    "number": format_number,
    "percent": format_percent,
    "money": format_money,
    "plural": choose_plural,
    "names": format_names,
}


@lru_cache(maxsize=64)
def _unit(decimals: int) -> Decimal:
    return Decimal(1).scaleb(-decimals)


@lru_cache(maxsize=1024)
def _locale(tag: str) -> Locale:
    while tag:
        with suppress(UnknownLocaleError, ValueError):
            return Locale.parse(tag, sep="-")
        tag = tag.rpartition("-")[0]
    return Locale("en")


@lru_cache(maxsize=4096)  # Reading one takes 5 µs.
def _day(reader: Reader, text: str, format: str) -> str:
    return _date(_moment(reader, text).date(), _pattern(format), reader.dates)


@lru_cache(maxsize=4096)  # Babel takes 20 µs, and the lines of a receipt have few days among them.
def _date(day: date, format: str, tag: str) -> str:
    try:
        return dates.format_date(day, format, _locale(tag))
    except AttributeError:
        raise ValueError("the pattern has a part of a time; use `datetime`, or `MM` for the month") from None


@lru_cache(maxsize=512)
def _decimals_of(code: str) -> tuple[int, int]:
    """Those that people use, by CLDR, and those of its minor unit, by ISO 4217. They differ for the rupiah, say."""
    if not (len(code) == 3 and code.isalpha()):
        raise ValueError("the currency must be a three-letter code, as in money('EUR')")
    in_use, legal = numbers.get_currency_precision(code), None
    with suppress(ValueError):  # The standard drops a currency that is withdrawn.
        legal = Currency(code).exponent
    return in_use, in_use if legal is None else legal


@lru_cache(maxsize=4096)  # Babel takes 40 µs, and amounts of the same length differ only in their digits.
def _money_pattern(tag: str, code: str, is_negative: bool, whole: int, decimals: int) -> str:
    locale, sample = _locale(tag), Decimal((is_negative, (1,) * (whole + decimals), -decimals))
    written = _apply(locale.currency_formats["standard"], sample, locale, decimals, code)
    return re.sub("[0-9]", "%s", written.replace("%", "%%"))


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
    return _as_meant(format) if "Y" in format or "D" in format else format


def _as_meant(pattern: str) -> str:
    """In CLDR, `Y` is the year that a week belongs to and `D` the day of the year: YYYY-MM-DD gives 2031-12-364."""
    parts = pattern.split("'")  # Every other one is quoted text.
    letters = "".join(parts[::2])
    if "w" not in letters:
        parts[::2] = [each.replace("Y", "y") for each in parts[::2]]
    if "M" in letters and "d" not in letters:
        parts[::2] = [each.replace("D", "d") for each in parts[::2]]
    return "'".join(parts)


def _decimal(value: object) -> Decimal:
    if isinstance(value, Cell):
        value = str(value.exact)
    if type(value) is float and 1e-6 < abs(value) < 1e20:  # As most amounts are, which saves them 2 µs.
        return Decimal(repr(value))
    with suppress(ArithmeticError):
        if isinstance(value, int | float | str) and len(text := str(value)) <= 50:
            number = Decimal(text)
            if abs(number) < _LARGEST and abs(number.adjusted()) < 400:
                return number
    raise ValueError("the value must be a number like 1234.5, of at most 24 digits")


def _apply(
    pattern: numbers.NumberPattern, number: Decimal, locale: Locale, decimals: int | None, currency: str | None = None
) -> str:
    if decimals is not None:
        if not isinstance(decimals, int) or not 0 <= decimals <= 12:
            raise ValueError("decimals must be a whole number from 0 to 12")
        pattern = copy(pattern)
        pattern.frac_prec = (decimals, decimals)
    with localcontext(_HALF_UP):
        return str(pattern.apply(number, locale, currency, currency_digits=False))
