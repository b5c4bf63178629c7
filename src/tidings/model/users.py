"""A user, their devices, and what they have said they want."""

from datetime import time
from functools import lru_cache
from typing import Annotated, Any, Literal, NamedTuple, Self, get_args

from msgspec import UNSET, Meta, Struct, UnsetType

from tidings.model.cells import Notation
from tidings.model.parsing import Input
from tidings.model.time import Instant, Timestamp

Platform = Literal["fcm", "apns", "web", "expo"]
PLATFORMS: tuple[Platform, ...] = get_args(Platform)
MAX_DEVICES = 100
EVERY = "*"
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")

SuppressionReason = Literal["bounced", "complained", "unsubscribed", "manual"]
SuppressionScope = Literal["all", "optional"]
Short = Annotated[str, Meta(max_length=255)]
App = Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$")]  # It may end up in a Kafka topic's name.


@lru_cache(maxsize=1024)  # Each reading of a user with quiet hours comes here.
def parse_time_of_day(text: str) -> time:
    try:
        hour, minute = text.split(":")
        return time(int(hour), int(minute))
    except (ValueError, OverflowError):
        raise ValueError(f"{text[:20]!r} is not a time of day. Write it like 07:00 or 22:30") from None


def parse_local_time(text: str) -> tuple[int | None, time]:
    """A time of day, after the day of the week if it names one. Monday is 0."""
    day, _, clock = text.strip().lower().rpartition(" ")
    if not (day := day.strip()):
        return None, parse_time_of_day(clock)
    for number, name in enumerate(_WEEKDAYS):
        if len(day) >= 3 and name.startswith(day):
            return number, parse_time_of_day(clock)
    raise ValueError(f"{text[:20]!r} is not a local time. Write it like 09:00 or mon 09:00")


class QuietHours(Input):
    """From `start` up to `end`, local time. Equal times mean no quiet hours, whatever the default."""

    start: str
    end: str

    def __post_init__(self) -> None:
        parse_time_of_day(self.start)
        parse_time_of_day(self.end)


class Preference(Struct, array_like=True, omit_defaults=True, gc=False):
    kind: str
    channel: str
    enabled: bool = False  # The opt-outs that 0.1.0 kept after an erasure end here.
    set_at: Instant = 0
    source: str | None = None
    digest: str | None = None  # One of its kind's `digest_choices`.


class Profile(Struct, omit_defaults=True, gc=False):
    name: str | None = None
    email: str | None = None
    phone: str | None = None
    locale: str | None = None
    timezone: str | None = None
    quiet_hours: QuietHours | None = None
    addresses: dict[str, str] = {}
    attributes: dict[str, Any] = {}
    uploaded: tuple[str, ...] = ()  # The fields whose values came from a file, and so give way to a later file.
    cells: dict[str, Notation] | None = None  # The attributes that came from a file and may spell more than text.

    def address_for(self, channel: str) -> str | None:
        if channel == "email":
            return self.email
        return self.phone if channel == "sms" else self.addresses.get(channel)

    def every_address(self) -> list[tuple[str, str]]:
        by_channel = {"email": self.email, "sms": self.phone, **self.addresses}
        return [(channel, address) for channel, address in by_channel.items() if address]


class User(Struct, gc=False):
    id: str
    profile: Profile
    preferences: list[Preference]  # The standing choice for each kind and channel; history is kept apart.
    created_at: Instant
    erasing: bool = False

    @classmethod
    def new(cls, user_id: str, now: Instant) -> Self:
        return cls(user_id, Profile(), [], now)


class WebPushKeys(Input):
    p256dh: Short
    auth: Short


class Device(Struct):
    id: int
    user_id: str
    platform: Platform
    token: str
    keys: WebPushKeys | None
    created_at: Instant
    app: str | None = None


class Suppression(Struct):
    key: int
    channel: str
    address: str | None  # None once its owner is erased; the key still matches.
    reason: SuppressionReason
    scope: SuppressionScope
    created_at: Instant
    source: str | None = None  # Of an unsubscribe, while nothing else has asked for this suppression.
    tenant: str = ""  # It then holds for that tenant's messages alone.


class UserChanges(Input, kw_only=True):
    """A field that is left out stays as it is; null clears it."""

    name: Short | UnsetType | None = UNSET
    email: Short | UnsetType | None = UNSET
    phone: Short | UnsetType | None = UNSET
    locale: Short | UnsetType | None = UNSET
    timezone: Short | UnsetType | None = UNSET
    quiet_hours: QuietHours | UnsetType | None = UNSET
    addresses: dict[str, str | None] | UnsetType | None = UNSET
    attributes: dict[str, Any] | UnsetType | None = UNSET


class NamedUser(UserChanges):
    id: str | int


class NewDevice(Input):
    token: str
    platform: Platform
    keys: WebPushKeys | None = None
    app: App | None = None


class Choice(Input):
    """It names either a `kind` and a `channel`, or a `topic`. For a topic, the channel defaults to all."""

    kind: Short = ""
    channel: Short = ""
    enabled: bool | None = None
    source: Short | None = None
    set_at: Timestamp | None = None
    digest: Short | None = None
    topic: Short | None = None
    tenant: Short | int | None = None

    def __post_init__(self) -> None:
        if self.topic is not None:
            if self.kind not in ("", EVERY) or self.digest is not None:
                raise ValueError("A `topic` stands in place of `kind`, and takes no `digest`. Leave those out")
            self.kind, self.channel = EVERY, self.channel or EVERY
        for name in ("kind", "channel", "enabled"):
            if getattr(self, name) in ("", None):
                raise ValueError(f"Object missing required field `{name}`")  # As msgspec would word it.


class ChoiceScope(NamedTuple):
    """Whose choices these are, and what they are for: all of a tenant's messages, or those about one topic."""

    user_id: str
    tenant: str
    topic: str = ""


class Choices(Input):
    preferences: Annotated[list[Choice], Meta(max_length=1000)]
    source: Short | None = None


class NewSuppression(Input):
    channel: str
    address: str
    reason: SuppressionReason = "manual"
    scope: SuppressionScope | None = None  # Default: `optional` after an unsubscription or a complaint, else `all`.
    tenant: Short | None = None


class ImportedUser(NamedUser):
    preferences: Annotated[list[Choice], Meta(max_length=1000)] = []
    devices: Annotated[list[NewDevice], Meta(max_length=MAX_DEVICES)] = []
