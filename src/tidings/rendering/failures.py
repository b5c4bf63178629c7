"""Turns what went wrong in the engine into an error that names the variable and the fix."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from minijinja import TemplateError

from tidings.rendering import sources
from tidings.rendering.errors import RenderError
from tidings.rendering.filters import FilterError, OverBudgetError
from tidings.rendering.values import NullError, holds_null

_UNDEFINED = re.compile(r"`([^`]+)` is undefined")
_TOO_MUCH = "does too much work or makes too much text. Shorten its loops, or send it less data."


def explain(error: Exception, where: str, texts: Iterable[str], variables: Mapping[str, Any]) -> RenderError:
    """`texts` is the source of the field, then of each partial that it may have used."""
    if isinstance(error, TemplateError):
        return _from_engine(error, where)
    if isinstance(error, NullError):
        return _missing(_culprit(error.filter_name, texts, variables), where)
    if isinstance(error, OverBudgetError | RecursionError):
        return RenderError(f"{where} {_TOO_MUCH}")
    if isinstance(error, FilterError):
        return RenderError(f"{where} failed in {error}.")
    if isinstance(error, AttributeError):
        return RenderError(
            f"{where} calls `.{error}()`, but data has no methods. Use a filter, as in `x | items`."
        )
    return RenderError(f"{where} cannot be rendered ({type(error).__name__}). Check its expressions.")


def _from_engine(error: TemplateError, where: str) -> RenderError:
    partial = f" of `{error.name}`" if error.name and not error.name.startswith("@") else ""
    where = f"{where}, line {error.line}{partial}," if error.line else where
    if error.kind == "OutOfFuel":
        return RenderError(f"{where} {_TOO_MUCH}")
    if named := _UNDEFINED.search(error.detail or ""):
        return _missing(named[1], where)
    if error.kind == "UndefinedError":
        start, end = error.range or (0, 0)
        return _missing((error.template_source or "").encode()[start:end].decode(errors="ignore"), where)
    return RenderError(f"{where} failed: {error.detail or error.message}. Correct the template or its data.")


def _missing(variable: str, where: str) -> RenderError:
    root = re.split(r"[.\[]", variable)[0]
    supply = {"user": "Set it on the user", "unsubscribe_url": "Use a kind that can be turned off"}
    return RenderError(
        f"{where} needs `{variable}`, which is missing or null. {supply.get(root, 'Give it in `data`')}, "
        f"or allow for that with `{{% if {variable} %}}` or `| default(...)`.",
        variable=variable,
    )


def _culprit(filter_name: str | None, texts: Iterable[str], variables: Mapping[str, Any]) -> str:
    """Python is told of a null but not of its name, so look for an operand that is null in the variables."""
    paths = [path for text in texts for path in sources.operands(sources.parse(text), filter_name)]
    nulls = (path for path in paths if holds_null(_follow(variables, path)))
    return ".".join(next(nulls, paths[0] if paths else ["none"]))


def _follow(value: Any, path: list[str]) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, Mapping) else None
    return value
