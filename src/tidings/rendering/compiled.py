"""One channel of a template in one language, compiled and ready to be filled in."""

from collections.abc import Mapping
from typing import Any

from tidings.model.templates import Content
from tidings.rendering import fields
from tidings.rendering.engine import new_engine
from tidings.rendering.failures import explain
from tidings.rendering.filters import READER
from tidings.rendering.values import seal


class Compiled:
    """It never changes once made, so threads share it."""

    def __init__(self, content: Content, partials: Mapping[str, str], template: str, path: str) -> None:
        self._template, self._path = template, path
        self._partials = partials
        self._data = content.data
        self._fields = [
            (name, fields.ATTRIBUTES[name]) for name in fields.fields_of(content) if name != "data"
        ]
        # No partial's name starts with `@`.
        self._sources = {f"@{field}": source for field, source in fields.strings_of(content)}
        everything = {**partials, **self._sources}
        self._plain = new_engine(everything, html=False)
        self._html = self._plain if content.html is None else new_engine(everything, html=True)

    def where(self, field: str) -> str:
        return f"`{self._path}.{field}` of template `{self._template}`"

    def fill(self, variables: Mapping[str, Any], reader: tuple[str, str, str]) -> Content:
        context = {name: seal(value) for name, value in variables.items() if value is not None}
        context[READER] = reader
        content = Content()
        for field, attribute in self._fields:
            setattr(content, attribute, self._fill_field(field, context, variables))
        if self._data is not None:
            content.data = fields.map_strings(
                self._data,
                "data",
                lambda field, text: self._fill_field(field, context, variables) if "{" in text else text,
            )
        return content

    def _fill_field(self, field: str, context: dict[str, Any], variables: Mapping[str, Any]) -> str:
        engine = self._html if field == "html" else self._plain
        try:
            text = engine.render_template("@" + field, **context)
        except Exception as error:
            texts = [self._sources["@" + field], *self._partials.values()]
            raise explain(error, self.where(field), texts, variables) from None
        if len(text) > (limit := fields.limit_of(field)):
            fields.check_length(text, limit, self.where(field))
        return fields.one_line(text) if field in fields.ONE_LINE else text
