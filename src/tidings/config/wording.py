"""The preference page's words: those shipped in words/, and checks of the operator's own."""

import re
import tomllib
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from importlib.resources import files
from typing import TypeVar

from tidings.model.addresses import parse_locale
from tidings.model.problems import Invalid, suggest

T = TypeVar("T")

ENGLISH = "en"
PLACEHOLDER = re.compile(r"\{([^{}]*)\}")


@cache
def shipped() -> dict[str, dict[str, str]]:
    found = sorted((files("tidings.config") / "words").iterdir(), key=lambda file: file.name)
    return {file.name.removesuffix(".toml"): tomllib.loads(file.read_text("utf-8")) for file in found}


def by_language(table: Mapping[str, T], field: str) -> dict[str, T]:
    """The same table, with each language's tag checked and spelt as users' are."""
    parsed: dict[str, T] = {}
    for given, value in table.items():
        from langcodes import Language  # It is slow to load, and most commands and configurations never need it.

        tag = parse_locale(given, f"{field}.{given}")
        try:
            Language.get(tag)
        except ValueError as error:
            raise Invalid(f"`{field}.{given}` is not a language tag: {error}") from None
        if tag in parsed:
            raise Invalid(f"`{field}` has the language {tag} twice. Remove one.")
        parsed[tag] = value
    return parsed


def check_words(words: Mapping[str, str], channels: Collection[str], frequencies: Collection[str], field: str) -> None:
    english = {f"{sort}_{each}": "" for sort in ("channel", "by") for each in channels}
    english |= {f"digest_{each}": "" for each in frequencies} | shipped()[ENGLISH]
    for name, text in words.items():
        if name not in english:
            raise Invalid(f"Unknown field `{field}.{name}`. {suggest(name, english)}")
        if not text.strip():
            raise Invalid(f"`{field}.{name}` is empty. Write the words, or remove it.")
        allowed = set(PLACEHOLDER.findall(english[name]))
        if unknown := set(PLACEHOLDER.findall(text)) - allowed:
            raise Invalid(f"`{field}.{name}` cannot use {_braced(unknown)}. It has {_braced(allowed) or 'none'}.")


def _braced(names: Iterable[str]) -> str:
    return " and ".join(f"{{{name}}}" for name in sorted(names))
