"""Finds script where HTML has no tag for it: in an address, and in CSS."""

import re
import sys

from tidings.rendering.css import statements, without_comments
from tidings.rendering.tokens import decode

_SCRIPT = ("javascript", "jscript", "livescript", "mocha", "vbscript")
# These hold a page of their own, or open a file or a program of the reader's. Any other scheme is taken for an app's.
_LOCAL = (
    "blob", "data", "file", "filesystem", "jar", "mhtml", "mk", "ms-appinstaller", "ms-its", "ms-msdt", "res",
    "ms-officecmd", "search", "search-ms", "view-source",
)  # fmt: skip
_IMAGE_OR_FONT = r"data:(?:image/|font/|application/(?:x-font|font|octet-stream|vnd\.ms-font))"
_LOCAL_URL = rf"(?!{_IMAGE_OR_FONT})(?:{'|'.join(_LOCAL)}):"
# Searching for each on its own is several times quicker than for all at once.
_IN_CSS = [
    re.compile(pattern)
    for pattern in (
        *(f"{scheme}:(?<![.#-]{scheme}:)" for scheme in _SCRIPT),  # But `.mocha:hover` and `--mocha:` are names.
        r"expression\(",
        r"-(?:moz-binding|ms-behavior|o-link):",
        r"""behavior:(?<![a-z]-behavior:)(?!url\(["']?#default#vml["']?\)(?:[;}!]|$))""",
        rf"""url\(["']?{_LOCAL_URL}""",
        rf"""@import["']{_LOCAL_URL}""",
    )
]
_UNSEEN = dict.fromkeys([*range(0x21), 0x7F, 0xFEFF, 0xFFFD])
# Mail programs that draw with Internet Explorer read these as ASCII: full-width forms and small capitals.
_LOOKALIKES = {code + 0xFEE0: code for code in range(0x21, 0x7F)} | str.maketrans("\u026a\u0274\u0280", "inr")
_PLAIN = _UNSEEN | _LOOKALIKES
_ESCAPE = re.compile(r"\\(?:([0-9A-Fa-f]{1,6})|(?=.))", re.DOTALL)
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)", re.DOTALL)


def running_scheme(url: str, *, is_image: bool) -> str | None:
    scheme, colon, rest = _plain(url).partition(":")
    if is_image and scheme == "data" and rest.startswith("image/"):
        return None
    return scheme if colon and scheme in _SCRIPT + _LOCAL else None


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
    readings |= {_COMMENT.sub("", each) for each in readings} | set(map(without_comments, readings))
    plain = [_plain(_ESCAPE.sub(_unescaped, each)) for each in readings]
    return any(pattern.search(each) for each in plain for pattern in _IN_CSS)


def _unescaped(escape: re.Match[str]) -> str:
    return chr(min(int(escape[1], 16), sys.maxunicode)) if escape[1] else ""


def _plain(text: str) -> str:
    return "".join(text.split()).translate(_PLAIN).lower()
