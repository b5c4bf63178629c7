"""A workflow's conditions. Each is one of Jinja's expressions, under the same guards as a template."""

from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import Any, Unpack

import jinja2
from jinja2 import TemplateSyntaxError, nodes
from jinja2.parser import Parser

from tidings.model.addresses import ASSUMED_LOCALE
from tidings.model.problems import suggest
from tidings.model.workflows import Facts
from tidings.rendering.budget import FUEL, refuel
from tidings.rendering.engine import Engine
from tidings.rendering.errors import RenderError
from tidings.rendering.failures import explain
from tidings.rendering.filters import READER
from tidings.rendering.languages import reader_for
from tidings.rendering.messages import Place
from tidings.rendering.mistakes import USER_FIELDS, mistakes_in
from tidings.rendering.rewriting import rewrite

GIVEN = ("data", "user", "tenant")

_FUEL = FUEL // 40  # A condition is tried in the transaction that claims a delivery. This goes through 5,000 items.
_ENGINE = Engine({}, html=False)


def holds(source: str, variables: Mapping[str, Any], where: str, **place: Unpack[Place]) -> bool:
    template = _compiled(source)
    reader = reader_for(place["locale"], place["timezone"], place["default_locale"], False)
    refuel(_FUEL)
    try:
        return any(template.root_render_func(template.new_context({**variables, READER: reader}, shared=True)))
    except Exception as error:
        raise explain(error, where) from None


def check_expression(source: str, earlier_steps: Collection[str], where: str) -> None:
    """Refuses one that no data could make right."""
    try:
        _compiled(source)
    except TemplateSyntaxError as error:
        braces = " Write it without {{ and }}." if "{{" in source else ""
        raise RenderError(f"{where} has a syntax error: {(error.message or '').rstrip('.')}.{braces}") from None
    tree = _tree(source)
    _check_names(tree, earlier_steps, where)
    for _, _, cause in mistakes_in({where: tree}, without_link=()):
        raise RenderError(f"{where} {cause}")
    if not any(each.name in GIVEN for each in tree.find_all(nodes.Name)):
        for value in (False, True):
            steps = dict.fromkeys(earlier_steps, dict.fromkeys(Facts._fields, value))
            holds(source, steps, where, locale=ASSUMED_LOCALE, timezone="UTC", default_locale=None)


def _check_names(tree: nodes.Template, steps: Collection[str], where: str) -> None:
    look_ups: list[nodes.Getattr | nodes.Getitem] = [*tree.find_all(nodes.Getattr), *tree.find_all(nodes.Getitem)]
    asked = {id(node.node): _field(node) for node in look_ups}
    for node in tree.find_all(nodes.Name):
        name, field = node.name, asked.get(id(node))
        if name not in (*GIVEN, *steps):
            raise RenderError(f"{where} uses `{name}`, which is no earlier step. {suggest(name, [*GIVEN, *steps])}")
        if name in steps and field is None:
            raise RenderError(f"{where} uses the step `{name}` by itself. Ask something of it, like `{name}.read`.")
        fields = Facts._fields if name in steps else USER_FIELDS if name == "user" else None
        if field and fields and field not in fields:
            raise RenderError(f"{where} uses `{name}.{field}`, which does not exist. {suggest(field, fields)}")


def _field(node: nodes.Getattr | nodes.Getitem) -> str | None:
    if isinstance(node, nodes.Getattr):
        return node.attr
    return str(node.arg.value) if isinstance(node.arg, nodes.Const) else None


def _tree(source: str) -> nodes.Template:
    """That of a template which prints something if the expression holds."""
    parser = Parser(_ENGINE, source, state="variable")
    test = parser.parse_expression()
    if not parser.stream.eos:
        raise TemplateSyntaxError(f"there is more after its end, from {parser.stream.current.value!r} on", 1)
    yes = nodes.Output([nodes.TemplateData("yes", lineno=1)], lineno=1)
    return nodes.Template([nodes.If(test, [yes], [], [], lineno=1)], lineno=1)


@lru_cache(maxsize=4096)
def _compiled(source: str) -> jinja2.Template:
    try:
        code = _ENGINE.compile(rewrite(_tree(source)).set_environment(_ENGINE))  # type: ignore[call-overload]
    except (RecursionError, MemoryError, SyntaxError):  # Python's parser reports its depth limit as any of these.
        raise TemplateSyntaxError("it is nested or chained too deeply", 1) from None
    return jinja2.Template.from_code(_ENGINE, code, {})
