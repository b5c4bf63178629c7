"""Slack's blocks. Only a text object of the type `mrkdwn` has markup, so that is where users' text must be escaped."""

import html
from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import Any

from markupsafe import Markup

from tidings.model.parsing import check_depth
from tidings.rendering.errors import RenderError

MAX_BLOCKS = 50  # As many as Slack takes in a message.

Blocks = list[dict[str, Any]]


def check_blocks(blocks: Blocks, path: str) -> None:
    check_depth(blocks, path)
    if len(blocks) > MAX_BLOCKS:
        raise RenderError(f"`{path}` may have {MAX_BLOCKS} blocks. Remove some.")
    for where, each in _objects(blocks, path):
        kind = each.get("type")
        if isinstance(kind, str) and "{" in kind:
            raise RenderError(f"`{where}.type` decides what is escaped, so it cannot hold Jinja. Write it out.")
        if kind == "markdown":
            raise RenderError(f"`{where}` is a `markdown` block, in which text cannot be escaped. Use a `section`.")
    for index, block in enumerate(blocks):
        if "type" not in block:
            raise RenderError(f"`{path}[{index}]` has no `type`. Add one, such as `section`.")


def markup_paths(blocks: Blocks) -> frozenset[str]:
    """Where Slack reads markup, each as `map_strings` writes it."""
    return frozenset(f"{where}.text" for where, _ in _markup(blocks))


def for_slack(pieces: list[str]) -> list[str]:
    """From the pieces that Jinja has escaped for HTML, in which each printed value is `Markup`."""
    fitted: list[str] = []
    for piece in filter(None, pieces):
        # `<{{ link }}|Open>` is meant for a link, and would become a mention with a value like `!channel`.
        if (
            isinstance(piece, Markup)
            and piece.lstrip().startswith(("!", "@", "#"))
            and fitted
            and fitted[-1][-1] == "<"
        ):
            fitted[-1] = fitted[-1][:-1] + "&lt;"
        fitted.append(str(piece).replace("&#34;", '"').replace("&#39;", "'"))  # Slack reads no entity for a quote.
    return fitted


def escaped(blocks: Blocks) -> Blocks:
    """For literal content, where nothing tells the sender's markup from a user's text."""
    return _changed(blocks, lambda text: html.escape(text, quote=False))


def unescaped(blocks: Blocks) -> Blocks:
    """For rendered blocks that are to be sent as literal content, which escapes them anew."""
    return _changed(blocks, html.unescape)


def stop_guessing(blocks: Blocks) -> None:
    """Unless markup is `verbatim`, Slack turns a bare @here in it into a mention."""
    for _, each in _markup(blocks):
        each.setdefault("verbatim", True)


def _changed(blocks: Blocks, change: Callable[[str], str]) -> Blocks:
    for _, each in _markup(copy := deepcopy(blocks)):
        each["text"] = change(each["text"])
    return copy


def _markup(blocks: Blocks) -> list[tuple[str, dict[str, Any]]]:
    found = _objects(blocks, "blocks")
    return [(where, each) for where, each in found if each.get("type") == "mrkdwn" and type(each.get("text")) is str]


def _objects(value: object, path: str) -> Iterator[tuple[str, dict[str, Any]]]:
    if isinstance(value, dict):
        yield path, value
        for key, item in value.items():
            yield from _objects(item, f"{path}.{key}")
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _objects(item, f"{path}[{index}]")
