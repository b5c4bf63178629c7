"""Values as a template sees them: data with no Python behind it, in which null counts as missing."""

from typing import Any

from jinja2 import TemplateRuntimeError, Undefined, UndefinedError
from jinja2.environment import TemplateModule
from jinja2.runtime import LoopContext, TemplateReference
from jinja2.utils import Namespace

from tidings.rendering.budget import STEP, OverBudgetError, spend
from tidings.rendering.cells import Cell, spelled

MAX_BITS = 1024

_LOOP = frozenset(
    {"index", "index0", "revindex", "revindex0", "first", "last", "length", "depth", "depth0"}
    | {"previtem", "nextitem", "cycle", "changed"}
)


class Missing(Undefined):
    """It is false and equals `none`. Any other use raises an UndefinedError whose message is its name."""

    __slots__ = ()
    __iter__ = __str__ = __len__ = __contains__ = Undefined._fail_with_undefined_error

    @property
    def _undefined_message(self) -> str:
        return str(self._undefined_name or "")

    def __eq__(self, other: object) -> bool:
        return other is None or isinstance(other, Missing)

    def __hash__(self) -> int:
        return hash(None)


def look_up(owner: Any, key: Any, label: str) -> Any:
    """The only way from one value to another, and so the only way to anything that can be called."""
    found = None
    if type(key) is Cell and not (isinstance(owner, dict) and key in owner):
        key = spelled(key)
    if isinstance(owner, dict):
        found = owner.get(key)
    elif isinstance(key, int):
        if isinstance(owner, list | tuple | str | range) and -len(owner) <= key < len(owner):
            found = owner[key]
    elif isinstance(key, str) and not key.startswith("_"):
        found = _member(owner, key)
    return Missing(name=label) if found is None else found


def _member(owner: object, name: str) -> object:
    if isinstance(owner, LoopContext):
        return getattr(owner, name) if name in _LOOP else None
    if isinstance(owner, Namespace | TemplateModule):  # Their public attributes are what a template set.
        return getattr(owner, name, None)
    if isinstance(owner, TemplateReference):
        return owner[name]
    is_group = isinstance(owner, tuple) and name in ("grouper", "list")
    return getattr(owner, name, None) if is_group else None


def weigh(value: Any, printed_as: str | None = None) -> int:
    """Pays for one pass over a value, counting a shared part each time it appears, and returns the cost.

    With `printed_as`, the value is about to become text, so a null anywhere in it is an error of that name.
    """
    if isinstance(value, dict):
        return weigh(list(value), printed_as) + weigh(list(value.values()), printed_as)
    if isinstance(value, list | tuple | range):
        spend(STEP)
        return STEP + sum([weigh(item, printed_as) for item in value])
    cost = STEP
    if isinstance(value, str):
        cost += len(value)
    elif is_missing(value):
        if printed_as is not None:
            raise UndefinedError(name_of(value) or printed_as)
    elif not isinstance(value, int | float):
        raise TemplateRuntimeError("a macro, loop, namespace or function is used as if it were data")
    elif isinstance(value, int) and value.bit_length() > MAX_BITS:
        raise OverBudgetError
    spend(cost)
    return cost


def name_of(value: Undefined | None) -> str:
    return "" if value is None else value._undefined_message


def is_missing(value: object) -> bool:
    return value is None or isinstance(value, Undefined)


def is_number(value: object) -> bool:
    return isinstance(value, int | float)
