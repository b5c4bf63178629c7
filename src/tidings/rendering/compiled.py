"""One channel of a template in one language, compiled and ready to be filled in."""

import re
from collections.abc import Mapping
from typing import Any

import jinja2

from tidings.model.problems import suggest
from tidings.model.templates import Content, Template
from tidings.rendering import fields
from tidings.rendering.blanks import Blanks
from tidings.rendering.budget import refuel
from tidings.rendering.engine import FUNCTIONS, Engine
from tidings.rendering.errors import RenderError
from tidings.rendering.failures import explain
from tidings.rendering.filters import READER

WORD = re.compile(r"(?:\w|[^\0-\x7f\s])+")  # `\w` alone would end a name at a vowel sign, as in दिन.

_HALF_A_CHARACTER = re.compile("[\ud800-\udfff]")  # No encoding can carry one.


class Compiled:
    """It holds nothing of any one message, so threads share it."""

    def __init__(self, template: Template, channel: str, locale: str | None) -> None:
        channels = template.document.locales[locale] if locale else template.document.channels
        if channel not in channels:
            raise RenderError(f"Template `{template.name}` has no {channel}. {suggest(channel, channels)}")
        content, partials = channels[channel], template.partials
        self.locale = locale
        self._template = template
        self._path = f"locales.{locale}.{channel}" if locale else f"channels.{channel}"
        self._data = content.data
        self._sources = [(name, text) for name, text in fields.fields_of(content).items() if name != "data"]
        self._blanks = _all_blanks(self._sources) if content.html is None and content.data is None else []
        self._plain, self._html = Engine(partials, html=False), Engine(partials, html=True)
        self._loaded: dict[tuple[str, bool], jinja2.Template] = {}
        # Jinja copies the variables at each include, so it is given only those that are mentioned.
        texts = [*partials.values(), *(text for _, text in fields.strings_of(content))]
        self._words = frozenset(word for text in texts for word in WORD.findall(text))
        self._functions = {name: function for name, function in FUNCTIONS.items() if name in self._words}

    def where(self, field: str) -> str:
        return f"`{self._path}.{field}` of template `{self._template.name}`"

    def fill(self, variables: Mapping[str, Any], locale: str, timezone: str, default_locale: str | None) -> Content:
        if self._blanks and (content := self._fill_blanks(variables)):
            return content
        language = locale if self.locale else default_locale or locale
        scope: dict[str, Any] = {**self._functions, READER: (locale, timezone, language)}
        for name in variables:
            if name in self._words:
                scope[name] = variables[name]
        refuel()
        content = Content()
        for field, source in self._sources:
            setattr(content, fields.ATTRIBUTES[field], self._fill_field(field, source, scope))
        if self._data is not None:
            content.data = fields.map_strings(
                self._data,
                "data",
                lambda field, text: self._fill_field(field, text, scope) if "{" in text else text,
            )
        return content

    def _fill_blanks(self, variables: Mapping[str, Any]) -> Content | None:
        content = Content()
        for field, blanks in self._blanks:
            if (text := blanks.fill(variables)) is None:
                return None
            if len(text) > fields.MAX_LINE or not text.isprintable():  # Else it fits any field as it is.
                text = self._fitted(field, text)
            setattr(content, fields.ATTRIBUTES[field], text)
        return content

    def _fill_field(self, field: str, source: str, scope: dict[str, Any]) -> str:
        key = (source, field == "html")
        try:
            if (template := self._loaded.get(key)) is None:
                template = self._loaded[key] = (self._html if field == "html" else self._plain).load(source)
            # `Template.render` would copy the variables twice more.
            text = "".join(template.root_render_func(template.new_context(scope, shared=True)))
        except Exception as error:
            raise explain(error, self.where(field)) from None
        if not text.isascii() and _HALF_A_CHARACTER.search(text):
            raise RenderError(f"{self.where(field)} prints an escape like \\ud83d. Write the character itself.")
        return self._fitted(field, text)

    def _fitted(self, field: str, text: str) -> str:
        if len(text) > (limit := fields.limit_of(field)):
            raise fields.too_long(text, limit, self.where(field))
        return fields.one_line(text) if field in fields.ONE_LINE else text


def _all_blanks(sources: list[tuple[str, str]]) -> list[tuple[str, Blanks]]:
    """Each field's, or none if any field needs Jinja."""
    found = [(field, blanks) for field, source in sources if (blanks := Blanks.of(source))]
    return found if len(found) == len(sources) else []
