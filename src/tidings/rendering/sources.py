"""What a template's source says without being run."""

from collections.abc import Iterator

from jinja2 import nodes

_USES = (nodes.Extends, nodes.Include, nodes.Import, nodes.FromImport)
_INDIRECT = (nodes.Call, nodes.AssignBlock, nodes.FilterBlock, nodes.ScopedEvalContextModifier)


def references(tree: nodes.Template) -> Iterator[tuple[int, str | None]]:
    """The line and name of each partial that is used. The name is None unless it is written in quotes."""
    for node in tree.find_all(_USES):
        assert isinstance(node, _USES)
        name = node.template.value if isinstance(node.template, nodes.Const) else None
        yield node.lineno, name if isinstance(name, str) else None


def sketch(node: nodes.Node) -> str:
    """One likely output: the first branch of each `if`, one turn of each loop, and 1 for each value."""
    if isinstance(node, nodes.Output):
        return "".join(each.data if isinstance(each, nodes.TemplateData) else "1" for each in node.nodes)
    if isinstance(node, nodes.Template | nodes.If | nodes.For | nodes.Block | nodes.With):
        return "".join(map(sketch, node.body))
    return ""


def stands_alone(tree: nodes.Template) -> bool:
    """Whether all its markup is written in place, so that its sketch can be judged."""
    if any(tree.find_all(_USES + _INDIRECT)):
        return False
    return all(node.name != "safe" for node in tree.find_all(nodes.Filter))
