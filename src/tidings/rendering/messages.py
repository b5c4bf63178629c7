"""Makes one channel's message, from a template or from literal content."""

from collections.abc import Mapping
from threading import Lock
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from tidings.model.parsing import check_depth
from tidings.model.templates import Content, Template, TemplateDocument
from tidings.rendering import fields
from tidings.rendering.compiled import Compiled
from tidings.rendering.markup import finish_html
from tidings.rendering.plaintext import text_of
from tidings.rendering.push import shorten_push
from tidings.rendering.sanitising import sanitise

RESERVED = frozenset({"user", "unsubscribe_url", "count", "items"})
CACHE_SIZE = 1024

# Keyed by identity. Each entry holds its template, so no other object can be given that address.
_cache: dict[tuple[int, str, str | None], Compiled] = {}
_cache_lock = Lock()


class Rendered(Struct):
    content: Content
    locale: str | None  # The key of `locales` that was used, or None for `channels`.


def channels_of(document: TemplateDocument) -> list[str]:
    return list(document.channels)


def render(
    template: Template,
    channel: str,
    variables: Mapping[str, Any],
    *,
    locale: str,
    timezone: str,
    default_locale: str | None = None,
) -> Rendered:
    """`default_locale` is the language of `channels`, whose plurals must not follow another's rules."""
    compiled = _compiled(template, channel, locale)
    content = compiled.fill(variables, locale, timezone, default_locale)
    if content.html is not None:
        content.html = finish_html(content.html, compiled.where("html"))
    return Rendered(_complete(channel, content), compiled.locale)


def trial(
    template: Template,
    channel: str,
    variables: Mapping[str, Any],
    *,
    locale: str,
    timezone: str,
    default_locale: str | None = None,
) -> None:
    """Raises what `render` would for these variables, without the cost of finishing the HTML."""
    content = _compiled(template, channel, locale).fill(variables, locale, timezone, default_locale)
    if channel == "push":
        shorten_push(content)


def literal(channel: str, content: Content, removed: dict[str, list[str]] | None = None) -> Content:
    """Where sanitising takes something out of the HTML, `removed` is told what, under the channel's name."""
    where = f"content.{channel}"
    check_depth(content.data, f"{where}.data")
    content = replace(content)
    for field, text in fields.strings_of(content):
        fields.check_length(text, fields.limit_of(field), f"`{where}.{field}`")
        if field in fields.ONE_LINE:
            setattr(content, fields.ATTRIBUTES[field], fields.one_line(text))
    if content.html is not None:
        content.html, names = sanitise(content.html, f"`{where}.html`")
        if names and removed is not None:
            removed[channel] = names
    fields.check_fields(channel, content, where)
    return _complete(channel, content)


def _complete(channel: str, content: Content) -> Content:
    if content.html is not None and not content.text:
        content.text = text_of(content.html)
    return shorten_push(content) if channel == "push" else content


def _choose_locale(document: TemplateDocument, channel: str, locale: str) -> str | None:
    while locale and document.locales:
        if channel in document.locales.get(locale, ()):
            return locale
        locale = locale.rpartition("-")[0]
    return None


def _compiled(template: Template, channel: str, locale: str) -> Compiled:
    chosen = _choose_locale(template.document, channel, locale)
    key = (id(template), channel, chosen)
    if compiled := _cache.get(key):
        return compiled
    compiled = Compiled(template, channel, chosen)
    if template.id:  # A draft is rendered once.
        with _cache_lock:
            if len(_cache) >= CACHE_SIZE:
                del _cache[next(iter(_cache))]
            _cache[key] = compiled
    return compiled
