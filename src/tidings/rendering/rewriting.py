"""Rewrites a parsed template so that each look-up, operation and piece of output goes through a guard."""

from collections.abc import Iterator

from jinja2 import TemplateSyntaxError, nodes
from jinja2.visitor import NodeTransformer

from tidings.model.problems import suggest
from tidings.rendering.budget import STEP
from tidings.rendering.filters import FILTERS, LABEL, TESTS

MAX_NODES = 20_000

_BODIES = ("body", "else_")
_COSTLY = (nodes.Call, nodes.Include, nodes.Import, nodes.FromImport, nodes.Block)
_METHODS = frozenset(dir(str) + dir(list) + dir(dict))


def rewrite(tree: nodes.Template) -> nodes.Template:
    if sum(1 for _ in tree.find_all(nodes.Node)) > MAX_NODES:
        raise TemplateSyntaxError(f"there are more than {MAX_NODES:,} tags and terms", 1)
    _Rewriter({"self", *(node.target for node in tree.find_all(nodes.Import))}).visit(tree)
    return tree


class _Rewriter(NodeTransformer):
    def __init__(self, modules: set[str]) -> None:
        self._modules = modules

    def generic_visit(self, node: nodes.Node, *_: object, **__: object) -> nodes.Node:
        """Each run of statements pays for itself as it starts, which bounds loops and recursion alike."""
        costs = {field: _cost(getattr(node, field)) for field in _BODIES if field in node.fields}
        if getattr(node, "dyn_args", None) or getattr(node, "dyn_kwargs", None):
            raise TemplateSyntaxError("`*` and `**` cannot unpack arguments; write each one", node.lineno)
        if "with_context" in node.fields:
            # Jinja would keep a module without context, and all that it sets, from one message to the next.
            node.with_context = True  # type: ignore[attr-defined]
        super().generic_visit(node)
        for field, cost in costs.items():
            if cost:
                getattr(node, field).insert(0, nodes.ExprStmt(_spend(cost, node), lineno=node.lineno))
        if isinstance(node, nodes.BinExpr) and not isinstance(node, nodes.And | nodes.Or):
            return _guard("calculate", node.left, node.operator, node.right)
        if isinstance(node, nodes.List | nodes.Dict | nodes.Tuple) and getattr(node, "ctx", "load") == "load":
            return _guard("weigh", node)
        return node

    def visit_For(self, node: nodes.For) -> nodes.Node:
        cost = _cost([node.test] if node.test else [])
        self.generic_visit(node)
        turn = _spend(cost + STEP, node)
        if node.test:
            node.test = nodes.And(turn, node.test, lineno=node.lineno)
        elif not node.body:
            node.body = [nodes.ExprStmt(turn, lineno=node.lineno)]
        return node

    def visit_Output(self, node: nodes.Output) -> nodes.Node:
        node.nodes = [each if isinstance(each, nodes.TemplateData) else self._text(each) for each in node.nodes]
        return node

    def visit_Concat(self, node: nodes.Concat) -> nodes.Node:
        return _guard("concat", nodes.List([self._text(each) for each in node.nodes], lineno=node.lineno))

    def visit_Name(self, node: nodes.Name) -> nodes.Node:
        return _guard("name", node, node.name) if node.ctx == "load" else node

    def visit_Getattr(self, node: nodes.Getattr) -> nodes.Node:
        label = _label(node)
        return _guard("get", self._owner(node.node), node.attr, label)

    def visit_Getitem(self, node: nodes.Getitem) -> nodes.Node:
        if isinstance(node.arg, nodes.Slice):
            return _guard("weigh", self.generic_visit(node))
        label = _label(node)
        return _guard("get", self._owner(node.node), _guard("weigh", self.visit(node.arg)), label)

    def visit_Compare(self, node: nodes.Compare) -> nodes.Node:
        node.expr = _guard("weigh", self.visit(node.expr))
        for operand in node.ops:
            operand.expr = _guard("weigh", self.visit(operand.expr))
        return node

    def visit_Pair(self, node: nodes.Pair) -> nodes.Node:
        node.key, node.value = _guard("weigh", self.visit(node.key)), self.visit(node.value)
        return node

    def visit_CondExpr(self, node: nodes.CondExpr) -> nodes.Node:
        node.expr2 = node.expr2 or nodes.Const("", lineno=node.lineno)
        return self.generic_visit(node)

    def visit_Call(self, node: nodes.Call) -> nodes.Node:
        callee = node.node
        if isinstance(callee, nodes.Getattr) and _label(callee.node) not in self._modules:
            if callee.attr == "items":
                return self.visit_Filter(nodes.Filter(callee.node, "items", [], [], None, None, lineno=node.lineno))
            if callee.attr in _METHODS:
                cause = f"values have no methods such as `.{callee.attr}()`; use a filter, as in `name | upper`"
                raise TemplateSyntaxError(cause, node.lineno)
        self.generic_visit(node)
        node.args = [_guard("argument", each) for each in node.args]
        for keyword in node.kwargs:
            keyword.value = _guard("argument", keyword.value)
        return node

    def visit_Filter(self, node: nodes.Filter) -> nodes.Node:
        if node.name not in FILTERS:
            raise TemplateSyntaxError(f"there is no filter `{node.name}`. {suggest(node.name, FILTERS)}", node.lineno)
        label = _label(node)
        self.generic_visit(node)
        node.kwargs.append(nodes.Keyword(LABEL, nodes.Const(label)))  # type: ignore[arg-type]
        return node

    def visit_Test(self, node: nodes.Test) -> nodes.Node:
        if node.name not in TESTS:
            raise TemplateSyntaxError(f"there is no test `{node.name}`. {suggest(node.name, TESTS)}", node.lineno)
        return self.generic_visit(node)

    def _owner(self, node: nodes.Expr) -> nodes.Node:
        return node if isinstance(node, nodes.Name) else self.visit(node)

    def _text(self, node: nodes.Expr) -> nodes.Expr:
        label = _label(node)
        return _guard("print", self._owner(node), label)


def _guard(name: str, value: nodes.Node, *rest: nodes.Node | str) -> nodes.Filter:
    arguments = [nodes.Const(each) if isinstance(each, str) else each for each in rest]
    return nodes.Filter(value, "@" + name, arguments, [], None, None, lineno=value.lineno)


def _spend(cost: int, at: nodes.Node) -> nodes.Filter:
    return _guard("spend", nodes.Const(cost, lineno=at.lineno))


def _cost(statements: list[nodes.Node]) -> int:
    return sum(map(_price, (node for statement in statements for node in _own_nodes(statement))))


def _own_nodes(node: nodes.Node) -> Iterator[nodes.Node]:
    yield node
    for child in node.iter_child_nodes(exclude=_BODIES):
        yield from _own_nodes(child)


def _price(node: nodes.Node) -> int:
    if isinstance(node, nodes.TemplateData):
        return STEP + len(node.data)
    return 25 * STEP if isinstance(node, _COSTLY) else STEP


def _label(node: nodes.Node | None) -> str:
    """How an error names the value of an expression, such as `order.lines[0]`."""
    if isinstance(node, nodes.Name):
        return node.name
    if isinstance(node, nodes.Const):
        return repr(node.value)[:100]
    if isinstance(node, nodes.Getattr):
        return f"{_label(node.node)}.{node.attr}"
    if isinstance(node, nodes.Getitem):
        return f"{_label(node.node)}[{_label(node.arg)}]"
    return _label(node.node) if isinstance(node, nodes.Filter | nodes.Call) else "..."
