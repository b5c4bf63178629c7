"""What differs between two configurations, and how much of that a running node can take."""

from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import fields, replace

from tidings.config.settings import Settings

# Any other section needs a restart, and so does a new one until it is listed here.
RELOADABLE = frozenset({
    "kinds", "retired_kinds", "providers", "channels",
    "defaults", "recipients", "campaigns", "preference_page", "sign_in",
})  # fmt: skip


def applicable(running: Settings, wanted: Settings) -> Settings:
    return replace(running, **{section: getattr(wanted, section) for section in RELOADABLE})


def differences(old: Settings, new: Settings) -> list[str]:
    """Names like `kinds.orders` and `server.port`. Never their values, which may be secret."""
    return [
        name for each in fields(old) for name in _within(each.name, getattr(old, each.name), getattr(new, each.name))
    ]


def differing_keys(old: Mapping[str, object], new: Mapping[str, object]) -> list[str]:
    return sorted(key for key in {*old, *new} if old.get(key) != new.get(key))


def _within(section: str, old: object, new: object) -> list[str]:
    if isinstance(old, Struct) and isinstance(new, Struct):
        old, new = _as_written(old), _as_written(new)
    if isinstance(old, dict) and isinstance(new, dict):
        return [f"{section}.{key}" for key in differing_keys(old, new)]
    return [] if old == new else [section]


def _as_written(section: Struct) -> dict[str, object]:
    return {each.encode_name: getattr(section, each.name) for each in fields(section)}
