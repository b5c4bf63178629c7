"""The filters and tests that a template may use. Each refuses a missing value, and pays before it runs."""

import html
import json
import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any

import jinja2
from jinja2 import TemplateRuntimeError, Undefined, pass_context
from jinja2.runtime import Context
from markupsafe import Markup, escape

from tidings.rendering.budget import FUEL, STEP, spend
from tidings.rendering.cells import Cell, spelled
from tidings.rendering.formats import FORMATS, half_up
from tidings.rendering.languages import Reader
from tidings.rendering.sms import in_gsm
from tidings.rendering.values import Missing, is_missing, is_number, name_of, weigh

READER = "@reader"  # A variable that no template can name.
LABEL = "_label"  # The keyword that tells a filter what its operand is called.

Function = Callable[..., Any]

# They make text or a number of all they are given, so a null anywhere in it would show.
_ON_TEXT = {"abs", "capitalize", "e", "escape", "filesizeformat", "float", "format", "indent", "int", "lower"}
_ON_TEXT |= {
    "replace",
    "round",
    "safe",
    "string",
    "title",
    "trim",
    "truncate",
    "upper",
    "urlencode",
    "wordcount",
}
# So do these, unless `attribute` picks one part of each item.
_ON_ITEMS = {"join", "max", "min", "sort", "sum"}
_ON_LISTS = {"batch", "dictsort", "groupby", "items", "list", "map", "reverse", "slice", "unique"}
_ON_LISTS |= {"reject", "rejectattr", "select", "selectattr"}
_AT_ONCE = {"count", "first", "last", "length"}
# They handle text at the speed of a copy. The rest may go through it a character at a time.
_QUICK = {"e", "escape", "lower", "replace", "safe", "string", "trim", "truncate", "upper"}
# Where a cell stands for its number or truth: as a filter's operand, as its arguments, and in a test.
_OF_NUMBER = {"abs", "filesizeformat", "float", "int", "round"}
_WITH_NUMBERS = {"batch", "indent", "number", "percent", "round", "slice", "sum", "truncate"}
_OF_VALUE = {"boolean", "divisibleby", "even", "false", "float", "integer", "number", "odd", "sameas", "true"}
_IN_ORDER = {"max", "min", "sort"}
_READS_CELLS = _OF_NUMBER | _WITH_NUMBERS | _IN_ORDER

_MISUSES = (TypeError, ValueError, LookupError, AttributeError, ArithmeticError, AssertionError)
_NUMBERS = (int, float, bool)
_SMALL = 40  # Characters.

_WIDE = re.compile(r"%(?:\([^%]*\))?[-+ #.\d]{0,20}?(?:\*|\d{4})|%[-+ #.\d]{20}")
_TAG = re.compile(r"<[^<>]*>")


def _format_growth(text: Any, *args: Any, **kwargs: Any) -> int:
    return FUEL if _WIDE.search(str(text)) else str(text).count("%") * (1000 + weigh(kwargs))


def _indent_growth(text: Any, width: int | str = 4, *_: Any, **__: Any) -> int:
    return (len(text.splitlines()) + 1) * (len(width) if isinstance(width, str) else width)


def _trim_growth(text: Any, chars: str | None = None) -> int:
    return len(str(text)) * len(chars or "")


# What a filter may cost beyond the size of its arguments. Each takes the same arguments as its filter.
_GROWTH: dict[str, Callable[..., int]] = {
    "batch": lambda value, linecount, fill_with=None: int(linecount) * weigh(fill_with),
    "format": _format_growth,
    "indent": _indent_growth,
    "join": lambda value, d="", attribute=None: len(value) * len(str(d)),
    "replace": lambda text, old, new, count=None: str(text).count(str(old)) * len(str(new)),
    "round": lambda value, precision=0, method="common": int(precision) ** 2,
    "sum": lambda value, attribute=None, start=0: 0 if is_number(start) else FUEL,
    "trim": _trim_growth,
}


def _round(value: Any, precision: int = 0, method: Any = "common") -> Any:
    """Jinja's takes a half to the even digit, and 1.005 for a little less than it says."""
    if method == "common" and is_number(value) and abs(value) < 1e24 and abs(precision) <= 24:
        return type(value + 0)(half_up(Decimal(repr(value + 0)), precision))
    return jinja2.filters.do_round(value, precision, method)


_OWN: dict[str, Function] = {
    "round": _round,
    "split": str.split,
    # Jinja's takes quadratic time.
    "striptags": lambda text: html.unescape(" ".join(_TAG.sub("", str(text)).split())),
    # Jinja's marks its result as safe, which in an attribute it is not.
    "tojson": lambda value: json.dumps(value, ensure_ascii=False, default=lambda _: None),
}


