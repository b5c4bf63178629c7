"""Ids, addresses, locales and zones are parsed once, here, so that every path compares the same key."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache
from zoneinfo import available_timezones

import phonenumbers
from emval import EmailValidator

from tidings.model.mailboxes import MAX_NAME, split_mailbox
from tidings.model.problems import Invalid, suggest

MAX_ADDRESS = 2048
ASSUMED_LOCALE = "en"
WHATSAPP = "whatsapp"  # The channel that Twilio carries to WhatsApp. Otherwise it is like any that users add.

_EMAILS = EmailValidator(deliverable_address=False, allowed_special_domains=["test", "local", "invalid"])
_LOCALE = re.compile(r"[a-z]{2,3}(-[a-z0-9]{2,8}){0,3}")
# What systems add to a tag: an encoding, a modifier, further choices, or an extension such as the calendar.
_AFTER_LOCALE = re.compile(r"(?:[.@,;]|-#?[a-z]-).*", re.DOTALL)
_SCRIPTS = {"@latin": "latn", "@cyrillic": "cyrl"}
_PHONE = re.compile(r"\+?[\d\s()./\-\u2010-\u2015]{4,40}")
# Mexico's mobile numbers had a 1 after the country code until 2019. Lists still hold it, and the library refuses it.
_OLD_MEXICAN = re.compile(r"^\(?\+52\D*1((?:\D*\d){10})$")


def parse_user_id(given: str | int, field: str = "user") -> str:
    text = str(given)
    if 0 < len(text) <= 255 and text.isprintable() and "/" not in text and text not in (".", ".."):
        return text
    raise Invalid(f"`{field}` must be 1 to 255 printable characters without `/`, other than `.` and `..`.")


def parse_address(channel: str, text: str, region: str | None, field: str) -> str:
    if channel == "email":
        return parse_email(text, field)
    if channel == "sms":
        return parse_phone(text, region, field)
    address = text.strip()
    if not (0 < len(address) <= MAX_ADDRESS and address.isprintable()):
        raise Invalid(f"`{field}` must be 1 to {MAX_ADDRESS} printable characters.")
    return address


def parse_email(text: str, field: str = "email") -> str:
    """Drops a name before it. Keeps the case of the local part, which only its server may judge: see `address_key`."""
    address = split_mailbox(_visible(text), field)[0] if "<" in text else _visible(text)
    try:
        email: str = _EMAILS.validate_email(address).normalized
    except (SyntaxError, ValueError) as error:
        cause = str(error).rpartition(": ")[2]
        raise Invalid(f"`{field}` is not an email address like ada@example.com. {cause}") from None
    return email


def name_before(email: str) -> str | None:
    """The name in `Name <address>`, which `parse_email` has taken."""
    return split_mailbox(_visible(email), "email")[1][:MAX_NAME] or None if "<" in email else None


def parse_phone(text: str, region: str | None, field: str = "phone") -> str:
    typed = _visible(text)
    # The library would pick digits out of any text, such as a spreadsheet's 1.20256E+10.
    if not _PHONE.fullmatch(typed):
        raise Invalid(f"`{field}` is not a phone number. Write its digits in full, like +12025550142.")
    typed = _OLD_MEXICAN.sub(r"+52\1", typed)
    if region is None and not typed.lstrip("(").startswith("+"):
        raise Invalid(f"`{field}` has no country code. Start it with +, or set `defaults.phone_region`.")
    try:
        number = phonenumbers.parse(typed, region)
    except phonenumbers.NumberParseException:
        number = None
    # Possible rather than valid: carriers open new ranges before the library hears of them.
    possible = phonenumbers.ValidationResult.IS_POSSIBLE
    if number is None or phonenumbers.is_possible_number_with_reason(number) != possible:
        raise Invalid(f"`{field}` is not a possible phone number. Check its country code and its length.")
    return phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164)


def country_of(phone: str) -> str | None:
    return phonenumbers.region_code_for_number(phonenumbers.parse(phone))


def address_key(channel: str, address: str) -> str:
    """The form in which two addresses are compared."""
    return address.lower() if channel == "email" else address


def parse_locale(text: str, field: str = "locale") -> str:
    """Also takes one as POSIX, Java, Android or a browser writes it, like `en_US.UTF-8` or `zh_TW_#Hant`."""
    typed = text.strip().replace("_", "-").lower()
    tag, _, script = _AFTER_LOCALE.sub("", typed).partition("-#")
    script = next((each for modifier, each in _SCRIPTS.items() if typed.endswith(modifier)), script)
    language, *rest = (ASSUMED_LOCALE if tag in ("c", "posix") else re.sub(r"-r(?=[a-z]{2}$)", "-", tag)).split("-")
    rest = [script, *filter(None, rest)] if script else rest
    if not _LOCALE.fullmatch("-".join([language, *rest])):
        raise Invalid(f"`{field}` is not a language tag. Write it like en or pt-BR.")
    return "-".join([language, *(part.title() if len(part) == 4 else part.upper() for part in rest)])


def parse_timezone(text: str, field: str = "timezone") -> str:
    if zone := _zones().get(text.strip().lower()):
        return zone
    hint = suggest(text, _zones().values())
    fix = hint if hint.endswith("?") else "Use an IANA name such as Europe/Paris."
    raise Invalid(f"`{field}`: {text[:100]!r} is not a time zone. {fix}", code="unknown_timezone")


@cache
def _zones() -> dict[str, str]:
    # "localtime" is whatever the host is set to, and no decision may depend on that.
    return {name.lower(): name for name in available_timezones() - {"localtime"}}


def _visible(text: str) -> str:
    """Address books wrap what is copied from them in invisible direction marks."""
    if not text.isascii():
        text = "".join(char for char in text if unicodedata.category(char) != "Cf")
    return text.strip()


def parse_ids(given: Iterable[str | int], field: str) -> list[str]:
    return [parse_user_id(id, f"{field}[{index}]") for index, id in enumerate(given)]
