"""Turns what went wrong while rendering into an error that names the place, the variable and the fix."""

import re
from traceback import walk_tb

from jinja2 import TemplateError, UndefinedError

from tidings.rendering.budget import OverBudgetError
from tidings.rendering.errors import RenderError

_SUPPLY = {
    "tenant": "Send with a `tenant` that has it, or give it in `data`",
    "user": "Set it on the user",
    "unsubscribe_url": "A mail with copies has no such link. Remove `cc` and `bcc`",
}


def explain(error: Exception, field: str) -> RenderError:
    where = field + _line(error)
    if isinstance(error, UndefinedError) and error.message:
        return _missing(error.message, where)
    if isinstance(error, OverBudgetError):
        return RenderError(f"{where} does too much work or makes too much text. Loop less, or send less data.")
    if isinstance(error, RecursionError):
        return RenderError(f"{where} nests too deeply. Look for a macro or a partial that uses itself.")
    return RenderError(f"{where} failed: {_cause(error)}. Correct the template or its data.")


def _cause(error: Exception) -> str:
    if isinstance(error, TemplateError):
        return error.message or "it uses something that is not there"
    # Other messages might quote the data, which can be sensitive. These name only types.
    return str(error) if isinstance(error, TypeError | ArithmeticError) else "a value has the wrong shape"


def _missing(variable: str, where: str) -> RenderError:
    supply = _SUPPLY.get(re.split(r"[.\[]", variable)[0], "Give it in `data`")
    return RenderError(
        f"{where} needs `{variable}`, which is missing or null. {supply}, "
        f"or allow for that with `{{% if {variable} %}}` or `| default(...)`.",
        variable=variable,
    )


def _line(error: Exception) -> str:
    for frame, line in reversed(list(walk_tb(error.__traceback__))):
        if template := frame.f_globals.get("__jinja_template__"):
            partial = f" of `{template.name}`" if template.name else ""
            return f", line {template.get_corresponding_lineno(line)}{partial},"
    return ""
