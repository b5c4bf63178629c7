"""Makes up data for a template, from what its source does with each variable.

The source is read, not run. Each variable gets a `_Shape`, which gathers evidence: one that is looped over is a list,
one that goes through `date` is a date, and so on. A name that a loop, a `set` or a macro binds stands for the shape of
whatever it was bound to, so what is done with it counts for that.
"""

from collections import ChainMap, defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from jinja2 import nodes

from tidings.model.parsing import MAX_DEPTH
from tidings.model.templates import Template
from tidings.rendering.engine import FUNCTIONS, parse
from tidings.rendering.fields import strings_of
from tidings.rendering.options import FROM_A_PHONE

MAX_STEPS = 200_000  # Partials and macros that use each other could otherwise be read without end.
ITEMS = 2  # In each list.

_DATE, _NUMBER = "2030-01-31T09:00:00Z", 42
_TAKES: dict[str, object] = {
    **dict.fromkeys(("date", "time", "datetime"), _DATE),
    **dict.fromkeys(("abs", "filesizeformat", "float", "int", "money", "number", "plural", "round"), _NUMBER),
    **dict.fromkeys(("divisibleby", "even", "odd"), _NUMBER),
    "percent": 0.2,
}
_ARGUMENTS: dict[str, object] = {"money": "USD", "date": "long", "time": "short", "datetime": "medium"}
_ARGUMENTS |= dict.fromkeys(("batch", "indent", "number", "percent", "round", "slice", "truncate"), 3)
_SAME_LIST = {"list", "reject", "rejectattr", "reverse", "select", "selectattr", "sort", "unique"}
_ONE_ITEM = {"first", "last", "max", "min", "sum"}
_OF_LIST = _SAME_LIST | _ONE_ITEM | {"batch", "groupby", "join", "map", "slice"}
_BY_NAME = {"url": "https://example.com/", "link": "https://example.com/", "email": "sam@example.com"}
_BY_FIELD = {"badge": "3", "image": "https://example.com/image.jpg", "content_sid": "HX" + "0" * 32}
_MAILBOXES = ("from", "reply_to", "cc", "bcc")
_ARITHMETIC = (nodes.Add, nodes.Sub, nodes.Mul, nodes.Div, nodes.FloorDiv, nodes.Mod, nodes.Pow)


@dataclass(eq=False)
class _Shape:
    fields: "defaultdict[str, _Shape]" = field(default_factory=lambda: defaultdict(_Shape))
    item: "_Shape | None" = None
    value: object = None  # One that its uses call for.
    is_printed: bool = False
    is_tested: bool = False
    is_counted: bool = False

    def items(self) -> "_Shape":
        self.item = self.item or _Shape()
        return self.item

    def takes(self, value: object) -> None:
        self.value = value if self.value is None else self.value

    def make(self, path: str, depth: int = 0, lists: int = 0) -> object:
        """None where the template does without it, as with `| default(...)`."""
        if depth == MAX_DEPTH // 2:
            return None
        if self.fields:
            made = {name: each.make(f"{path}.{name}", depth + 1, lists) for name, each in self.fields.items()}
            return {name: value for name, value in made.items() if value is not None} or None
        if self.item or (self.is_counted and not self.is_printed):
            item = self.items().make(path, depth + 1, lists + 1)
            return [f"[{path[1:]}]" if item is None else item] * (ITEMS if lists < 2 else 1)
        if self.value is not None:
            return self.value
        if self.is_printed:
            return next((value for end, value in _BY_NAME.items() if path.lower().endswith(end)), f"[{path[1:]}]")
        return self.is_tested or None


_Scope = ChainMap[str, _Shape]


def made_up(template: Template, given: Mapping[str, Any]) -> dict[str, Any]:
    """A value for each variable that `given` lacks. Of a user, whose fields are fixed, only attributes are made up."""
    reader = _Reader(template.partials)
    for channels in (template.document.channels, *template.document.locales.values()):
        for channel, path, source in ((name, *each) for name in channels for each in strings_of(channels[name])):
            reader.printed_as = _printed_as(channel, path.partition("[")[0], source)
            with suppress(RecursionError):
                reader.read(parse(source), ChainMap())
    variables = reader.variables.fields
    for name in ("unsubscribe_url", "count", "self", *FUNCTIONS):
        variables.pop(name, None)
    variables["user"] = _Shape(defaultdict(_Shape, attributes=variables["user"].fields["attributes"]))
    wanted = reader.variables.make("")
    return _lacking(wanted if isinstance(wanted, dict) else {}, given)


