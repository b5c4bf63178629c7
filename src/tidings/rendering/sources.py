"""What a template's source says without running it. The engine shows no syntax tree, so Jinja2 parses it."""

from collections.abc import Iterator

import jinja2
from jinja2 import nodes

_PARSER = jinja2.Environment(extensions=["jinja2.ext.loopcontrols"])


def parse(source: str) -> nodes.Template:
    return _PARSER.parse(source)


def references(tree: nodes.Template) -> Iterator[tuple[int, str | None]]:
    """The line and name of each partial that is used. The name is None unless it is written in quotes."""
    for node in tree.find_all((nodes.Extends, nodes.Include, nodes.Import, nodes.FromImport)):
        assert isinstance(node, nodes.Extends | nodes.Include | nodes.Import | nodes.FromImport)
        name = node.template.value if isinstance(node.template, nodes.Const) else None
        yield node.lineno, name if isinstance(name, str) else None


def operands(tree: nodes.Template, filter_name: str | None) -> Iterator[list[str]]:
    """The path of each variable that is given to this filter or, with no filter, is printed as it is."""
    roots: list[nodes.Node]
    if filter_name:
        roots = [node for node in tree.find_all(nodes.Filter) if node.name == filter_name]
    else:
        roots = list(tree.find_all(nodes.Output))
    for root in roots:
        yield from _paths(root)


def _paths(root: nodes.Node) -> Iterator[list[str]]:
    for node in root.iter_child_nodes():
        if path := _path(node):
            yield path
        elif not (isinstance(node, nodes.Filter) and node.name in ("default", "d")):
            yield from _paths(node)


def _path(node: nodes.Node) -> list[str] | None:
    if isinstance(node, nodes.Name):
        return [node.name]
    if isinstance(node, nodes.Getattr) and (owner := _path(node.node)):
        return [*owner, node.attr]
    if isinstance(node, nodes.Getitem) and isinstance(node.arg, nodes.Const) and (owner := _path(node.node)):
        return [*owner, str(node.arg.value)]
    return None
