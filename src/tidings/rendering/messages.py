"""Makes one channel's message, from a template or from literal content."""

from collections.abc import Mapping
from threading import Lock
from typing import Any, TypedDict, Unpack

from cachetools import FIFOCache
from msgspec import Struct
from msgspec.structs import replace

from tidings.model.parsing import check_depth
from tidings.model.templates import Content, Template, TemplateDocument
from tidings.rendering import blocks, fields
from tidings.rendering.compiled import Compiled
from tidings.rendering.envelope import settle_envelope
from tidings.rendering.languages import Reader, choose_translation, reader_for
from tidings.rendering.options import check_options, has_options, settle_options
from tidings.rendering.plaintext import text_of
from tidings.rendering.push import shorten_push
from tidings.rendering.sanitising import sanitise
from tidings.rendering.skeletons import finish

RESERVED = frozenset({"user", "unsubscribe_url", "count", "items"})
CACHED_SOURCE = 100_000_000  # Characters: some 5,000 newsletters, or 25,000 short messages.
_OVERHEAD = 4000  # What one takes beside its source.

# Keyed by identity. Each entry holds its template, so no other object can be given that address.
_cache = FIFOCache[tuple[int, str, str | None], Compiled](CACHED_SOURCE, lambda each: each.size + _OVERHEAD)
_cache_lock = Lock()


class Place(TypedDict):
    locale: str
    timezone: str
    default_locale: str | None  # The language of a template's `channels`, if the configuration states it.


class Rendered(Struct):
    content: Content
    locale: str | None  # The key of `locales` that was used, or None for `channels`.


def channels_of(document: TemplateDocument) -> list[str]:
    return list(document.channels)


def render(template: Template, channel: str, variables: Mapping[str, Any], **place: Unpack[Place]) -> Rendered:
    compiled, reader = _compiled(template, channel, **place)
    content, pieces = compiled.fill(variables, reader)
    if content.html is not None:
        content.html, text = finish(pieces, compiled.where("html"), with_text=not content.text)
        content.text = content.text or text
    return Rendered(shorten_push(content) if channel == "push" else content, compiled.locale)


def trial(template: Template, channel: str, variables: Mapping[str, Any], **place: Unpack[Place]) -> None:
    """Raises what `render` would for these variables, without the cost of finishing the HTML."""
    compiled, reader = _compiled(template, channel, **place)
    content, _ = compiled.fill(variables, reader)
    if channel == "push":
        shorten_push(content)


def render_copies(template: Template, variables: Mapping[str, Any], **place: Unpack[Place]) -> Content:
    """A mail's `cc` and `bcc` alone, at little cost."""
    compiled, reader = _compiled(template, "email", **place)
    return compiled.copies(variables, reader)


def literal(channel: str, content: Content, removed: dict[str, list[str]] | None = None) -> Content:
    """Where sanitising takes something out of the HTML, `removed` is told what, under the channel's name."""
    where = f"content.{channel}"
    check_depth(content.data, f"{where}.data")
    if content.blocks:
        check_depth(content.blocks, f"{where}.blocks")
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
    if channel == "email":
        settle_envelope(content, where)
    elif has_options(channel, content):
        check_options(channel, content, where)
        content.blocks = content.blocks and blocks.escaped(content.blocks)
        settle_options(channel, content, where)
    return _complete(channel, content)


def _complete(channel: str, content: Content) -> Content:
    if content.html is not None and not content.text:
        content.text = text_of(content.html)
    return shorten_push(content) if channel == "push" else content


def _compiled(
    template: Template, channel: str, locale: str, timezone: str, default_locale: str | None
) -> tuple[Compiled, Reader]:
    chosen = None
    if locales := template.document.locales:
        translations = tuple(tag for tag, channels in locales.items() if channel in channels)
        chosen = choose_translation(locale, translations, default_locale)
    key = (id(template), channel, chosen)
    try:
        compiled = _cache[key]
    except KeyError:
        compiled = Compiled(template, channel, chosen)
        if template.id:  # A draft is rendered once.
            with _cache_lock:
                _cache[key] = compiled
    return compiled, reader_for(locale, timezone, chosen or default_locale, channel == "sms")
