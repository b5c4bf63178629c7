"""One channel of a template in one language, compiled and ready to be filled in."""

import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import jinja2

from tidings.model.problems import suggest
from tidings.model.templates import Content, Template
from tidings.rendering import blocks, fields
from tidings.rendering.budget import FUEL, refuel
from tidings.rendering.engine import FUNCTIONS, Engine
from tidings.rendering.envelope import has_envelope, settle_envelope
from tidings.rendering.errors import RenderError
from tidings.rendering.failures import explain
from tidings.rendering.filters import READER
from tidings.rendering.languages import Reader
from tidings.rendering.options import has_options, settle_options
from tidings.rendering.pieces import flattened, forget_pieces
from tidings.rendering.simple_template import SimpleTemplate

WORD = re.compile(r"(?:\w|[^\0-\x7f\s])+")  # `\w` alone would end a name at a vowel sign, as in दिन.
FUEL_FOR_COPIES = FUEL // 200  # They are also rendered in the transaction that claims a delivery.

Scope = dict[str, Any]


class Compiled:
    """It holds nothing of any one message, so threads share it."""

    def __init__(self, template: Template, channel: str, locale: str | None) -> None:
        channels = template.document.locales[locale] if locale else template.document.channels
        if channel not in channels:
            raise RenderError(f"Template `{template.name}` has no {channel}. {suggest(channel, channels)}")
        content, given = channels[channel], fields.fields_of(channels[channel])
        self.locale = locale
        self._template = template
        self._path = f"locales.{locale}.{channel}" if locale else f"channels.{channel}"
        self._has_envelope = channel == "email" and has_envelope(content)
        self._channel, self._has_options = channel, has_options(channel, content)
        self._markup = blocks.markup_paths(content.blocks or [])
        self._html = given.pop("html", None)
        self._copies = {name: given.pop(name) for name in fields.COPIES if name in given}
        self._sources = given
        is_plain = self._html is None and not self._copies and given.keys().isdisjoint(fields.NESTED)
        self._simple = _all_simple(given) if is_plain else []
        self._loaded: dict[tuple[str, bool], jinja2.Template] = {}
        texts = [*template.partials.values(), *(text for _, text in fields.strings_of(content))]
        self.size = sum(map(len, texts))
        # Jinja copies the variables at each include, so it is given only those that are mentioned.
        self._words = frozenset(word for text in texts for word in WORD.findall(text))
        self._functions = {name: function for name, function in FUNCTIONS.items() if name in self._words}

    def where(self, field: str) -> str:
        return f"`{self._path}.{field}` of template `{self._template.name}`"

    def fill(self, variables: Mapping[str, Any], reader: Reader) -> tuple[Content, list[str]]:
        """Also gives the pieces that its `html` was joined from."""
        content, pieces = self._simple and self._fill_simple(variables), list[str]()
        if not content:
            scope = self._scope(variables, reader)
            content = self.copies(variables, reader) if self._copies else Content()
            if content.copies:  # Whoever has the link can change the recipient's preferences.
                scope.pop("unsubscribe_url", None)
            refuel()
            self._fill_fields(content, self._sources, scope)
            if self._html is not None:
                pieces = self._run("html", self._html, scope)
                content.html = self._joined("html", pieces)
        if self._has_envelope:
            settle_envelope(content, self._path)
        if self._has_options:
            settle_options(self._channel, content, self._path)
        return content, pieces

    def copies(self, variables: Mapping[str, Any], reader: Reader) -> Content:
        """With `cc` and `bcc` alone."""
        content = Content()
        refuel(FUEL_FOR_COPIES)
        self._fill_fields(content, self._copies, self._scope({**variables, "unsubscribe_url": None}, reader))
        settle_envelope(content, self._path)
        return content

    @cached_property
    def _engines(self) -> dict[bool, Engine]:
        return {html: Engine(self._template.partials, html=html) for html in (False, True)}

    def _scope(self, variables: Mapping[str, Any], reader: Reader) -> Scope:
        return {**self._functions, READER: reader} | {
            name: variables[name] for name in variables if name in self._words
        }

    def _fill_simple(self, variables: Mapping[str, Any]) -> Content | None:
        content = Content()
        for field, simple in self._simple:
            if (text := simple.fill(variables)) is None:
                return None
            if len(text) > fields.MAX_LINE or not text.isprintable():  # Else it fits any field as it is.
                text = self._fitted(field, text)
            setattr(content, fields.ATTRIBUTES[field], text)
        return content

    def _fill_fields(self, content: Content, sources: Mapping[str, Any], scope: Scope) -> None:
        def fill_one(path: str, source: str) -> str:
            if "{" not in source and path not in sources:
                return source
            pieces = self._run(path, source, scope)
            return self._joined(path, blocks.for_slack(pieces) if path in self._markup else pieces)

        for field, source in sources.items():
            setattr(content, fields.ATTRIBUTES[field], fields.map_strings(source, field, fill_one))

    def _run(self, field: str, source: str, scope: Scope) -> list[str]:
        escapes = field == "html" or field in self._markup
        key = (source, escapes)
        try:
            if (template := self._loaded.get(key)) is None:
                template = self._loaded[key] = self._engines[escapes].load(source)
            # `Template.render` would copy the variables twice more.
            return flattened(template.root_render_func(template.new_context(scope, shared=True)))
        except Exception as error:
            raise explain(error, self.where(field)) from None
        finally:
            forget_pieces()

    def _joined(self, field: str, pieces: list[str]) -> str:
        text = "".join(pieces)
        try:
            text.encode()  # No encoding can carry half of a character.
        except UnicodeEncodeError:
            raise RenderError(
                f"{self.where(field)} prints an escape like \\ud83d. Write the character itself."
            ) from None
        return self._fitted(field, text)

    def _fitted(self, field: str, text: str) -> str:
        if len(text) > (limit := fields.limit_of(field)):
            raise fields.too_long(text, limit, self.where(field))
        return fields.one_line(text) if field in fields.ONE_LINE else text


def _all_simple(sources: Mapping[str, str]) -> list[tuple[str, SimpleTemplate]]:
    """Each field's, or none if any field needs Jinja."""
    found = [(field, simple) for field, source in sources.items() if (simple := SimpleTemplate.of(source))]
    return found if len(found) == len(sources) else []
