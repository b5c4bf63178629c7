"""Reads as much of CSS as inlining and sanitising need, and knows where in the source each part is."""

import re
from collections.abc import Iterator

from msgspec import Struct

_COMMENT = r"/\*.*?(?:\*/|\Z)"
_STRING = r""" "(?:[^"\\\n]++|\\.)*+"? | '(?:[^'\\\n]++|\\.)*+'? """
_URL = r"""url\((?!\s*+["'])[^)]*+\)?"""
_STATEMENT = re.compile(
    rf"""((?: {_COMMENT} | {_STRING} | {_URL} | \\. | [^;{{}}/"'\\u]++ | [^;{{}}] )*+) ([;{{}}]?)""",
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)
# Old pages wrap a whole sheet in <!-- and -->, which CSS ignores.
_IGNORED = re.compile(rf"({_STRING} | {_URL} | \\.) | {_COMMENT} | <!-- | -->", re.VERBOSE | re.DOTALL | re.IGNORECASE)
_DECLARATION = re.compile(r"([\w-]++)\s*+:(.+)", re.DOTALL)
_IMPORTANT = re.compile(r"!\s*+important\Z", re.IGNORECASE)
_SELECTOR_PART = re.compile(rf"{_STRING} | \\. | [(),]", re.VERBOSE)
_CONDITIONS = ("@media", "@supports", "@container")
_LOGICAL = re.compile(r"-(?:inline|block)\b.*")


class TooIntricate(Exception):
    """There is no telling, at a fair cost, which rule of a style sheet wins."""


class Statement(Struct, gc=False):
    source: str  # Without its terminator.
    terminator: str  # One of ; { } or, at the end, nothing.
    end: int  # Where the terminator is.

    @property
    def text(self) -> str:
        """Without comments."""
        return without_comments(self.source).strip()


class Declaration(Struct, eq=False, gc=False):
    name: str
    value: str
    important: bool
    end: int  # Where in its sheet ` !important` may be added.
    family: str  # Properties of two families never set the same thing.
    part: str  # Empty for a shorthand, which may set all of its family.

    def overlaps(self, other: "Declaration") -> bool:
        """Whether another declaration may set the same thing."""
        if self is other or self.family != other.family:
            return False
        return self.part.startswith(other.part) or other.part.startswith(self.part)


class Rule(Struct, eq=False, gc=False):
    selectors: list[str]
    declarations: list[Declaration]
    is_conditional: bool  # It is inside @media or the like.


def without_comments(css: str) -> str:
    return _IGNORED.sub(r"\1", css) if "/*" in css or "<!--" in css or "-->" in css else css


def statements(css: str) -> Iterator[Statement]:
    for found in _STATEMENT.finditer(css):
        if found[0]:
            yield Statement(found[1], found[2], found.end(1))


def declarations(style: str) -> list[Declaration]:
    """Those of a `style` attribute."""
    return [declaration for each in statements(style) if (declaration := _declaration(each))]


def rules(css: str) -> list[Rule]:
    """The rules that style elements, and so not what is inside @font-face or @keyframes."""
    found: list[Rule] = []
    blocks: list[Rule | bool] = []  # Those that are open. Of an at-rule, whether it holds rules.
    for statement in statements(css):
        innermost = blocks[-1] if blocks else True
        if statement.terminator == "{":
            head = statement.text
            if isinstance(innermost, Rule) or head.lower().startswith(("@layer", "@scope")):
                raise TooIntricate
            if head.startswith("@") or not innermost:
                blocks.append(innermost and head.lower().startswith(_CONDITIONS))
            else:
                found.append(Rule(_selectors(head), [], bool(blocks)))
                blocks.append(found[-1])
        elif isinstance(innermost, Rule) and (declaration := _declaration(statement)):
            innermost.declarations.append(declaration)
        if statement.terminator == "}" and blocks:
            blocks.pop()
    return found


def _selectors(head: str) -> list[str]:
    selectors, start, depth = [], 0, 0
    for part in _SELECTOR_PART.finditer(head):
        depth += (part[0] == "(") - (part[0] == ")")
        if part[0] == "," and not depth:
            selectors.append(head[start : part.start()].strip())
            start = part.end()
    return [*selectors, head[start:].strip()]


def _declaration(statement: Statement) -> Declaration | None:
    if not (found := _DECLARATION.fullmatch(statement.text)):
        return None
    name = found[1] if found[1].startswith("--") else found[1].lower()
    value, important = _IMPORTANT.subn("", found[2])
    end = statement.end - len(statement.source) + len(statement.source.rstrip())
    return Declaration(name, value.strip(), bool(important), end, *_place_of(name))


def _place_of(name: str) -> tuple[str, str]:
    """Its family and its part. In doubt, two properties are said to overlap."""
    if name.startswith("--") or name in ("border-collapse", "border-spacing"):
        return name, ""
    if name == "line-height":
        return "font", name
    if name in ("top", "right", "bottom", "left"):
        return "inset", name
    if name.endswith(("-radius", "-gap")):
        return name.rpartition("-")[2], ""
    name = _LOGICAL.sub("", name.removeprefix("-webkit-").removeprefix("-moz-"))
    family, _, part = name.partition("-")
    return family, "" if family == "border" else part  # `border-top` and `border-color` set one thing in common.
