"""Finds which CSS selectors match which tags, and in what order they win."""

import re
from collections.abc import Sequence

import css_inline

from tidings.rendering.css import TooIntricate
from tidings.rendering.tokens import Token

_MAX_PARENTHESES = 32  # The library reads them by recursion.
_MAX_PAIRS = 2_000_000  # Of a selector and a tag.
_MAX_WORK = 1_000_000_000  # The library's time grows with the square of the selectors that match one tag.

# Always true, and as specific as the test that it stands in for.
_ANY = ":not([data-no-such-attribute])"
_STRUCTURAL = r"root|(?:first|last|only)-(?:child|of-type)|nth-(?:last-)?(?:child|of-type)|not|is|where"
_TEST = re.compile(
    rf"""\\. | (?P<content> \[\s*+(?:href|src|alt|title|style)\s*+[~|^$*]?= [^\]]*+\]? ) | \[[^\]]*+\]?
       | (?P<element> ::|:(?:before|after|first-line|first-letter)\b )
       | (?P<state> :(?!(?:{_STRUCTURAL})(?![\w-]))[\w-]++ (?:\((?:[^()]++|\([^()]*+\)?)*+\)?)? )""",
    re.VERBOSE | re.IGNORECASE,
)
_NEGATION = re.compile(r":not\((?:[^()]++|\([^()]*+\)?)*+\)?", re.IGNORECASE)
_RESULT = re.compile(r' style="((?:--s\d+: ?1;)+)--tag: ?(\d+)')
_NUMBER = re.compile(r"--s(\d+)")


def is_settled(selector: str) -> bool:
    """Whether the tags alone say what it matches: not the reader (`:hover`), a text (`:empty`) or a link's address."""
    return not any(test.lastgroup for test in _TEST.finditer(selector))


def widened(selector: str) -> str:
    """A selector that matches whatever this one might. It is empty where no `style` attribute could compete."""
    if selector.count("(") > _MAX_PARENTHESES:
        raise TooIntricate
    if any(test.lastgroup == "element" for test in _TEST.finditer(selector)):
        return ""
    selector = _NEGATION.sub(lambda found: found[0] if is_settled(found[0]) else _ANY, selector)
    return _TEST.sub(lambda test: _ANY if test.lastgroup else test[0], selector)


def matches(page: Sequence[Token], selectors: Sequence[str]) -> dict[int, tuple[int, ...]]:
    """For the index of each start tag, the indexes of the `widened` selectors that match it, the weakest first.

    css-inline builds the tree and matches. It is given a rule for each selector that sets a property named after it,
    so the `style` that it writes on each element is the answer.
    """
    pairs = len(selectors) * sum(token.kind == "start" for token in page)
    if pairs > _MAX_PAIRS or pairs * len(selectors) > _MAX_WORK:
        raise TooIntricate
    sheet = "".join(f"{each}{{--s{index}:1}}" for index, each in enumerate(selectors) if each)
    inliner = css_inline.CSSInliner(
        inline_style_tags=False,
        keep_style_tags=True,
        keep_link_tags=True,
        load_remote_stylesheets=False,
        extra_css=sheet,
    )
    try:
        styled = inliner.inline("<!doctype html>" + "".join(map(_numbered, range(len(page)), page)))
    except css_inline.InlineError:
        raise TooIntricate from None
    found = _RESULT.findall(styled)
    read = {style: tuple(map(int, _NUMBER.findall(style))) for style in {style for style, _ in found}}
    # A parser copies a <b> that is left open into the next paragraph. The first is the one that was written.
    return {int(index): read[style] for style, index in reversed(found)}


def _numbered(index: int, token: Token) -> str:
    if token.kind == "start":
        return f'<{token.name} style="--tag:{index}" {token.inside}>'  # Of two `style` attributes, the first counts.
    if token.kind == "raw":
        return f"<{token.name}></{token.name}>"
    return f"</{token.name}>" if token.kind == "end" else ""
