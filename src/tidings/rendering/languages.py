"""Which of a template's languages a user gets, and which locale each part of the message then follows."""

from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from langcodes import Language

from tidings.model.addresses import ASSUMED_LOCALE

NEAR = 9  # In CLDR's distances: another region or another name for the language, and not a neighbouring language.


class Reader(NamedTuple):
    locale: str  # The user's own, for numbers and money.
    timezone: str
    dates: str  # A date has words in it, so it follows the text.
    plurals: str
    is_sms: bool


@lru_cache(maxsize=4096)
def choose_translation(locale: str, translations: tuple[str, ...], default_locale: str | None) -> str | None:
    """None for the template's `channels`, which are in `default_locale`."""
    shorter = [tag for tag in shortenings(locale) if tag in translations]
    default = default_locale or ASSUMED_LOCALE
    offered = [*shorter, default, *sorted(translations, key=len)]  # Of those that are equally near, the first wins.
    nearest = min(offered, key=lambda tag: _language(locale).distance(_language(tag)))
    if _language(locale).distance(_language(nearest)) > NEAR:
        return shorter[0] if shorter else None
    return nearest if nearest in translations else None


@lru_cache(maxsize=4096)
def reader_for(locale: str, timezone: str, text_locale: str | None, is_sms: bool) -> Reader:
    """`text_locale` is None where nobody has said which language the text is in."""
    written_in = text_locale or ASSUMED_LOCALE
    own = _language(locale).to_tag()
    nearest = own if _writing(locale) == _writing(written_in) else _language(written_in).to_tag()
    return Reader(own, timezone, nearest if text_locale else own, nearest, is_sms)


def _writing(tag: str) -> tuple[str | None, str | None]:
    likely = _language(tag).maximize()
    return likely.language, likely.script


def _language(tag: str) -> Language:
    """Under its present name, as `he` for `iw`, and without any end that the library cannot read."""
    for shorter in shortenings(tag):
        with suppress(ValueError):
            return Language.get(shorter)
    return Language.get(ASSUMED_LOCALE)


def shortenings(tag: str) -> list[str]:
    """Longest first: pt-PT, and then pt."""
    parts = tag.split("-")
    return ["-".join(parts[:length]) for length in range(len(parts), 0, -1)]
