"""Refuses a template or a partial when it is saved, so that its faults do not wait for a send."""

import re
from collections.abc import Iterator, Mapping

from jinja2 import TemplateSyntaxError, nodes
from minijinja import TemplateError

from tidings.model.addresses import parse_locale
from tidings.model.parsing import check_depth
from tidings.model.problems import suggest
from tidings.model.templates import Content, TemplateDocument
from tidings.rendering import fields, sources
from tidings.rendering.engine import new_engine
from tidings.rendering.errors import RenderError

MAX_SOURCE = 256_000
MAX_TEMPLATE = 2_000_000
MAX_DATA_EXPRESSIONS = 100

_PARTIAL_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,99}")


def check_template(document: TemplateDocument, partials: Mapping[str, str]) -> dict[str, str]:
    """Normalises the keys of `locales` in place, and returns the partials that the template uses."""
    if not document.channels:
        raise RenderError("`channels` is empty. Add at least one, such as `email` or `sms`.")
    _normalise_locales(document)
    texts = [each for content in _contents(document) for each in _check_content(*content)]
    room = MAX_TEMPLATE
    used: dict[str, str] = {}
    for where, source in texts:  # It grows as partials are found.
        if (room := room - len(source)) < 0:
            raise RenderError(f"The template and its partials exceed {MAX_TEMPLATE:,} characters. Split it.")
        for line, name in _check_source(source, where):
            if name not in partials:
                fix = suggest(name, partials)
                raise RenderError(f"{where}, line {line}, uses the unknown partial `{name[:100]}`. {fix}")
            if name not in used:
                used[name] = partials[name]
                texts.append((f"Partial `{name}`", partials[name]))
    return used


def check_partial(name: str, source: str) -> None:
    """The partials that it uses may be saved later; `check_template` looks for them."""
    if not _PARTIAL_NAME.fullmatch(name):
        raise RenderError(
            f"Rename the partial {name[:100]!r}: use up to 100 letters, digits, `_`, `-` and `.`."
        )
    _check_source(source, f"Partial `{name}`")


def _normalise_locales(document: TemplateDocument) -> None:
    locales: dict[str, dict[str, Content]] = {}
    for written, channels in document.locales.items():
        tag = parse_locale(written, f"locales.{written[:100]}")
        if tag in locales:
            raise RenderError(f"`locales` has {tag} twice, in two spellings. Keep one.")
        for channel in channels:
            if channel not in document.channels:
                raise RenderError(
                    f"`locales.{tag}.{channel}` has nothing to fall back on. Add `channels.{channel}`."
                )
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
    strings = list(fields.strings_of(content))
    if sum(field.startswith("data") and "{" in text for field, text in strings) > MAX_DATA_EXPRESSIONS:
        raise RenderError(f"`{path}.data` has over {MAX_DATA_EXPRESSIONS} strings to render. Use fewer.")
    return [(f"`{path}.{field}`", text) for field, text in strings]


def _check_source(source: str, where: str) -> list[tuple[int, str]]:
    """Returns the line and name of each partial that the source uses."""
    fields.check_length(source, MAX_SOURCE, where)
    if "{" not in source:
        return []
    tree = _parse(source, where)
    used = []
    for line, name in sources.references(tree):
        if name is None:
            raise RenderError(f'{where}, line {line}, must name one partial in quotes, like "base.html".')
        used.append((line, name))
    return used


def _parse(source: str, where: str) -> nodes.Template:
    try:
        new_engine({"source": source}, html=False)
        return sources.parse(source)
    except TemplateError as error:
        line, cause = error.line, error.detail
    except TemplateSyntaxError as error:
        line, cause = error.lineno, error.message
    except RecursionError:
        raise RenderError(f"{where} is nested too deeply. Simplify it.") from None
    raise RenderError(f"{where}, line {line}, has a syntax error: {(cause or '').rstrip('.')}. Correct it.")
