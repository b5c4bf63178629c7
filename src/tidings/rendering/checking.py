"""Refuses a template or a partial when it is saved, so that its faults do not wait for a send."""

import re
from collections.abc import Iterator, Mapping

from jinja2 import TemplateSyntaxError, nodes

from tidings.model.addresses import parse_locale
from tidings.model.parsing import check_depth
from tidings.model.problems import suggest
from tidings.model.templates import Content, TemplateDocument
from tidings.rendering import fields, sources
from tidings.rendering.engine import compile_source, parse
from tidings.rendering.envelope import check_envelope
from tidings.rendering.errors import RenderError
from tidings.rendering.markup import finish_html, is_mjml
from tidings.rendering.mistakes import mistakes_in
from tidings.rendering.options import FROM_A_PHONE, check_options
from tidings.rendering.push import shorten_push

MAX_SOURCE = 256_000
MAX_TEMPLATE = 2_000_000
MAX_TAGS = 20_000  # Compiling is slow for tags, and quick for the text between them.

_PARTIAL_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,99}")


def check_template(document: TemplateDocument, partials: Mapping[str, str]) -> dict[str, str]:
    """Normalises the keys of `locales` in place, and returns the partials that the template uses."""
    if not document.channels:
        raise RenderError("`channels` is empty. Add at least one, such as `email` or `sms`.")
    _normalise_locales(document)
    texts = [each for content in _contents(document) for each in _check_content(*content)]
    room, tags = MAX_TEMPLATE, MAX_TAGS
    used: dict[str, str] = {}
    trees: dict[str, nodes.Template] = {}
    for where, source in texts:  # It grows as partials are found.
        if (room := room - len(source)) < 0:
            raise RenderError(f"The template and its partials exceed {MAX_TEMPLATE:,} characters. Split it.")
        if (tags := tags - source.count("{{") - source.count("{%")) < 0:
            raise RenderError(f"The template and its partials have over {MAX_TAGS:,} tags. Split it.")
        trees[where] = tree = _check_source(source, where)
        for line, name in _partials_in(tree, where):
            if name not in partials:
                fix = suggest(name, partials)
                raise RenderError(f"{where}, line {line}, uses the unknown partial `{name[:100]}`. {fix}")
            if name not in used:
                used[name] = partials[name]
                texts.append((f"Partial `{name}`", partials[name]))
    for where, line, cause in mistakes_in(trees, without_link=list(_always_copied(document))):
        raise RenderError(f"{where}, line {line}, {cause}")
    return used


def check_partial(name: str, source: str) -> None:
    """The partials that it uses may be saved later; `check_template` looks for them."""
    if not _PARTIAL_NAME.fullmatch(name):
        raise RenderError(f"Rename the partial {name[:100]!r}: use up to 100 letters, digits, `_`, `-` and `.`.")
    where = f"Partial `{name}`"
    _partials_in(_check_source(source, where), where)


def _normalise_locales(document: TemplateDocument) -> None:
    locales: dict[str, dict[str, Content]] = {}
    for written, channels in document.locales.items():
        tag = parse_locale(written, f"locales.{written[:100]}")
        if tag in locales:
            raise RenderError(f"`locales` has {tag} twice, in two spellings. Keep one.")
        for channel in channels:
            if channel not in document.channels:
                raise RenderError(f"`locales.{tag}.{channel}` has nothing to fall back on. Add `channels.{channel}`.")
        locales[tag] = channels
    document.locales = locales


def _contents(document: TemplateDocument) -> Iterator[tuple[str, Content, str]]:
    for channel, content in document.channels.items():
        yield channel, content, f"channels.{channel}"
    for tag, channels in document.locales.items():
        for channel, content in channels.items():
            yield channel, content, f"locales.{tag}.{channel}"


def _check_content(channel: str, content: Content, path: str) -> list[tuple[str, str]]:
    """Returns each source in it, after where it is."""
    fields.check_fields(channel, content, path)
    check_depth(content.data, f"{path}.data")
    check_options(channel, content, path)
    if channel not in FROM_A_PHONE:
        check_envelope(content, path, is_final=_is_fixed)
    if channel == "push":
        least = fields.map_strings(content.data, "data", lambda _, text: "" if "{" in text else text)
        shorten_push(Content(data=least))
    return [(f"`{path}.{field}`", text) for field, text in fields.strings_of(content)]


def _is_fixed(source: str) -> bool:
    return "{" not in source


def _always_copied(document: TemplateDocument) -> Iterator[str]:
    """Where each source is that belongs to a mail which has a copy whatever its data."""
    for _, content, path in _contents(document):
        if any(each.strip() and _is_fixed(each) for each in content.copies):
            yield from (f"`{path}.{field}`" for field, _ in fields.strings_of(content))


def _check_source(source: str, where: str) -> nodes.Template:
    fields.check_length(source, MAX_SOURCE, where)
    if _is_fixed(source) and not is_mjml(source):
        return nodes.Template([])
    try:
        compile_source(source, None, False)
    except TemplateSyntaxError as error:
        cause = error.message or ""
        fix = "" if cause.endswith((".", "?")) else ". Correct it."
        raise RenderError(f"{where}, line {error.lineno}, has a syntax error: {cause}{fix}") from None
    tree = parse(source)
    if is_mjml(source) and "</mjml>" in source and sources.stands_alone(tree):
        finish_html(sources.sketch(tree), where)
    return tree


def _partials_in(tree: nodes.Template, where: str) -> list[tuple[int, str]]:
    """The line and name of each."""
    used = []
    for line, name in sources.references(tree):
        if name is None:
            raise RenderError(f'{where}, line {line}, must name one partial in quotes, like "base.html".')
        used.append((line, name))
    return used
