"""The preference page's words: those shipped in words/, the operator's own, and which of them a reader gets."""

import re
import tomllib
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import TypeVar

from babel.localedata import locale_identifiers
from langcodes import Language, closest_supported_match

from tidings.config.settings import Settings
from tidings.model.addresses import parse_locale
from tidings.model.problems import Invalid, suggest

T = TypeVar("T")

ENGLISH = "en"
PLACEHOLDER = re.compile(r"\{([^{}]*)\}")

_NEAR = 9  # In CLDR's distances: another region or another name for the language, and not a neighbouring language.
_RIGHT_TO_LEFT = frozenset({"Adlm", "Arab", "Hebr", "Nkoo", "Rohg", "Syrc", "Thaa"})


class Wording:
    """For a reader who wants these languages, best first. After them come `defaults.locale` and English."""

    def __init__(self, settings: Settings, wanted: Sequence[str]) -> None:
        self._settings, self._wanted = settings, [*wanted, settings.defaults.locale, ENGLISH]
        own = settings.preference_page.words
        self.language = self._nearest([*shipped(), *own]) or ENGLISH
        self.direction = "rtl" if Language.get(self.language).maximize().script in _RIGHT_TO_LEFT else "ltr"
        self._words: dict[str, str] = {}
        for language in (ENGLISH, *_beginnings(self.language)):
            self._words |= shipped().get(language, {}) | own.get(language, {})

    def say(self, name: str, **values: str) -> str:
        return PLACEHOLDER.sub(lambda match: values[match[1]], self._words[name])

    def kind(self, name: str) -> str:
        title = self._settings.kinds[name].title
        if isinstance(title, dict):
            title = title.get(self._nearest(list(title)) or next(iter(title), ""))
        return title or (self.say("default_kind") if name == "default" else _spelt_out(name))

    def kinds(self, names: Iterable[str]) -> str:
        return ", ".join(map(self.kind, names))

    def channel(self, name: str) -> str:
        return self._words.get(f"channel_{name}") or _spelt_out(name)

    def by(self, channel: str) -> str:
        """Such as "by email". Many languages inflect the channel's name here, so it has words of its own."""
        return self._words.get(f"by_{channel}") or self.say("by", channel=self.channel(channel))

    def _nearest(self, offered: list[str]) -> str | None:
        known = _known_tags() | {tag.lower() for tag in offered}
        for wanted in self._wanted:
            # The matcher remembers every tag that it is given, and a browser may send any, so it gets only known ones.
            tags = [tag for tag in _beginnings(wanted.lower().replace("_", "-")) if tag in known]
            if tags and (found := closest_supported_match(tags[-1], offered, _NEAR)):
                return found
        return None


@cache
def shipped() -> dict[str, dict[str, str]]:
    found = sorted((files("tidings.config") / "words").iterdir(), key=lambda file: file.name)
    return {file.name.removesuffix(".toml"): tomllib.loads(file.read_text("utf-8")) for file in found}


def by_language(table: Mapping[str, T], field: str) -> dict[str, T]:
    """The same table, with each language's tag checked and spelt as users' are."""
    parsed: dict[str, T] = {}
    for given, value in table.items():
        tag = parse_locale(given, f"{field}.{given}")
        try:
            Language.get(tag)
        except ValueError as error:
            raise Invalid(f"`{field}.{given}` is not a language tag: {error}") from None
        if tag in parsed:
            raise Invalid(f"`{field}` has the language {tag} twice. Remove one.")
        parsed[tag] = value
    return parsed


def check_words(words: Mapping[str, str], channels: Collection[str], field: str) -> None:
    english = {f"{sort}_{each}": "" for sort in ("channel", "by") for each in channels} | shipped()[ENGLISH]
    for name, text in words.items():
        if name not in english:
            raise Invalid(f"Unknown field `{field}.{name}`. {suggest(name, english)}")
        if not text.strip():
            raise Invalid(f"`{field}.{name}` is empty. Write the words, or remove it.")
        allowed = set(PLACEHOLDER.findall(english[name]))
        if unknown := set(PLACEHOLDER.findall(text)) - allowed:
            raise Invalid(f"`{field}.{name}` cannot use {_braced(unknown)}. It has {_braced(allowed) or 'none'}.")


@cache
def _known_tags() -> frozenset[str]:
    """CLDR's locales, also without their scripts: zh-TW as well as zh-Hant-TW."""
    tags = [name.lower().replace("_", "-") for name in locale_identifiers() if name != "root"]
    return frozenset([*tags, *(re.sub(r"-[a-z]{4}\b", "", tag) for tag in tags)])


def _braced(names: Iterable[str]) -> str:
    return " and ".join(f"{{{name}}}" for name in sorted(names))


def _beginnings(tag: str) -> list[str]:
    """Shortest first: pt, and then pt-PT."""
    parts = tag.split("-")
    return ["-".join(parts[: length + 1]) for length in range(len(parts))]


def _spelt_out(name: str) -> str:
    return name.replace("_", " ").replace("-", " ").capitalize()
