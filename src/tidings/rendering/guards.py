"""What a template's own operations become. `rewriting` calls these, as filters that no template can name."""

import operator
from collections.abc import Callable
from typing import Any

from jinja2 import TemplateRuntimeError, Undefined, pass_context
from jinja2.runtime import Context
from markupsafe import Markup

from tidings.rendering import cells
from tidings.rendering.budget import STEP, OverBudgetError, spend
from tidings.rendering.values import MAX_BITS, Missing, is_number, look_up, weigh

_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": operator.pow,
}


def _spend(_: Context, cost: int) -> bool:
    spend(cost)
    return True


def _name(_: Context, value: Any, label: str) -> Any:
    return Missing(name=label) if value is None else value


def _get(_: Context, owner: Any, key: Any, label: str) -> Any:
    return look_up(owner, key, label)


def _weigh(_: Context, value: Any) -> Any:
    weigh(value)
    return value


def _argument(_: Context, value: Any) -> Any:
    """Unlike an operand, it may be a loop, a macro or a namespace."""
    if isinstance(value, str | list | tuple | dict | range):
        weigh(value)
    return value


def _print(_: Context, value: Any, label: str) -> Any:
    if type(value) is str:
        spend(len(value))
    else:
        weigh(value, label)
    return value


def _concat(context: Context, parts: list[Any]) -> str:
    if context.eval_ctx.autoescape and any(isinstance(part, Markup) for part in parts):
        return Markup().join(parts)
    return "".join(map(str, parts))


def _calculate(_: Context, left: Any, sign: str, right: Any) -> Any:
    if has_cell := type(left) is cells.Cell or type(right) is cells.Cell:
        left, right = cells.operands(left, sign, right)
    size = weigh(left) + weigh(right)
    for operand in (left, right):
        if isinstance(operand, Undefined):
            weigh(operand, "none")
    if is_number(left) and is_number(right):
        if sign == "**" and isinstance(right, int) and right > MAX_BITS:
            raise OverBudgetError
        if has_cell:
            return cells.calculate(_OPERATORS[sign], left, right)
    elif sign == "*":
        times = left if isinstance(left, int) else right
        spend(max(operator.index(times), 0) * (size - 2 * STEP))
    elif sign != "+":  # On text, `%` would be Python's formatting, which can pad without limit.
        raise TemplateRuntimeError(f"`{sign}` needs a number on each side")
    return _OPERATORS[sign](left, right)


# Taking the context also keeps Jinja from running them on constants while it compiles.
GUARDS: dict[str, Callable[..., Any]] = {
    "@" + guard.__name__.lstrip("_"): pass_context(guard)
    for guard in (_spend, _name, _get, _weigh, _argument, _print, _concat, _calculate)
}
