"""Every setting, with its default. docs/configuration.md says what each is for."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from msgspec import Meta, Struct, field

from tidings.model.addresses import ASSUMED_LOCALE
from tidings.model.parsing import Input
from tidings.model.statuses import Priority
from tidings.model.tenants import Tenant
from tidings.model.time import DAY, HOUR, MINUTE, SECOND, Duration
from tidings.model.users import App, QuietHours, parse_local_time

Positive = Annotated[int, Meta(ge=1)]
Url = Annotated[str, Meta(pattern=r"^https?://[^\s/]+\S*$")]
EncryptionKey = Annotated[str, Meta(min_length=32)]
Topic = Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,149}$")]

INBOX = "inbox"
STANDARD_CHANNELS = ("email", "sms", "push", "chat", INBOX)

# Each schedule totals over an hour, so that an hour's outage makes no dead letters.
_RETRY = {
    "email": "1s 5s 30s 2m 10m 20m 40m",
    "sms": "1s 3s 10s 30s 2m 5m 15m 20m 30m",
    "push": "1s 10s 30s 2m 5m 15m 20m 30m",
}


class Rate(float):
    """Messages a second."""

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?) ?/ ?([smhd])", text.strip().lower())
        if not match or not float(match[1]):
            raise ValueError(f"{text!r} is not a rate. Write it like 2000/s or 100/m")
        return cls(float(match[1]) * SECOND / {"s": SECOND, "m": MINUTE, "h": HOUR, "d": DAY}[match[2]])


class Server(Input):
    host: str = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65535)] = 8420
    public_url: Url | None = None
    allow_private: list[str] = []
    encryption_key: EncryptionKey | list[EncryptionKey] = []  # The first encrypts, and any decrypts.
    cors_origins: list[Annotated[str, Meta(pattern=r"^(\*|[A-Za-z][\w+.-]*://[^\s/*]+/?)$")]] = []


class StoreSettings(Input):
    url: str = "sqlite:///tidings.db"
    retention: Duration = Duration(30 * DAY)
    inbox_retention: Duration | None = None  # Default: 180 days, or `retention` if that is longer.
    when_down: Literal["refuse", "send"] = "refuse"
    spool: str = "tidings-spool.db"


class Kafka(Input):
    url: str | None = None
    partitions: Annotated[int, Meta(ge=1, le=10_000)] = 12  # Of the topics that we create.
    client: dict[str, Any] = {}

    def __post_init__(self) -> None:
        if self.url is not None and not re.fullmatch(r"kafka://[^\s/@,]+(,[^\s/@,]+)*", self.url):
            raise ValueError("`url` must look like kafka://broker1:9092,broker2:9092, with any password in `client`")

    @property
    def properties(self) -> dict[str, Any]:
        """For librdkafka. TOML reads an unquoted `sasl.username` as a table within a table."""
        return _dotted(self.client)


def _dotted(table: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in table.items():
        flat |= _dotted(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
    return flat


class Requests(Kafka):
    topics: list[Topic] = field(default_factory=lambda: ["tidings.requests"])
    rejects: Topic = "tidings.rejects"
    group: Topic = "tidings"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.rejects in self.topics:
            raise ValueError("`rejects` is one of `topics`, so each refusal would be read and refused. Name another")


class Queue(Kafka):
    prefix: Topic = "tidings"
    refuse_bulk_at: Positive = 1_000_000
    refuse_default_at: Positive = 2_000_000
    shed_bulk_after: Duration | None = None
    alert_after: Duration = Duration(5 * MINUTE)


class SmtpIntake(Input):
    kind: str
    host: str = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65535)] = 2525
    cert_file: str | None = None
    key_file: str | None = None  # Default: the key is in `cert_file`.


class Defaults(Input):
    stated_locale: str | None = field(default=None, name="locale")
    timezone: str = "UTC"
    phone_region: str | None = None
    quiet_hours: QuietHours | None = None

    @property
    def locale(self) -> str:
        return self.stated_locale or ASSUMED_LOCALE


class Recipients(Input):
    allow: list[str] | None = None


class Campaigns(Input):
    max_bounce_rate: Annotated[float, Meta(gt=0, le=1)] = 0.05
    max_complaint_rate: Annotated[float, Meta(gt=0, le=1)] = 0.003
    min_sample: Positive = 500  # Rates are taken over at least this many messages.
    window: Positive | None = None  # Deliveries of one campaign in the lanes. Default: from its providers.


class PreferencePage(Input):
    sender: str | None = None
    words: dict[str, dict[str, str]] = {}  # By language, and then by the names in words/en.toml.


StaffScope = Literal["admin", "support", "read"]  # Whoever is in several groups gets the first of these that they have.


class SignIn(Input):
    issuer: Url
    client_id: Annotated[str, Meta(min_length=1)]
    client_secret: Annotated[str, Meta(min_length=1)]
    groups: dict[str, StaffScope]
    groups_claim: str = "groups"
    scopes: list[str] | None = None  # Those to ask the provider for, beside `openid`.
    console_url: Url | None = None

    def __post_init__(self) -> None:
        if not re.match(r"https://|http://(127\.0\.0\.1|localhost|\[::1\])(:\d+)?(/|$)", self.issuer):
            raise ValueError("`issuer` must start with https://, unless it is on loopback")
        if not self.groups:
            raise ValueError('`groups` is empty, so nobody could sign in. Write it like { helpdesk = "support" }')


class Channel(Input):
    providers: list[str] = []
    retry: list[Duration] | None = None
    spread: bool = False
    daily_limit: Positive | None = None
    countries: list[str] | None = None


class BreakerSettings(Input):
    failures: Positive = 5
    pause: Duration = Duration(5 * SECOND)


class ProviderSettings(Input):
    """What applies to any provider. `options` holds the rest of its table, which its type checks."""

    type: str
    rate: Rate | None = None
    concurrency: Annotated[int, Meta(ge=1, le=10_000)] = 128
    timeout: Duration = Duration(10 * SECOND)
    breaker: BreakerSettings = field(default_factory=BreakerSettings)
    apps: list[App] = []  # If any, it serves only their devices.
    options: dict[str, Any] = {}

    def __post_init__(self) -> None:
        if not self.timeout:
            raise ValueError("`timeout` must be longer than zero")


INBOX_PROVIDER = ProviderSettings(INBOX, concurrency=256)


class Webhook(Input):
    url: Url
    secret: str | list[str]
    events: list[str] = field(default_factory=lambda: ["*"])
    retry: list[Duration] | None = None
    timeout: Duration = Duration(10 * SECOND)
    concurrency: Annotated[int, Meta(ge=1, le=1000)] = 64
    breaker: BreakerSettings = field(default_factory=BreakerSettings)


class Cap(Input):
    limit: Positive
    per: Literal["hour", "day", "week"] = "day"
    over: Literal["drop", "defer", "digest"] = "drop"
    group: str | None = None


class Frequency(Input):
    """When a digest closes. With neither, messages are not gathered."""

    window: Duration | None = None
    at: str | None = None

    def __post_init__(self) -> None:
        if self.window is not None and self.at is not None:
            raise ValueError('Give either `window` (like "1h") or `at` (like "09:00" or "mon 09:00")')
        if self.at is not None:
            parse_local_time(self.at)

    @property
    def is_instant(self) -> bool:
        return self.window is None and self.at is None


class Digest(Frequency, kw_only=True):
    template: str
    by: str | None = None  # A key of `data`. Each of its values has a digest of its own.
    priority: Priority = "bulk"


class Kind(Input):
    title: str | dict[str, str] | None = None  # Or by language.
    channels: list[str] | None = None  # Those that the preference page offers. None is all.
    priority: Priority = "default"
    consent: Literal["opt_out", "opt_in", "none"] | None = None  # None reads as opt_out.
    expires_in: Duration | None = None
    ordered: bool | None = None
    sensitive: bool = False
    if_unsure: Literal["resend", "skip"] | None = None
    cap: Cap | None = None
    collapse_window: Duration = Duration(MINUTE)
    digest: Digest | None = None
    digest_choices: dict[str, Frequency] = {}
    track_clicks: bool = False
    formerly: list[str] = []

    def __post_init__(self) -> None:
        if self.priority == "transactional" and self.consent is None:
            raise ValueError('A transactional kind must state `consent`: "none", "opt_out" or "opt_in"')
        if self.sensitive and self.digest:
            raise ValueError("A sensitive kind cannot have a `digest`, which would keep its data")
        if self.sensitive and self.track_clicks:
            raise ValueError("A sensitive kind cannot have `track_clicks`, which would pass its links through Tidings")
        if self.digest_choices and not self.digest:
            raise ValueError("`digest_choices` need a `digest` that names the `template`")
        overflows = self.cap and self.cap.over == "digest"
        if overflows and not self.digest:
            raise ValueError('`cap.over = "digest"` needs a `digest` to put the overflow in')
        if self.digest and self.digest.is_instant and (overflows or not self.digest_choices):
            raise ValueError('Give `digest` either `window` (like "1h") or `at` (like "09:00")')

    @property
    def optional(self) -> bool:
        return self.consent != "none"

    @property
    def keeps_order(self) -> bool:
        return self.expires_in is None if self.ordered is None else self.ordered

    def resends(self, priority: Priority) -> bool:
        """Whether a message that may have left already is sent again."""
        return priority != "bulk" if self.if_unsure is None else self.if_unsure == "resend"


# Stands in where a kind's rules are not at hand. Nothing leaves under it, and no data is shown.
UNKNOWN_KIND = Kind(consent="opt_in", sensitive=True)


class Settings(Struct, kw_only=True):
    directory: Path  # Where relative paths start.
    server: Server
    store: StoreSettings
    queue: Queue
    requests: Requests
    smtp_intake: SmtpIntake | None = None
    defaults: Defaults
    recipients: Recipients
    campaigns: Campaigns
    preference_page: PreferencePage
    channels: dict[str, Channel]
    providers: dict[str, ProviderSettings]
    webhooks: dict[str, Webhook]
    kinds: dict[str, Kind]
    retired_kinds: list[str] = []
    sign_in: SignIn | None = None
    is_sandbox: bool = False  # Nothing may leave the machine, so tenants' own providers are passed over.

    @property
    def public_url(self) -> str:
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.server.host, self.server.host)
        host = f"[{host}]" if ":" in host else host
        return (self.server.public_url or f"http://{host}:{self.server.port}").rstrip("/")

    @property
    def console_url(self) -> str:
        return ((self.sign_in and self.sign_in.console_url) or self.public_url).rstrip("/")

    @property
    def spool_path(self) -> Path:
        return self.directory / self.store.spool

    def kind(self, name: str) -> Kind:
        """By this configuration alone. Stored work may name a kind that only runtime/kinds.py can find."""
        return self.kinds.get(name) or self.kinds.get(self.kind_name(name), UNKNOWN_KIND)

    def kind_name(self, name: str) -> str:
        """A former name stands for the kind that it became, unless it became several."""
        heirs = [heir for heir, kind in self.kinds.items() if name in kind.formerly]
        return heirs[0] if len(heirs) == 1 else name

    @property
    def bulk_kinds(self) -> list[str]:
        return [name for name, kind in self.kinds.items() if kind.priority == "bulk" and kind.optional]

    def has_channel(self, name: str, tenant: Tenant | None) -> bool:
        """A channel that has no providers here is only for the tenants that have their own."""
        channel = self.channels.get(name)
        return channel is not None and bool(channel.providers or name == INBOX or (tenant and tenant.serves(name)))

    def retry_waits(self, channel: str) -> list[Duration]:
        configured = self.channels[channel].retry if channel in self.channels else None
        return default_retry(channel) if configured is None else configured


def default_retry(channel: str = "email") -> list[Duration]:
    return [Duration.parse(wait) for wait in _RETRY.get(channel, _RETRY["email"]).split()]
