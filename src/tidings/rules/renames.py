"""Which choices hold for a kind that has gone by other names."""

from collections.abc import Collection, Mapping, Sequence

from msgspec.structs import replace

from tidings.model.users import EVERY, Preference


class Renames:
    def __init__(self, formerly: Mapping[str, Collection[str]], configured: Collection[str]) -> None:
        self._configured = configured
        self._earlier = {name: _ancestors(name, formerly) for name in formerly}

    def are_one(self, name: str, other: str) -> bool:
        """It works both ways, for a node that still has the old name. Two kinds that a node has are never one."""
        if name == other or (name in self._configured and other in self._configured):
            return name == other
        return self._came_from(name, other) or self._came_from(other, name)

    def carry_over(self, preferences: Sequence[Preference], names: Collection[str]) -> list[Preference]:
        """The same choices, under these names wherever they were made under another name for one of them."""
        carried = []
        for each in preferences:
            heirs = [name for name in names if self.are_one(name, each.kind)]
            allowed = [name for name in heirs if name == each.kind or not self._oversteps(each, name, preferences)]
            carried += [replace(each, kind=name) for name in allowed] if heirs else [each]
        return carried

    def _oversteps(self, choice: Preference, name: str, preferences: Sequence[Preference]) -> bool:
        """Where two kinds became one, a yes to one of them must not undo a no to the other."""
        return choice.enabled and any(
            not other.enabled
            and other.kind != choice.kind
            and (other.channel == choice.channel or EVERY in (other.channel, choice.channel))
            and self.are_one(name, other.kind)
            and not self._came_from(choice.kind, other.kind)
            for other in preferences
        )

    def _came_from(self, name: str, earlier: str) -> bool:
        return earlier in self._earlier.get(name, ())


def _ancestors(name: str, formerly: Mapping[str, Collection[str]]) -> set[str]:
    found: set[str] = set()
    new = set(formerly[name])
    while new:
        found |= new
        new = {earlier for each in new for earlier in formerly.get(each, ())} - found
    return found