def _guarded(name: str, run: Function) -> Function:
    @pass_context
    def call(context: Context, value: Any, /, *args: Any, **kwargs: Any) -> Any:
        label = str(kwargs.pop(LABEL, name))
        try:
            if name in _READS_CELLS:
                value, args, kwargs = _read_cells(name, value, args, kwargs)
            _pay(name, label, value, args, kwargs)
            result = run(context, value, *args, **kwargs)
            if isinstance(result, Iterator):  # Lazy work would escape the budget.
                result = [item for item in result if weigh(item)]
        except _MISUSES:
            # Python's own message might quote the data, which can be sensitive.
            raise TemplateRuntimeError(f"`{name}` cannot take `{label}` with these arguments") from None
        spend(10 * STEP + (len(result) if isinstance(result, str) else 0))
        if isinstance(value, Markup) and type(result) is str and context.eval_ctx.autoescape:
            return escape(result)  # A `{% filter %}` block writes its result as it is.
        is_nothing = result is None or (isinstance(result, Undefined) and not name_of(result))
        return Missing(name=label) if is_nothing else result

    return call


def _read_cells(
    name: str, value: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[Any, tuple[Any, ...], dict[str, Any]]:
    if name in _WITH_NUMBERS:
        args, kwargs = tuple(map(spelled, args)), {key: spelled(each) for key, each in kwargs.items()}
    if name in _OF_NUMBER:
        value = spelled(value)
    elif name == "sum" and isinstance(value, list | tuple):
        value = [*map(spelled, value)]
    elif name in _IN_ORDER and isinstance(value, list | tuple) and any(type(each) is Cell for each in value):
        kwargs = {"case_sensitive": True} | kwargs  # Or Jinja would compare plain text in lower case.
    return value, args, kwargs


def _pay(name: str, label: str, value: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    if is_missing(value):
        weigh(value, label)
    if name not in _AT_ONCE:
        keeps_nulls = name in _ON_LISTS or name == "tojson"
        picks = name in _ON_ITEMS and ("attribute" in kwargs or len(args) > (name != "sum"))
        weigh(value, None if keeps_nulls or picks else label)
        if isinstance(value, str) and name not in _QUICK:
            spend(len(value) * STEP // 2)
    for argument in (*args, *kwargs.values()):
        weigh(argument, None if name in _ON_LISTS or argument is None else label)
    if growth := _GROWTH.get(name):
        spend(max(growth(value, *args, **kwargs), 0))


def _stock(name: str) -> Function:
    """Jinja's own filter, which `STOCK` keeps under a name that no template can write."""

    def run(context: Context, value: Any, /, *args: Any, **kwargs: Any) -> Any:
        engine = context.environment
        return jinja2.Environment.call_filter(engine, "@@" + name, value, args, kwargs, context, context.eval_ctx)

    return run


def _plain(function: Function) -> Function:
    return lambda _, /, *args, **kwargs: function(*args, **kwargs)


def _localised(name: str, format: Function) -> Function:
    def run(context: Context, /, *args: Any, **kwargs: Any) -> Any:
        spend(100 * STEP)
        reader: Reader = context[READER]
        try:
            text = format(reader, *args, **kwargs)
        except ValueError as error:
            raise TemplateRuntimeError(f"for `{name}`, {error}") from None
        return in_gsm(text) if reader.is_sms and name not in ("plural", "names") else text  # Those are people's words.

    guarded = _guarded(name, run)

    @pass_context
    def call(context: Context, /, *args: Any, _label: str = name, **kwargs: Any) -> Any:
        """Small plain values need no guard, which would take a third of a receipt's time."""
        for each in (*args, *kwargs.values()):
            if not (len(each) <= _SMALL if type(each) is str else type(each) in _NUMBERS and abs(each) < 1e24):
                return guarded(context, *args, _label=_label, **kwargs)
        try:
            return run(context, *args, **kwargs)
        except _MISUSES:
            return guarded(context, *args, _label=_label, **kwargs)  # Which says what is wrong.

    return call


def _default(value: Any, default_value: Any = "", boolean: bool = False, _label: str = "") -> Any:
    return default_value if is_missing(value) or (boolean and not value) else value


def _test(name: str) -> Function:
    test = jinja2.tests.TESTS[name]

    @pass_context
    def call(_: Context, value: Any, /, *args: Any) -> Any:
        weigh([value, *args])
        if name in _OF_VALUE:
            value, args = spelled(value), tuple(map(spelled, args))
        if name in ("even", "odd", "divisibleby") and isinstance(value, str):  # They would format it with `%`.
            raise TemplateRuntimeError(f"`{name}` needs a number")
        return test(value, *args)  # type: ignore[operator]

    return call


_STOCK_NAMES = _ON_TEXT | _ON_ITEMS | _ON_LISTS | _AT_ONCE
_RUNNERS = {name: _stock(name) for name in _STOCK_NAMES} | {name: _plain(function) for name, function in _OWN.items()}

STOCK: dict[str, Any] = {"@@" + name: jinja2.filters.FILTERS[name] for name in _STOCK_NAMES}
FILTERS: dict[str, Function] = {
    **{name: _guarded(name, run) for name, run in _RUNNERS.items()},
    **{name: _localised(name, format) for name, format in FORMATS.items()},
    "default": _default,
    "d": _default,
}
TESTS: dict[str, Function] = {
    **{name: _test(name) for name in jinja2.tests.TESTS.keys() - {"callable", "filter", "test"}},
    "none": is_missing,
    "undefined": is_missing,
    "defined": lambda value: not is_missing(value),
}
