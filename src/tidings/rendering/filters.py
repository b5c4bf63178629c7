"""Our filters as the engine calls them: refusing null, and on a budget, since fuel cannot see Python."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlencode

from markupsafe import Markup, escape
from minijinja import pass_state

from tidings.rendering.fields import MAX_BODY
from tidings.rendering.formats import FORMATS, Reader
from tidings.rendering.values import NullError, holds_null, unseal

if TYPE_CHECKING:
    from minijinja._lowlevel import State

READER = "@reader"  # Not a name that a template can write.

_BUDGET = 4 * MAX_BODY  # Characters, for one field.
_CALL = 1000  # What a call costs besides its characters.


class FilterError(Exception):
    pass


class OverBudgetError(Exception):
    pass


def _join(state: "State", value: Any, d: str = "", attribute: str | None = None) -> str:
    items = [unseal(item) for item in value]
    for key in attribute.split(".") if attribute else ():
        items = [item.get(key) if isinstance(item, dict) else None for item in items]
    if holds_null(items):
        raise NullError("join")
    _spend(state, len(items) * (len(d) + 10))
    if state.auto_escape and any(isinstance(each, Markup) for each in (d, *items)):
        return escape(d).join(items)
    return str(d).join(map(str, items))


def _urlencode(_: "State", value: Any) -> str:
    return urlencode(value, quote_via=quote) if isinstance(value, dict) else quote(str(value))


def _with_reader(format: Callable[..., str]) -> Callable[..., str]:
    return lambda state, *args, **kwargs: format(Reader(*state.lookup(READER)), *args, **kwargs)


def _guarded(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    def call(state: "State", /, *args: Any, **kwargs: Any) -> Any:
        if holds_null(list(kwargs.values())) or any(each is None for each in args):
            raise NullError(name)
        try:
            result = function(state, *map(unseal, args), **kwargs)
        except ValueError as error:
            raise FilterError(f"`{name}`: {error}") from None
        except (TypeError, LookupError, AttributeError, ArithmeticError, NotImplementedError):
            raise FilterError(f"`{name}` cannot use this value or these arguments") from None
        _spend(state, _CALL + len(str(result)))
        return result

    return pass_state(call)


def _spend(state: "State", cost: int) -> None:
    spent = state.get_temp("spent", 0) + cost
    if spent > _BUDGET:
        raise OverBudgetError
    state.set_temp("spent", spent)


# The engine has these too, but its own turn a missing value into "" or 0.
_STRICT: dict[str, Callable[..., Any]] = {
    "join": _join,
    "urlencode": _urlencode,
    "escape": lambda _, value: escape(value),
    "e": lambda _, value: escape(value),
}
_LOCALISED = {name: _with_reader(format) for name, format in FORMATS.items()}

FILTERS = {name: _guarded(name, function) for name, function in (_STRICT | _LOCALISED).items()}
