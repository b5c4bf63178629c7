"""Kinds across restarts and nodes.

A node takes new work by its own configuration alone. But stored work and stored choices may name a kind that it lacks,
after a rename or in a rolling deploy. So each start leaves its kinds in the store, which is read only for such a name.
"""

from collections.abc import Collection

from msgspec.structs import replace

from tidings.config import ConfigError, Kind, Settings
from tidings.config.settings import UNKNOWN_KIND
from tidings.model.problems import Invalid, suggest
from tidings.model.users import EVERY, Preference, User
from tidings.rules.renames import Renames
from tidings.store import Database, Transaction, schema
from tidings.store.queries import kinds


class Kinds:
    """As one transaction sees them."""

    def __init__(self, tx: Transaction, settings: Settings) -> None:
        self._tx, self._settings = tx, settings
        self._stored: dict[str, Kind] | None = None
        self._renames: Renames | None = None

    def rules(self, name: str) -> Kind:
        kind = self._settings.kind(name)
        return self._remembered().get(name, kind) if kind is UNKNOWN_KIND else kind

    def heirs(self, name: str) -> list[str]:
        """The configured kinds that this name stands for."""
        configured = self._settings.kinds
        return [name] if name in configured else [each for each in configured if self._renamed().are_one(each, name)]

    def choices(self, preferences: list[Preference], name: str | None = None) -> list[Preference]:
        """Under the names that this node's kinds have, and under `name` if it is another."""
        configured = self._settings.kinds
        is_configured = name is None or name in configured
        if is_configured and all(each.kind in configured or each.kind == EVERY for each in preferences):
            return preferences
        return self._renamed().carry_over(preferences, {*configured, name} if name else configured)

    def user(self, user: User, name: str | None = None) -> User:
        """To decide by or to show, and never to save."""
        choices = self.choices(user.preferences, name)
        return user if choices is user.preferences else replace(user, preferences=choices)

    def _remembered(self) -> dict[str, Kind]:
        if self._stored is None:
            self._stored = kinds.every(self._tx)
        return self._stored

    def _renamed(self) -> Renames:
        self._renames = self._renames or _renames(self._settings, self._remembered())
        return self._renames


def check_kind(settings: Settings, kind: str, field: str = "kind") -> None:
    if settings.kind_name(kind) not in settings.kinds:
        fix = suggest(kind, settings.kinds)
        raise Invalid(f"`{field}`: there is no kind {kind!r} in the configuration. {fix}", code="unknown_kind")


async def introduce(db: Database, settings: Settings) -> None:
    """Before a node accepts anything."""
    await db.read(lambda tx: check_change(tx, settings))
    await db.write(lambda tx: _record(tx, settings))


def check_change(tx: Transaction, settings: Settings) -> None:
    """Refuse what looks like a rename that would drop opt-outs. A store at version 1 has no record of its kinds."""
    remembered = kinds.every(tx) if schema.version(tx) > 1 else {}
    renames = _renames(settings, remembered)

    def gone(names: Collection[str]) -> set[str]:
        lost = {name for name in names if not any(renames.are_one(each, name) for each in settings.kinds)}
        return lost - {EVERY, *settings.retired_kinds}

    added = {name for name, kind in settings.kinds.items() if kind.optional} - {"default", *remembered}
    if not added:
        return
    if remembered:
        lost = gone(kinds.latest(tx))
        lost = lost and lost & kinds.turned_off(tx)
    else:
        lost = gone(kinds.turned_off(tx))
        added = lost and kinds.unused(tx, added)
    if lost and added:
        old, new = min(lost), min(added)
        raise ConfigError(
            f"People have turned off {', '.join(sorted(lost))}, which the configuration no longer has, and it adds "
            f'{", ".join(sorted(added))}. If that is a rename, put `formerly = ["{old}"]` under `[kinds.{new}]`, so '
            f'that their choices hold. If {old} is gone for good, put `retired_kinds = ["{old}"]` first in the file.'
        )


def _record(tx: Transaction, settings: Settings) -> None:
    tx.lock("kinds", [0])
    formerly = _formerly(settings, kinds.every(tx))
    kinds.save(tx, {name: replace(kind, formerly=sorted(formerly[name])) for name, kind in settings.kinds.items()})
    kinds.wake_unknown(tx)


def _formerly(settings: Settings, remembered: dict[str, Kind]) -> dict[str, set[str]]:
    """A rename is never forgotten, so that no opt-out depends on its line staying in the configuration."""
    formerly = {name: set(kind.formerly) for name, kind in remembered.items()}
    return formerly | {name: {*kind.formerly, *formerly.get(name, ())} for name, kind in settings.kinds.items()}


def _renames(settings: Settings, remembered: dict[str, Kind]) -> Renames:
    retired = set(settings.retired_kinds)
    formerly = {name: names - retired for name, names in _formerly(settings, remembered).items() if name not in retired}
    return Renames(formerly, settings.kinds)
