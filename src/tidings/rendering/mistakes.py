"""Mistakes in a template that no data could make up for, found in its source so that saving it can be refused."""

from collections.abc import Collection, Iterator, Mapping

from jinja2 import nodes

from tidings.model.addresses import ASSUMED_LOCALE
from tidings.model.problems import suggest
from tidings.rendering.engine import FUNCTIONS
from tidings.rendering.formats import FORMATS
from tidings.rendering.languages import reader_for

USER_FIELDS = ("id", "name", "email", "phone", "locale", "timezone", "attributes")

_PATHS = (nodes.Name, nodes.Getattr, nodes.Getitem)
_CALLED_BY_JINJA = ("caller", "loop", "super")

Mistake = tuple[str, int, str]  # Where, the line, and what to say.


def mistakes_in(trees: Mapping[str, nodes.Template], *, without_link: Collection[str]) -> Iterator[Mistake]:
    """`trees` are the sources of a template and of its partials, by where each is."""
    excused = {path for tree in trees.values() for path in _allowed_for(tree)}
    callable_names = {*FUNCTIONS, *_CALLED_BY_JINJA, *(name for tree in trees.values() for name in _defined(tree))}
    for where, tree in trees.items():
        for node in tree.find_all((*_PATHS, nodes.Filter, nodes.Call)):
            if isinstance(node, nodes.Filter):
                cause = _bad_arguments(node)
            elif isinstance(node, nodes.Call):
                cause = _bad_call(node, callable_names)
            else:
                cause = _never_there(node, excused, has_link=where not in without_link)
            if cause:
                yield where, node.lineno, cause


def _never_there(node: nodes.Node, excused: Collection[str], has_link: bool) -> str | None:
    path = _path(node)
    owner, _, field = path.partition(".")
    if path in excused:
        return None
    if owner == "user" and field and field not in (*USER_FIELDS, "items") and "user=" not in excused:
        return f"uses `{path}`, which no user has. {suggest(field, USER_FIELDS)} Your own are in `user.attributes`."
    if path == "unsubscribe_url" and not has_link:
        return "uses `unsubscribe_url`, which a mail with copies never has. Put it in `{% if unsubscribe_url %}`."
    return None


def _bad_call(node: nodes.Call, names: Collection[str]) -> str | None:
    if isinstance(node.node, nodes.Name) and node.node.name not in names:
        return f"calls `{node.node.name}`, which is no function or macro. Define it, or give its result in `data`."
    return None


def _defined(tree: nodes.Template) -> Iterator[str]:
    """Data cannot be called, so only these names may hold a macro."""
    yield from (node.name for node in tree.find_all(nodes.Macro))
    yield from (node.name for node in tree.find_all(nodes.Name) if node.ctx != "load")
    for node in tree.find_all(nodes.FromImport):
        yield from (name if isinstance(name, str) else name[1] for name in node.names)
    # One that is tested first, as in `{% if footer is defined %}`, is a macro that a layout can do without.
    yield from (_path(node.node) for node in tree.find_all(nodes.Test))
    yield from (_path(node.test) for node in tree.find_all(nodes.If))


def _bad_arguments(node: nodes.Filter) -> str | None:
    given = [*node.args, *(keyword.value for keyword in node.kwargs)]
    values = [each.value for each in given if isinstance(each, nodes.Const)]
    if node.name not in FORMATS or len(values) < len(given):
        return None
    named = dict(zip((str(keyword.key) for keyword in node.kwargs), values[len(node.args) :], strict=True))
    try:
        FORMATS[node.name](reader_for(ASSUMED_LOCALE, "UTC", None, False), 1, *values[: len(node.args)], **named)
    except ValueError as error:
        return f"cannot work: for `{node.name}`, {error}."
    except (TypeError, LookupError, AttributeError, AssertionError):
        return f"cannot work: `{node.name}` does not take these arguments. Correct them."
    return None


def _allowed_for(tree: nodes.Template) -> Iterator[str]:
    """What the source may do without. It gives `user=` if it has a `user` of its own, which may hold anything."""
    for node in tree.find_all(nodes.Node):
        is_assigned = isinstance(node, nodes.Name) and node.name == "user" and node.ctx != "load"
        if is_assigned or (isinstance(node, nodes.Import | nodes.FromImport) and "user" in repr(node)):
            yield "user="
        elif doubted := _doubted(node):
            yield from map(_path, (doubted, *doubted.find_all(_PATHS)))


def _doubted(node: nodes.Node) -> nodes.Node | None:
    """The part of it in which a missing value may be no error."""
    if isinstance(node, nodes.If | nodes.CondExpr | nodes.For):
        return node.test
    if isinstance(node, nodes.Assign):
        return node.node
    is_default = isinstance(node, nodes.Filter) and node.name in ("default", "d")
    return node if is_default or isinstance(node, nodes.Or | nodes.And | nodes.Test | nodes.Call | nodes.With) else None


def _path(node: nodes.Node) -> str:
    if isinstance(node, nodes.Getattr) and isinstance(node.node, nodes.Name):
        return f"{node.node.name}.{node.attr}"
    if isinstance(node, nodes.Getitem) and isinstance(node.node, nodes.Name) and isinstance(node.arg, nodes.Const):
        return f"{node.node.name}.{node.arg.value}"
    return node.name if isinstance(node, nodes.Name) else ""
