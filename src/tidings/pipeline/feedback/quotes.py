"""Takes a message's secrets out of what a provider says about it, which any key that can read is shown."""

import re

from msgspec import to_builtins

from tidings.providers.redaction import HIDDEN, redact

# Letters of other scripts are kept apart, because Chinese and Japanese put no space before a code.
_WORD = re.compile(r"[A-Za-z0-9]+|[^\W\x00-\x7f]+")
_ENCODED = re.compile(r"(?=[\w+/-]*[0-9+/=])[A-Za-z0-9+/_-]{16,}=*|(?=\w*[A-Z]{3})\w{16,}")  # Base64 or hexadecimal.
_ESCAPES = re.compile(r"(?:\\u[0-9a-fA-F]{4}|\\[nrt]|%[0-9a-fA-F]{2}|=[89A-F][0-9A-F]|&#x?[0-9a-fA-F]+;)+")
_LINK = re.compile(r"((?:/|%2F)u(?:\\?/|%2F))[\w-]{8,}", re.IGNORECASE)
_CODES = re.compile(r"^(?:smtp; ?)?[245]\d\d\b|\b[245]\.\d{1,3}\.\d{1,3}\b|(?<=, )error \d+$", re.IGNORECASE)
_SHORTEST = 4  # A shorter word would be found inside others, so it is hidden only where it stands alone.


def without_link(detail: str, link: str) -> str:
    """Whoever has an unsubscribe link can change that person's preferences."""
    return redact(detail, [link.rpartition("/")[2]])


def without_words(detail: str, secret: object, public: object) -> str:
    """Hides each word that is somewhere in `secret`, unless it is also in `public`, such as a template's source."""
    words = _words(to_builtins(secret)) - _words(to_builtins(public))
    long = [word for word in words if len(word) >= _SHORTEST]

    def shown(match: re.Match[str]) -> str:
        word, is_cut_short = match[0].lower(), match.string.startswith(("…", "..."), match.end())
        is_part = len(word) >= _SHORTEST and any(each in word or each.startswith(word) for each in long)
        return HIDDEN if is_cut_short or is_part or word in words else match[0]

    return _WORD.sub(shown, _ENCODED.sub(HIDDEN, _ESCAPES.sub(HIDDEN, detail)))


def of_receipt(detail: str, *, sensitive: bool) -> str:
    """The message is no longer at hand to compare with, so of a sensitive one only the status codes are kept."""
    if not sensitive:
        return _LINK.sub(rf"\1{HIDDEN}", detail)
    return f"{' '.join(_CODES.findall(detail))} (The provider's words are left out, as the kind is sensitive.)".lstrip()


def _words(value: object) -> set[str]:
    if isinstance(value, dict | list | tuple):
        return {word for each in (value.values() if isinstance(value, dict) else value) for word in _words(each)}
    return set() if value is None else set(_WORD.findall(str(value).lower()))