def _printed_as(channel: str, field: str, source: str) -> str | None:
    """A value that the field will take, where it does not take just any text."""
    if field == "from" and channel in FROM_A_PHONE:
        return "+12025550100"
    if field in _MAILBOXES:
        return None if "@" in source else _BY_NAME["email"]
    return _BY_FIELD.get(field) if source.startswith("{") else None


def merged(under: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    both = {name: merged(under[name], each) for name, each in over.items() if _are_objects(under.get(name), each)}
    return {**under, **over, **both}


def _lacking(wanted: dict[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    within = {name: _lacking(each, given[name]) for name, each in wanted.items() if _are_objects(each, given.get(name))}
    return {name: within.get(name, each) for name, each in wanted.items() if name not in given or within.get(name)}


def _are_objects(*values: object) -> bool:
    return all(isinstance(each, dict) for each in values)


class _Reader:
    def __init__(self, partials: Mapping[str, str]) -> None:
        self.variables = _Shape()
        self.printed_as: object = None  # What the field that is being read needs of a value, if text will not do.
        self._partials = {name: parse(source) for name, source in partials.items()}
        self._macros: dict[str, nodes.Macro] = {}
        self._open: set[int] = set()  # The partials and macros that are being read.
        self._steps = 0

    def read(self, node: nodes.Node | None, scope: _Scope) -> _Shape:
        """Returns the shape of an expression's value. That of a value which is worked out belongs to nobody."""
        self._steps += 1
        if node is None or self._steps > MAX_STEPS:
            return _Shape()
        if isinstance(node, nodes.Expr):
            return self._expression(node, scope) or _Shape()
        self._statement(node, scope)
        return _Shape()

    def _statement(self, node: nodes.Node, scope: _Scope) -> None:
        match node:
            case nodes.If():
                self.read(node.test, scope).is_tested = True
                self._read_all([*node.body, *node.elif_, *node.else_], scope)
            case nodes.For():
                inner = scope.new_child({"loop": _Shape()})
                _bind(node.target, self.read(node.iter, scope).items(), inner)
                self.read(node.test, inner).is_tested = True
                self._read_all([*node.body, *node.else_], inner)
            case nodes.Assign():
                _bind(node.target, self.read(node.node, scope), scope)
            case nodes.AssignBlock():
                self._read_all(node.body, scope)
                _bind(node.target, _Shape(), scope)
            case nodes.With():
                inner = scope.new_child()
                for target, value in zip(node.targets, node.values, strict=True):
                    _bind(target, self.read(value, scope), inner)
                self._read_all(node.body, inner)
            case nodes.Output():
                self._read_all(node.nodes, scope, self.printed_as)
            case nodes.Macro():
                self._macros[node.name] = node
            case nodes.CallBlock():
                self._read_all([node.call, *node.body], scope.new_child({each.name: _Shape() for each in node.args}))
            case nodes.Extends() | nodes.Include() | nodes.Import() | nodes.FromImport():
                self._partial(node, scope)
            case _:
                self._read_all(list(node.iter_child_nodes()), scope)

    def _expression(self, node: nodes.Expr, scope: _Scope) -> _Shape | None:
        match node:
            case nodes.Name():
                return scope.get(node.name) or self.variables.fields[node.name]
            case nodes.Getattr(attr=name) | nodes.Getitem(arg=nodes.Const(value=str(name))):
                return self.read(node.node, scope).fields[name]
            case nodes.Getitem():
                self.read(node.arg, scope).takes(0)
                whole = self.read(node.node, scope)
                whole.is_counted = True
                return whole if isinstance(node.arg, nodes.Slice) else whole.items()
            case nodes.Filter() | nodes.Test():
                return self._filter(node, scope)
            case nodes.Call():
                self._call(node, scope)
            case nodes.Compare():
                self._compare(node, scope)
            case nodes.CondExpr():
                self.read(node.test, scope).is_tested = True
                self._read_all([each for each in (node.expr1, node.expr2) if each], scope)
            case nodes.Not():
                self.read(node.node, scope).is_tested = True
            case nodes.And() | nodes.Or():
                left, right = self.read(node.left, scope), self.read(node.right, scope)
                left.is_tested = right.is_tested = True
                return left if isinstance(node, nodes.Or) else right
            case _:
                is_sum = isinstance(node, (*_ARITHMETIC, nodes.Neg)) and not _joins_text(node)
                self._read_all(list(node.iter_child_nodes()), scope, _NUMBER if is_sum else None)
        return None

    def _read_all(self, children: list[nodes.Node] | list[nodes.Expr], scope: _Scope, value: object = None) -> None:
        for child in children:
            shape = self.read(child, scope)
            shape.is_printed = True
            shape.takes(value)

    def _filter(self, node: nodes.Filter | nodes.Test, scope: _Scope) -> _Shape | None:
        operand, name = self.read(node.node, scope), node.name
        self._read_all(node.args, scope, _NUMBER if name == "format" else _ARGUMENTS.get(name))
        for keyword in node.kwargs:
            self._read_all([keyword.value], scope, "USD" if keyword.key == "currency" else None)
        if name in _OF_LIST:
            return _of_list(node, operand)
        if name in ("items", "dictsort"):
            return _Shape(item=_Shape(defaultdict(_Shape, {"1": operand.fields["key"]})))
        if name in ("length", "count"):
            operand.is_counted = True
        elif name not in ("default", "d", "defined", "undefined", "none"):
            operand.is_printed = True
            operand.takes(_TAKES.get(name))
        return None

    def _compare(self, node: nodes.Compare, scope: _Scope) -> None:
        left = node.expr
        for each in node.ops:
            for one, other in ((left, each.expr), (each.expr, left)):
                shape = self.read(one, scope)
                if each.op in ("in", "notin"):
                    shape.is_printed |= one is left
                    shape.is_counted |= one is not left
                elif each.op in ("eq", "ne"):
                    shape.takes(other.value if isinstance(other, nodes.Const) else None)
                else:
                    shape.takes(_DATE if _is_text(other) else _NUMBER)
            left = each.expr

    def _call(self, node: nodes.Call, scope: _Scope) -> None:
        name = getattr(node.node, "name", None) or getattr(node.node, "attr", "")
        if (macro := self._macros.get(name)) is None:
            self._read_all([*node.args, *node.kwargs], scope, 3 if name == "range" else None)
            return
        names = [each.name for each in macro.args]
        given = {**dict(zip(names, node.args, strict=False)), **{each.key: each.value for each in node.kwargs}}
        self._enter(macro, scope.new_child({name: self.read(given.get(name), scope) for name in [*names, "caller"]}))

    def _partial(self, node: nodes.Extends | nodes.Include | nodes.Import | nodes.FromImport, scope: _Scope) -> None:
        if isinstance(node.template, nodes.Const) and (partial := self._partials.get(node.template.value)):
            self._enter(partial, scope)
        if isinstance(node, nodes.Import):
            scope[node.target] = _Shape()

    def _enter(self, node: nodes.Template | nodes.Macro, scope: _Scope) -> None:
        if id(node) not in self._open:
            self._open.add(id(node))
            self._read_all(node.body, scope)
            self._open.remove(id(node))


def _of_list(node: nodes.Filter | nodes.Test, operand: _Shape) -> _Shape | None:
    name, item = node.name, operand.items()
    named = [each.value for each in node.kwargs if each.key == "attribute"]
    named += node.args[:1] if name in ("groupby", "rejectattr", "selectattr", "sum") else []
    part = item
    for step in (step for each in named if isinstance(each, nodes.Const) for step in str(each.value).split(".")):
        part = part.fields[step]
    part.is_printed |= name not in ("rejectattr", "selectattr")
    part.is_tested = True
    part.takes(_NUMBER if name == "sum" else None)
    if name in _SAME_LIST:
        return operand
    if name in _ONE_ITEM:
        return item
    group = _Shape(defaultdict(_Shape, {"0": part, "1": operand, "grouper": part, "list": operand}))
    return _Shape(item={"map": part, "batch": operand, "slice": operand, "groupby": group}.get(name))


def _bind(target: nodes.Node, shape: _Shape, scope: _Scope) -> None:
    if isinstance(target, nodes.Name):
        scope[target.name] = shape
    elif isinstance(target, nodes.Tuple):
        for index, each in enumerate(target.items):
            _bind(each, shape.fields.get(str(index)) or _Shape(), scope)


def _joins_text(node: nodes.Node) -> bool:
    return isinstance(node, nodes.Add) and any(_is_text(each) or _joins_text(each) for each in (node.left, node.right))


def _is_text(node: nodes.Node) -> bool:
    return isinstance(node, nodes.Const) and isinstance(node.value, str)
