"""Reads tidings.toml, and refuses it with the name of whatever is wrong."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from phonenumbers import SUPPORTED_REGIONS

from tidings.config import settings as s
from tidings.config.wording import by_language, check_words
from tidings.model.addresses import parse_locale, parse_phone, parse_timezone
from tidings.model.parsing import Input, convert
from tidings.model.problems import Invalid, suggest

T = TypeVar("T")

MAX_CHANNELS = 50
NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_FOR_TENANTS = " Or, to leave it to tenants' own providers, set `server.encryption_key`."
_COMMON = set(s.ProviderSettings.__struct_fields__) - {"options"}


class ConfigError(Invalid):
    code = "bad_configuration"


class _File(Input):
    server: dict[str, Any] = {}
    store: dict[str, Any] = {}
    queue: dict[str, Any] = {}
    requests: dict[str, Any] = {}
    smtp_intake: dict[str, Any] | None = None
    defaults: dict[str, Any] = {}
    recipients: dict[str, Any] = {}
    campaigns: dict[str, Any] = {}
    preference_page: dict[str, Any] = {}
    sign_in: dict[str, Any] | None = None
    channels: dict[str, Any] = {}
    providers: dict[str, dict[str, Any]] = {}
    webhooks: dict[str, Any] = {}
    kinds: dict[str, Any] = {}
    retired_kinds: list[str] = []


def load_settings(path: Path) -> s.Settings:
    try:
        return parse_settings(read_toml(path), path.resolve().parent)
    except FileNotFoundError:
        raise ConfigError(f"There is no {path}. Run `tidings init`, or name a file with --config.") from None
    except OSError as error:
        raise ConfigError(f"{path} cannot be read: {error.strerror}.") from None
    except Invalid as problem:
        raise ConfigError(f"{path}: {problem.detail}") from None


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"This is not valid TOML: {error}.") from None
    except UnicodeDecodeError:
        raise ConfigError("This file is not in UTF-8. Save it again with that encoding.") from None


def parse_settings(document: Mapping[str, Any], directory: Path) -> s.Settings:
    file = convert(_expand(dict(document), ""), _File)
    providers = {name: split_options(table) for name, table in file.providers.items()}
    if file.server.get("public_url") == "":  # As from a variable that a compose file leaves empty.
        del file.server["public_url"]
    settings = s.Settings(
        directory=directory,
        server=convert(file.server, s.Server, "server"),
        store=convert(file.store, s.StoreSettings, "store"),
        queue=convert(file.queue, s.Queue, "queue"),
        requests=convert(file.requests, s.Requests, "requests"),
        smtp_intake=None if file.smtp_intake is None else convert(file.smtp_intake, s.SmtpIntake, "smtp_intake"),
        defaults=convert(file.defaults, s.Defaults, "defaults"),
        recipients=convert(file.recipients, s.Recipients, "recipients"),
        campaigns=convert(file.campaigns, s.Campaigns, "campaigns"),
        preference_page=convert(file.preference_page, s.PreferencePage, "preference_page"),
        sign_in=None if file.sign_in is None else convert(file.sign_in, s.SignIn, "sign_in"),
        channels=_named(file.channels, s.Channel, "channels"),
        providers=_named(providers, s.ProviderSettings, "providers"),
        webhooks=_named(file.webhooks, s.Webhook, "webhooks"),
        kinds={"default": s.Kind()} | _named(file.kinds, s.Kind, "kinds"),
        retired_kinds=file.retired_kinds,
    )
    _normalise(settings)
    _check_channels(settings)
    _check_cap_groups(settings)
    _check_old_kinds(settings)
    _prepare_preference_page(settings)
    return settings


def _expand(value: Any, path: str) -> Any:
    def variable(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            raise ConfigError(f"`{path}` reads the environment variable {match[1]}, which is not set.")
        return os.environ[match[1]]

    if isinstance(value, dict):
        return {key: _expand(item, f"{path}.{key}".lstrip(".")) for key, item in value.items()}
    if isinstance(value, list):
        return [_expand(item, path) for item in value]
    return _VARIABLE.sub(variable, value) if isinstance(value, str) else value


def split_options(table: dict[str, Any]) -> dict[str, Any]:
    common = {key: value for key, value in table.items() if key in _COMMON}
    return common | {"options": {key: value for key, value in table.items() if key not in _COMMON}}


def _named(tables: Mapping[str, Any], shape: type[T], section: str) -> dict[str, T]:
    for name in tables:
        if not NAME.fullmatch(name):
            raise ConfigError(f"Rename `{section}.{name}`: use up to 64 letters, digits, `_`, `-` and `.`.")
    return {name: convert(table, shape, f"{section}.{name}") for name, table in tables.items()}


def _normalise(settings: s.Settings) -> None:
    defaults = settings.defaults
    if defaults.stated_locale is not None:
        defaults.stated_locale = parse_locale(defaults.stated_locale, "defaults.locale")
    defaults.timezone = parse_timezone(defaults.timezone, "defaults.timezone")
    if defaults.phone_region:
        defaults.phone_region = _region(defaults.phone_region, "defaults.phone_region")
    for name, channel in settings.channels.items():
        if channel.countries is not None:
            channel.countries = [_region(each, f"channels.{name}.countries") for each in channel.countries]
    if settings.recipients.allow is not None:
        settings.recipients.allow = [_allowed(each, defaults.phone_region) for each in settings.recipients.allow]


def _allowed(pattern: str, region: str | None) -> str:
    is_phone = re.fullmatch(r"\+[\d ().-]+", pattern)
    return parse_phone(pattern, region, "recipients.allow") if is_phone else pattern.strip().lower()


def _region(code: str, field: str) -> str:
    if code.upper() not in SUPPORTED_REGIONS:
        raise ConfigError(f"`{field}`: {code!r} is not a country. Use a two-letter code such as US or GB.")
    return code.upper()


def _check_channels(settings: s.Settings) -> None:
    if len(settings.channels) > MAX_CHANNELS:
        raise ConfigError(f"There are more than {MAX_CHANNELS} channels. Remove some.")
    if s.INBOX in settings.providers:
        raise ConfigError("Rename `providers.inbox`: that name belongs to the built-in inbox.")
    for name, channel in settings.channels.items():
        if name == s.INBOX and channel.providers:
            raise ConfigError("The inbox needs no provider. Remove `channels.inbox.providers`.")
        if name != s.INBOX and not (channel.providers or settings.server.encryption_key):
            raise ConfigError(f"`channels.{name}.providers` is empty. Name at least one provider.{_FOR_TENANTS}")
        if name != "sms" and (channel.daily_limit or channel.countries is not None):
            raise ConfigError(f"`daily_limit` and `countries` are for SMS. Remove them from `channels.{name}`.")
        for provider in channel.providers:
            if provider not in settings.providers:
                fix = suggest(provider, settings.providers)
                raise ConfigError(f"`channels.{name}.providers` names the undefined provider {provider!r}. {fix}")


def _prepare_preference_page(settings: s.Settings) -> None:
    page, channels = settings.preference_page, {*settings.channels, *s.STANDARD_CHANNELS}
    page.words = by_language(page.words, "preference_page.words")
    frequencies = {name for kind in settings.kinds.values() for name in kind.digest_choices}
    for language, words in page.words.items():
        check_words(words, channels, frequencies, f"preference_page.words.{language}")
    for name, kind in settings.kinds.items():
        if isinstance(kind.title, dict):
            kind.title = by_language(kind.title, f"kinds.{name}.title")
        for channel in kind.channels or ():
            if channel not in channels:
                fix = suggest(channel, channels)
                raise ConfigError(f"`kinds.{name}.channels` names the undefined channel {channel[:100]!r}. {fix}")


def _check_old_kinds(settings: s.Settings) -> None:
    lists = {f"kinds.{name}.formerly": kind.formerly for name, kind in settings.kinds.items()}
    for field, names in (lists | {"retired_kinds": settings.retired_kinds}).items():
        for name in names:
            if not NAME.fullmatch(name):
                raise ConfigError(f"`{field}`: {name[:100]!r} cannot have been the name of a kind. Remove it.")
            if name in settings.kinds:
                raise ConfigError(f"`{field}` names {name!r}, which is still a kind. An old name cannot be in use.")
            if field in lists and name in settings.retired_kinds:
                raise ConfigError(f"{name!r} is in both `{field}` and `retired_kinds`. Remove it from one of them.")


def _check_cap_groups(settings: s.Settings) -> None:
    first: dict[str, tuple[str, s.Cap]] = {}
    for name, kind in settings.kinds.items():
        if kind.cap and kind.cap.group:
            other, cap = first.setdefault(kind.cap.group, (name, kind.cap))
            if cap.per != kind.cap.per:
                raise ConfigError(f"`kinds.{name}` and `kinds.{other}` share a cap. Give them the same `per`.")
