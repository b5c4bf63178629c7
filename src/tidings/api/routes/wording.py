"""Which of the preference page's words a reader gets."""

import re
from collections.abc import Iterable, Sequence
from functools import cache

from babel.localedata import locale_identifiers
from langcodes import Language, closest_supported_match

from tidings.config import Settings
from tidings.config.wording import ENGLISH, PLACEHOLDER, shipped
from tidings.rendering.languages import NEAR, shortenings

_RIGHT_TO_LEFT = frozenset({"Adlm", "Arab", "Hebr", "Nkoo", "Rohg", "Syrc", "Thaa"})


class Wording:
    """For a reader who wants these languages, best first. After them come `defaults.locale` and English."""

    def __init__(self, settings: Settings, wanted: Sequence[str]) -> None:
        self._settings, self._wanted = settings, [*wanted, settings.defaults.locale, ENGLISH]
        own = settings.preference_page.words
        self.language = self._nearest([*shipped(), *own]) or ENGLISH
        self.direction = "rtl" if Language.get(self.language).maximize().script in _RIGHT_TO_LEFT else "ltr"
        self._words: dict[str, str] = {}
        for language in (ENGLISH, *reversed(shortenings(self.language))):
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

    def frequency(self, name: str) -> str:
        return self._words.get(f"digest_{name}") or _spelt_out(name)

    def by(self, channel: str) -> str:
        """Such as "by email". Many languages inflect the channel's name here, so it has words of its own."""
        return self._words.get(f"by_{channel}") or self.say("by", channel=self.channel(channel))

    def _nearest(self, offered: list[str]) -> str | None:
        known = _known_tags() | {tag.lower() for tag in offered}
        for wanted in self._wanted:
            # The matcher remembers every tag that it is given, and a browser may send any, so it gets only known ones.
            tags = [tag for tag in shortenings(wanted.lower().replace("_", "-")) if tag in known]
            if tags and (found := closest_supported_match(tags[0], offered, NEAR)):
                return found
        return None


@cache
def _known_tags() -> frozenset[str]:
    """CLDR's locales, also without their scripts: zh-TW as well as zh-Hant-TW."""
    tags = [name.lower().replace("_", "-") for name in locale_identifiers() if name != "root"]
    return frozenset([*tags, *(re.sub(r"-[a-z]{4}\b", "", tag) for tag in tags)])


def _spelt_out(name: str) -> str:
    return name.replace("_", " ").replace("-", " ").capitalize()
