"""Checking and applying changes to users and their devices."""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from tidings.config import Settings
from tidings.config.settings import INBOX, STANDARD_CHANNELS
from tidings.model import addresses
from tidings.model.parsing import check_depth
from tidings.model.problems import Invalid, NotFound, suggest
from tidings.model.users import Device, NewDevice, Profile, User, UserChanges
from tidings.providers.http.guard import check_url
from tidings.providers.push.expo import EXPO_TOKEN
from tidings.providers.push.webpush import check_subscription
from tidings.recipients import opt_outs
from tidings.store import Transaction
from tidings.store.queries import queue, schedules, users

MAX_PROFILE = 64 * 1024
MAX_TOKEN = 2048

_REPLACED = ("name", "email", "phone", "locale", "timezone", "quiet_hours")
_BUILT_IN = {
    "email": "set `email`",
    "sms": "set `phone`",
    "push": "register a device",
    INBOX: "it needs none",
}


def parse_changes(settings: Settings, changes: UserChanges, where: str = "") -> None:
    """Check each field that is given, and put it in the form in which it is stored."""
    if isinstance(changes.email, str):
        changes.email = addresses.parse_email(changes.email, f"{where}email")
    if isinstance(changes.phone, str):
        changes.phone = addresses.parse_phone(changes.phone, settings.defaults.phone_region, f"{where}phone")
    if isinstance(changes.locale, str):
        changes.locale = addresses.parse_locale(changes.locale, f"{where}locale")
    if isinstance(changes.timezone, str):
        changes.timezone = addresses.parse_timezone(changes.timezone, f"{where}timezone")
    if isinstance(changes.attributes, dict):
        check_depth(changes.attributes, f"{where}attributes")
    if isinstance(changes.addresses, dict):
        changes.addresses = {
            channel: None if address is None else _added_address(settings, channel, address, f"{where}addresses")
            for channel, address in changes.addresses.items()
        }


def parse_address(settings: Settings, channel: str, text: str, field: str) -> str:
    if channel == addresses.WHATSAPP and _goes_through_twilio(settings, channel):
        # A reply of STOP names the number in this form. Any other provider has addresses of its own.
        return addresses.parse_phone(text.strip().removeprefix("whatsapp:"), settings.defaults.phone_region, field)
    address = addresses.parse_address(channel, text, settings.defaults.phone_region, field)
    if address.lower().startswith(("http://", "https://")):
        check_url(address, settings.server.allow_private, field)
    return address


def known_channels(settings: Settings) -> set[str]:
    return {*settings.channels, *STANDARD_CHANNELS}


def check_channel(settings: Settings, channel: str, field: str, *, configured: bool = False) -> None:
    """Users' data may name a standard channel before it is configured. A send may not."""
    known = set(settings.channels) if configured else known_channels(settings)
    if channel not in known:
        detail = f"`{field}`: there is no channel {channel[:100]!r} in the configuration. {suggest(channel, known)}"
        raise Invalid(detail, code="unknown_channel")


def changed(user: User, changes: UserChanges) -> User:
    given = {name: value for name in _REPLACED if (value := getattr(changes, name)) is not UNSET}
    profile = replace(
        user.profile,
        addresses=_merged(user.profile.addresses, changes.addresses),
        attributes=_merged(user.profile.attributes, changes.attributes),
        **given,
    )
    if profile.uploaded or profile.cells:
        _claim(profile, changes)
    if (changes.attributes or changes.addresses) and len(msgspec.json.encode(profile)) > MAX_PROFILE:
        raise Invalid(f"The user's `attributes` would pass {MAX_PROFILE // 1024} KB. Set some of them to null.")
    return replace(user, profile=profile)


class Roster:
    """Users being changed in one transaction. Only those that end up different are written."""

    def __init__(self, tx: Transaction, ids: Iterable[str]) -> None:
        self._tx = tx
        self._stored = users.to_change(tx, set(ids))
        self.users = dict(self._stored)

    def change(self, user_id: str, changes: UserChanges) -> User:
        user = self.users.get(user_id) or User.new(user_id, self._tx.now)
        self.users[user_id] = changed(user, changes)
        return self.users[user_id]

    def save(self) -> None:
        different = [user for user in self.users.values() if user != self._stored.get(user.id)]
        self.users |= opt_outs.restore(self._tx, different, self._stored)
        users.save(self._tx, [self.users[user.id] for user in different])
        moved = [
            user.id
            for user in different
            if (before := self._stored.get(user.id)) and _local_time(before.profile) != _local_time(user.profile)
        ]
        if moved:
            queue.wake_quiet(self._tx, moved)
            schedules.look_again(self._tx, moved)


def get_user(tx: Transaction, user_id: str) -> User:
    if user := users.by_id(tx, [user_id]).get(user_id):
        return user
    raise NotFound(no_such_user(user_id), code="unknown_user")


def no_such_user(user_id: str) -> str:
    return f"There is no user {user_id!r}. Create one with PUT /v1/users/{{id}}."


def parse_device(settings: Settings, device: NewDevice, where: str = "") -> None:
    device.token = device.token.strip()
    if not (0 < len(device.token) <= MAX_TOKEN and device.token.isascii() and device.token.isprintable()):
        raise Invalid(f"`{where}token` must be 1 to {MAX_TOKEN} printable ASCII characters.")
    if (device.platform == "web") != (device.keys is not None):
        raise Invalid(f"Give `{where}keys`, with `p256dh` and `auth`, for the platform `web` and for no other.")
    if device.platform == "expo" and not EXPO_TOKEN.fullmatch(device.token):
        raise Invalid(f"`{where}token` is not like ExponentPushToken[...]. Get it from `getExpoPushTokenAsync`.")
    if device.keys:
        check_subscription(device.token, device.keys, settings.server.allow_private, where)


def register_devices(tx: Transaction, owned: list[tuple[str, NewDevice]]) -> None:
    if owned:
        pairs = zip(tx.reserve_ids(len(owned)), owned, strict=True)
        devices = [
            Device(id, user, each.platform, each.token, each.keys, tx.now, each.app) for id, (user, each) in pairs
        ]
        users.register_devices(tx, devices)


def _goes_through_twilio(settings: Settings, channel: str) -> bool:
    names = settings.channels[channel].providers if channel in settings.channels else []
    return any(settings.providers[name].type == "twilio" for name in names)


def _added_address(settings: Settings, channel: str, address: str, field: str) -> str:
    if channel in _BUILT_IN:
        raise Invalid(f"`{field}` is for chat and added channels. For {channel}, {_BUILT_IN[channel]}.")
    check_channel(settings, channel, field)
    return parse_address(settings, channel, address, f"{field}.{channel}")


def _claim(profile: Profile, changes: UserChanges) -> None:
    """What a caller sets is the caller's from then on, even if a file gave the same value."""
    profile.uploaded = tuple(name for name in profile.uploaded if getattr(changes, name) is UNSET)
    untouched = profile.attributes.keys() - (changes.attributes or {}).keys()
    profile.cells = {name: each for name, each in (profile.cells or {}).items() if name in untouched} or None


def _merged(stored: dict[str, Any], changes: Mapping[str, Any] | UnsetType | None) -> dict[str, Any]:
    if changes is UNSET:
        return stored
    return {} if changes is None else {key: value for key, value in {**stored, **changes}.items() if value is not None}


def _local_time(profile: Profile) -> object:
    return profile.timezone, profile.quiet_hours
