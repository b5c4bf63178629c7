"""Makes text from the far side fit to store and show: short, printable and free of credentials."""

import html
import json
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import groupby
from urllib.parse import parse_qsl, quote, quote_plus, unquote, urlsplit

import msgspec

MAX_DETAIL = 300
HIDDEN = "[hidden]"

# An echo may be cut short or wrapped, so any run of this many characters of a credential is hidden.
_RUN = 12
# Shorter spellings turn up inside ordinary words, and are hidden only where they stand alone.
_WORD = 6
_READ = 4 * MAX_DETAIL
_SECRET_NAME = re.compile(r"(^|_)(secret|password|token|key)s?$|^secret_")
_JWT = re.compile(r"eyJ[\w-]{8,}(\.[\w-]*){0,2}")


def redact(text: str, credentials: Iterable[str]) -> str:
    text = text[:_READ]
    hidden = [False] * len(text)
    for start, end in _echoes(text, credentials):
        hidden[start:end] = [True] * (end - start)
    runs = groupby(zip(text, hidden, strict=True), key=lambda pair: pair[1])
    shown = "".join(HIDDEN if hide else "".join(char for char, _ in run) for hide, run in runs)
    line = " ".join(printable(shown).split())
    return line if len(line) <= MAX_DETAIL else line[: MAX_DETAIL - 1] + "…"


def printable(text: str) -> str:
    return text if text.isprintable() else "".join(char if char.isprintable() else " " for char in text)


def credentials_in(options: msgspec.Struct) -> list[str]:
    """The options that are named like credentials, and those that are written into a URL."""
    found: list[str] = []
    for name, value in msgspec.structs.asdict(options).items():
        for text in value if isinstance(value, list) else [value]:
            if isinstance(text, str):
                found += [text] if _SECRET_NAME.search(name) else _credentials_in_url(text)
    return found


def _credentials_in_url(text: str) -> list[str]:
    if not text.startswith(("http://", "https://")):
        return []
    url = urlsplit(text)
    return [unquote(url.password or url.username or ""), *(value for _, value in parse_qsl(url.query))]


def _echoes(text: str, credentials: Iterable[str]) -> Iterator[tuple[int, int]]:
    yield from (match.span() for match in _JWT.finditer(text))
    for credential in filter(None, map(str.strip, credentials)):
        runs, short = _traces(credential)
        yield from ((at, at + _RUN) for at in range(len(text) - _RUN + 1) if text[at : at + _RUN] in runs)
        yield from (match.span() for pattern in short for match in pattern.finditer(text))


@lru_cache(maxsize=256)
def _traces(credential: str) -> tuple[frozenset[str], list[re.Pattern[str]]]:
    """Every run of the long spellings, and a pattern for each short one."""
    spellings = _spellings(credential)
    runs = frozenset(each[at : at + _RUN] for each in spellings for at in range(len(each) - _RUN + 1))
    short = [
        re.compile(re.escape(each) if len(each) >= _WORD else rf"(?<![^\W_]){re.escape(each)}(?![^\W_])")
        for each in spellings
        if 0 < len(each) < _RUN
    ]
    return runs, short


def _spellings(credential: str) -> set[str]:
    raw = credential.encode(errors="replace")
    in_json = json.dumps(credential)[1:-1]
    escaped = {quote(raw), quote(raw, safe=""), quote_plus(raw)}
    escaped |= {re.sub("%..", lambda match: match[0].lower(), each) for each in escaped}
    escaped |= {in_json, in_json.replace("/", "\\/"), json.dumps(credential, ensure_ascii=False)[1:-1]}
    escaped |= {html.escape(credential), repr(credential)[1:-1], repr(raw)[2:-1], raw.decode("latin-1")}
    cased = {credential, credential.lower(), credential.upper(), raw.hex(), raw.hex().upper()}
    based = {_base64_at(offset, raw) for offset in range(3)} | {b64encode(raw).decode().rstrip("=")}
    return escaped | cased | based | {each.replace("+", "-").replace("/", "_") for each in based}


def _base64_at(offset: int, raw: bytes) -> str:
    """The characters that `raw` alone decides, inside longer base64 such as Basic's `user:password`."""
    return b64encode(bytes(offset) + raw).decode()[(offset * 4 + 2) // 3 : (offset + len(raw)) * 4 // 3]
