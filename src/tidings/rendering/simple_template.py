"""Fields that do nothing but print variables, as most do. They are filled in directly, sparing Jinja's overhead."""

from collections.abc import Mapping
from typing import Any, Self

from jinja2 import TemplateSyntaxError, nodes

from tidings.rendering.engine import parse

MAX_BLANKS = 16  # With the limit on `data`, this bounds the output.
LONGEST_NUMBER = 10**30

Path = tuple[str, str | None]  # A variable, and perhaps a key of it.


class SimpleTemplate:
    def __init__(self, pattern: str, paths: list[Path]) -> None:
        self._pattern, self.paths = pattern, paths

    @classmethod
    def of(cls, source: str) -> Self | None:
        """None unless it is made of text, `{{ name }}` and `{{ name.key }}` alone."""
        try:
            body = parse(source).body
        except (TemplateSyntaxError, RecursionError):
            return None
        if len(body) != 1 or not isinstance(body[0], nodes.Output):
            return None
        pattern, paths = "", list[Path]()
        for node in body[0].nodes:
            if isinstance(node, nodes.TemplateData):
                pattern += node.data.replace("%", "%%")
                continue
            owner, key = (node.node, node.attr) if isinstance(node, nodes.Getattr) else (node, None)
            if not isinstance(owner, nodes.Name) or owner.name == "self" or len(paths) == MAX_BLANKS:
                return None
            pattern += "%s"
            paths.append((owner.name, key))
        return cls(pattern, paths)

    def fill(self, variables: Mapping[str, Any]) -> str | None:
        """None unless each value is text or a whole number. Jinja prints any other, or says what is wrong with it."""
        values = []
        for name, key in self.paths:
            value = variables.get(name)
            if key is not None:
                value = value.get(key) if type(value) is dict else None
            if not isinstance(value, str) and (type(value) is not int or abs(value) > LONGEST_NUMBER):
                return None
            values.append(value)
        return self._pattern % tuple(values)
