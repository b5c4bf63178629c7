"""Finds script where HTML has no tag for it: in an address, and in CSS."""

import re
import sys
from unicodedata import normalize

from tidings.rendering.css import statements
from tidings.rendering.tokens import decode

_SCRIPT = "javascript|jscript|livescript|mocha|vbscript"
# Any other scheme is taken for an app's. These hold a page of their own, or open a file or a program of the reader's.
_SCHEME = re.compile(
    rf"({_SCRIPT}|data|blob|file|filesystem|jar|mhtml|mk|ms-its|ms-msdt|ms-appinstaller|res|search-ms|view-source):"
)
_IN_CSS = re.compile(
    rf"""expression\( | (?:{_SCRIPT}): | -moz-binding: | -o-link:
       | (?<![a-z]-)behavior:(?!url\(["']?\#default\#vml["']?\)(?:[;}}!]|$)) | -ms-behavior:
       | (?:url\(["']?|@import["'])data:(?!image/|font/|application/(?:x-font|font|octet-stream|vnd\.ms-font))""",
    re.VERBOSE,
)
_UNSEEN = re.compile(r"[\x00-\x20\x7f\ufeff\ufffd]+")
_ESCAPE = re.compile(r"\\(?:([0-9A-Fa-f]{1,6})|(?=.))", re.DOTALL)
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)", re.DOTALL)


def running_scheme(url: str, *, is_image: bool) -> str | None:
    url = _plain(url)
    found = _SCHEME.match(url)
    return found[1] if found and not (is_image and url.startswith("data:image/")) else None


def without_scripts(css: str) -> str:
    """A sheet or a `style` attribute, less each declaration that holds script."""
    if not _has_script(css):
        return css
    parts = []
    for statement in statements(css):
        if not _has_script(text := statement.text):
            parts.append(text + statement.terminator)
        else:
            parts.append({"{": ":not(*){", "}": "}"}.get(statement.terminator, ""))
    css = "".join(parts)
    return "" if _has_script(css) else css


def _has_script(css: str) -> bool:
    """Mail programs differ on what is a comment, and inside <svg> they decode a sheet, so each reading is tried."""
    readings = {css, decode(css)}
    readings |= {_COMMENT.sub("", each) for each in readings}
    return any(_IN_CSS.search(_plain(_ESCAPE.sub(_unescaped, each))) for each in readings)


def _unescaped(escape: re.Match[str]) -> str:
    return chr(min(int(escape[1], 16), sys.maxunicode)) if escape[1] else ""


def _plain(text: str) -> str:
    return _UNSEEN.sub("", normalize("NFKC", text)).lower()
