"""The template engine as we set it up."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from markupsafe import escape
from minijinja import Environment, pass_state

from tidings.rendering.filters import FILTERS
from tidings.rendering.values import NullError, holds_null

if TYPE_CHECKING:
    from minijinja._lowlevel import State

FUEL = 200_000  # For one field. The engine charges for each step, and for the bytes that it makes.


def new_engine(sources: Mapping[str, str], *, html: bool) -> Environment:
    """Escaping belongs to the engine, so that a partial follows the field that includes it."""
    engine = Environment(
        fuel=FUEL,
        filters=FILTERS,
        auto_escape_callback=lambda _: html,
        finalizer=_print_html if html else _print,
    )
    engine.undefined_behavior = "semi_strict"  # type: ignore[assignment]  # The stubs lack it.
    engine.remove_global("debug")
    for name, source in sources.items():
        engine.add_template(name, source)
    return engine


def _print(value: Any) -> Any:
    if value is not None and holds_null(value):
        raise NullError
    return NotImplemented


@pass_state
def _print_html(state: "State", value: Any) -> Any:
    # The engine's own escaping also rewrites each `/`, which bloats links and hides them from plain searches.
    return escape(value) if type(value) is str and state.auto_escape else _print(value)
