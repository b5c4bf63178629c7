"""What a provider that was given through the API may not do: use this machine's files, credentials or network."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import msgspec

from tidings.config import ProviderSettings
from tidings.model.problems import Invalid, suggest
from tidings.model.time import MINUTE
from tidings.providers.http.guard import check_host, check_url
from tidings.providers.registry import OURS

CONCURRENCY, MOST_CONCURRENCY = 16, 128
LONGEST_TIMEOUT = MINUTE
# Apprise and plugins open connections of their own, which no guard of ours would see.
TYPES = frozenset(OURS) - {"apprise", "capture"}
_VARIABLE = re.compile(r"\$\{\w+\}")
_FILE = re.compile(r"((dkim|oauth)\.)?\w+_file")
_URL = re.compile(r"url|endpoint|oauth\.token_url|(oauth\.)?service_account\.token_uri|webhooks\..*", re.DOTALL)
# Tenants share connections, and with one of these a request could run into the next tenant's.
_FRAMING = re.compile(r"headers\.\s*(content-length|transfer-encoding)\b", re.IGNORECASE)


def check(settings: ProviderSettings, allow_private: list[str]) -> None:
    """What a host name leads to is checked on each connection, since that can change."""
    options = settings.options
    if settings.type not in TYPES:
        raise Invalid(f"`type` cannot be {settings.type[:100]!r} for a tenant. {suggest(settings.type, TYPES)}")
    if settings.concurrency > MOST_CONCURRENCY or settings.timeout > LONGEST_TIMEOUT:
        raise Invalid(f"A tenant's provider may have a `concurrency` of {MOST_CONCURRENCY} and a `timeout` of 1m.")
    if settings.apps:
        raise Invalid("`apps` is only for configured providers. Remove it.")
    if settings.type in ("ses", "sns") and ("profile" in options or not options.get("access_key_id")):
        raise Invalid("Give `access_key_id` and `secret_access_key`, and no `profile`. The host's own are not used.")
    if isinstance(host := options.get("host"), str):
        check_host(host, allow_private, "host")
    for field, text in _texts(options, ""):
        if _FILE.fullmatch(field):
            raise Invalid(f"`{field}` names a file, which a tenant's provider cannot. Give its contents instead.")
        if _VARIABLE.search(text):
            raise Invalid(f"`{field}` names an environment variable, which is not read here. Give the value itself.")
        if _FRAMING.match(field):
            raise Invalid(f"`{field}` is set for each request. Remove it.")
        if _URL.fullmatch(field):
            check_url(text, allow_private, field)


def _texts(value: Any, field: str) -> Iterator[tuple[str, str]]:
    if field.endswith("service_account") and isinstance(value, str):  # JSON, which names where tokens come from.
        with suppress(msgspec.DecodeError, RecursionError):
            value = msgspec.json.decode(value, type=dict[str, Any])
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _texts(item, f"{field}.{key[:100]}".lstrip("."))
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item, field)
    elif isinstance(value, str):
        yield field, value
