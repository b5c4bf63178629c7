"""Finds the links in a finished message, so that each can be replaced."""

import html
import re
from collections.abc import Callable

from msgspec.structs import replace

from tidings.model.templates import Content

_ANCHOR = re.compile(r"""<a\s(?:[^<>"']|"[^"]*"|'[^']*')*>""", re.IGNORECASE)
_HREF = re.compile(r"""(\shref\s*=\s*)(?:"([^"]*)"|'([^']*)'|([^\s"'>]+))""", re.IGNORECASE)
_IN_TEXT = re.compile(r"""\bhttps?://[^\s<>"|]+""", re.IGNORECASE)
_ON_THE_WEB = re.compile(r"https?://\S", re.IGNORECASE)
_CLOSING = {")": "(", "]": "[", "}": "{"}


def with_links(content: Content, change: Callable[[str], str], *, in_text: bool) -> Content:
    """`change` is given each link to the web. An anchor with the attribute `data-untracked` is left alone."""
    kept = set[str]()  # In the text as well, then.

    def on_web(url: str) -> str:
        return change(url) if _ON_THE_WEB.match(url) and url not in kept else url

    def in_anchor(anchor: re.Match[str]) -> str:
        if not (href := _HREF.search(tag := anchor[0])):
            return tag
        url = _unescaped((href[2] or href[3] or href[4] or "").strip())
        if "data-untracked" in tag:
            kept.add(url)
        new = on_web(url)
        return tag if new == url else f'{tag[: href.start()]}{href[1]}"{html.escape(new)}"{tag[href.end() :]}'

    def in_sentence(found: re.Match[str]) -> str:
        url = _without_punctuation(found[0])
        return on_web(url) + found[0][len(url) :]

    return replace(
        content,
        html=content.html and _ANCHOR.sub(in_anchor, content.html),
        text=_IN_TEXT.sub(in_sentence, content.text) if content.text and in_text else content.text,
        url=content.url and on_web(content.url),
    )


def _unescaped(attribute: str) -> str:
    """As in a browser, `&copy=1` stays as it is, though `html.unescape` alone would make a sign of it."""
    return re.sub(r"&#?\w+;", lambda entity: html.unescape(entity[0]), attribute)


def _without_punctuation(url: str) -> str:
    """That of the sentence around it. A bracket that the link itself has opened is its own."""
    unopened = {closing: url.count(closing) - url.count(opening) for closing, opening in _CLOSING.items()}
    end = len(url)
    while (last := url[end - 1]) in ".,;:!?'’”»。、）" or unopened.get(last, 0) > 0:
        unopened[last] = unopened.get(last, 0) - 1
        end -= 1
    return url[:end]
