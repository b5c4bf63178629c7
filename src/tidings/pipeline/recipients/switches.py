"""A user's preferences as a table of switches: one for each kind that can be turned off, on each channel."""

from collections.abc import Collection

from msgspec import Struct

from tidings.config import Settings
from tidings.model.users import Choice, User
from tidings.rules.consent import objection


class Switch(Struct):
    kind: str
    channel: str
    on: bool

    @property
    def name(self) -> str:
        return f"{self.kind}/{self.channel}"


def switches(settings: Settings, user: User) -> dict[str, list[Switch]]:
    """By kind, with the catch-all last."""
    return {
        name: [Switch(name, each, objection(user.preferences, name, kind, each) is None) for each in settings.channels]
        for name, kind in sorted(settings.kinds.items(), key=lambda entry: entry[0] == "default")
        if kind.optional
    }


def flipped(settings: Settings, user: User, was_on: Collection[str], now_on: Collection[str]) -> list[Choice]:
    """Compared with the form as it was shown, so that saving an old page undoes nothing chosen since."""
    return [
        Choice(switch.kind, switch.channel, switch.name in now_on)
        for row in switches(settings, user).values()
        for switch in row
        if (switch.name in now_on) != (switch.name in was_on)
    ]


def kind_title(settings: Settings, name: str) -> str:
    if name in settings.kinds and (title := settings.kinds[name].title):
        return title
    return "Other messages" if name == "default" else name.replace("_", " ").replace("-", " ").capitalize()
