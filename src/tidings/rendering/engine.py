"""Jinja, set up to run rewritten templates on plain data.

Its own sandbox bounds neither work nor memory. Nor does MiniJinja's fuel, which misses shared or deeply
nested lists and some padding, and there an overrun ends the process instead of raising.
"""

import re
from collections.abc import Mapping
from functools import lru_cache
from types import CodeType
from typing import Any

import jinja2
from jinja2 import TemplateRuntimeError, TemplateSyntaxError, nodes
from jinja2.utils import Namespace

from tidings.rendering.budget import STEP, spend
from tidings.rendering.filters import FILTERS, STOCK, TESTS
from tidings.rendering.guards import GUARDS
from tidings.rendering.pieces import join_pieces
from tidings.rendering.rewriting import rewrite
from tidings.rendering.values import Missing, look_up


def _range(*bounds: int) -> range:
    numbers = range(*bounds)
    spend(len(numbers) * STEP)
    return numbers


FUNCTIONS = {"range": _range, "namespace": Namespace}

_ALL_FILTERS = FILTERS | STOCK | GUARDS
# In minified CSS, `@media print{#hero{color:red}}` has Jinja's mark for the start of a comment.
_CSS_ID = re.compile(r"[\w)]\s?\{(?=#[A-Za-z_-][^{}]{0,500}\{\s*(?:[-\w]+\s*:|/\*|\}))")


class Engine(jinja2.Environment):
    """Escaping belongs to the engine, so that a partial follows the field that includes it."""

    def __init__(self, partials: Mapping[str, str], *, html: bool) -> None:
        super().__init__(autoescape=html, undefined=Missing, optimized=False, extensions=["jinja2.ext.loopcontrols"])
        self.filters, self.globals = _ALL_FILTERS, {}
        self.tests = TESTS  # type: ignore[assignment]
        if html:
            self.concat = join_pieces  # type: ignore[method-assign]
        self._html = html
        self._partials = partials
        self._loaded: dict[str, jinja2.Template] = {}

    def load(self, source: str, name: str | None = None) -> jinja2.Template:
        return jinja2.Template.from_code(self, compile_source(source, name, self._html), {})

    def get_template(self, name: Any, parent: Any = None, globals: Any = None) -> jinja2.Template:
        if name not in self._loaded:
            if name not in self._partials:
                raise TemplateRuntimeError(f"there is no partial `{name}`")
            self._loaded[name] = self.load(self._partials[name], name)
        return self._loaded[name]

    def getitem(self, obj: Any, argument: Any) -> Any:
        """Filters come here for their `attribute`."""
        spend(STEP)
        return look_up(obj, argument, str(argument))

    getattr = getitem  # type: ignore[assignment]

    def call_filter(self, name: str, *args: Any, **kwargs: Any) -> Any:
        """`map` comes here with a name that a template chose."""
        if name not in FILTERS:
            raise TemplateRuntimeError("`map` names a filter that does not exist")
        return super().call_filter(name, *args, **kwargs)


_COMPILERS = {html: Engine({}, html=html) for html in (False, True)}


def parse(source: str) -> nodes.Template:
    if not _CSS_ID.search(source):
        return _COMPILERS[False].parse(source)
    # The two characters are held apart while Jinja reads them. No source can hold a NUL of its own.
    tree = _COMPILERS[False].parse(_CSS_ID.sub("\\g<0>\0", source))
    for node in tree.find_all((nodes.TemplateData, nodes.Const)):
        if isinstance(text := getattr(node, node.fields[0]), str):
            setattr(node, node.fields[0], text.replace("\0", ""))
    return tree


@lru_cache(maxsize=256)  # Many templates and languages share one layout.
def compile_source(source: str, name: str | None, html: bool) -> CodeType:
    """Raises TemplateSyntaxError, whatever is wrong."""
    engine = _COMPILERS[html]
    try:
        return engine.compile(rewrite(parse(source)).set_environment(engine), name)  # type: ignore[call-overload,no-any-return]
    except (RecursionError, MemoryError):  # Python's parser reports its depth limit as either.
        raise TemplateSyntaxError("it is nested or chained too deeply", 1) from None
    except (SyntaxError, ValueError) as error:
        raise TemplateSyntaxError(str(error.args[0]), 1) from None
