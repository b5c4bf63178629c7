"""What every process must agree on about lanes and providers: pauses, rate buckets and health."""

from collections.abc import Collection, Mapping

from msgspec import Struct
from msgspec.structs import asdict

from tidings.model.deliveries import Lane
from tidings.model.time import Instant
from tidings.rules.limits import Bucket
from tidings.store.database import Transaction
from tidings.store.queries.deliveries import READY


class Health(Struct):
    """As a worker last reported it."""

    provider: str
    breaker_open: bool = False
    last_error: str | None = None  # Until a call is taken again.
    at: Instant = 0
    last_failure: str | None = None  # The same words, which stay.
    last_failure_at: Instant | None = None
    only_lanes: list[Lane] = []  # Where the breaker is open for these alone.
    resting_until: Instant = 0  # For all but transactional work, since the provider throttled.

    def is_down_for(self, lane: Lane) -> bool:
        return self.breaker_open and (not self.only_lanes or lane in self.only_lanes)


def lane_pause(channel: str, priority: str) -> str:
    return f"lane/{channel}/{priority}"


def is_lane_paused(paused: Collection[str], channel: str, priority: str) -> bool:
    return lane_pause(channel, priority) in paused


def provider_pause(provider: str) -> str:
    return f"provider/{provider}"


def pauses(tx: Transaction) -> set[str]:
    return {name for (name,) in tx.rows("SELECT name FROM pauses")}


def set_paused(tx: Transaction, name: str, paused: bool) -> None:
    pause, resume = (
        "INSERT INTO pauses (name) VALUES (:name) ON CONFLICT DO NOTHING",
        "DELETE FROM pauses WHERE name = :name",
    )
    tx.run(pause if paused else resume, name=name)
    tx.announce(READY)


def buckets(tx: Transaction, rates: Mapping[str, float]) -> dict[str, Bucket]:
    """These providers' buckets as of now, locked until the transaction ends."""
    if not rates:
        return {}
    tx.lock("buckets", rates)
    sql = "SELECT provider, tokens, at FROM buckets WHERE provider IN batch(:names, name text)"
    stored = {provider: (tokens, at) for provider, tokens, at in tx.rows(sql, names=list(rates))}
    found = {name: Bucket(rate, *stored.get(name, (float("inf"), tx.now))) for name, rate in rates.items()}
    for bucket in found.values():
        bucket.refill(tx.now)
    return found


def save_bucket(tx: Transaction, provider: str, bucket: Bucket) -> None:
    tx.run(
        """INSERT INTO buckets (provider, tokens, at) VALUES (:provider, :tokens, :at)
           ON CONFLICT (provider) DO UPDATE SET tokens = excluded.tokens, at = excluded.at""",
        provider=provider,
        tokens=bucket.tokens,
        at=bucket.at,
    )


def health(tx: Transaction, providers: Collection[str]) -> dict[str, Health]:
    sql = "SELECT * FROM provider_health WHERE provider IN batch(:names, name text)"
    return {each.provider: each for each in tx.all(Health, sql, names=list(providers))}


def forget_provider(tx: Transaction, provider: str) -> None:
    for table in ("provider_health", "buckets"):
        tx.run(f"DELETE FROM {table} WHERE provider = :provider", provider=provider)


def save_health(tx: Transaction, report: Health) -> None:
    """A worker that has just started knows of no failure, and leaves the one on record."""
    tx.run(
        """INSERT INTO provider_health
               (provider, breaker_open, last_error, at, last_failure, last_failure_at, only_lanes, resting_until)
           VALUES (:provider, :breaker_open, :last_error, :at, :last_failure, :last_failure_at, :only_lanes,
               :resting_until)
           ON CONFLICT (provider) DO UPDATE SET breaker_open = excluded.breaker_open, last_error = excluded.last_error,
               at = excluded.at, only_lanes = excluded.only_lanes, resting_until = excluded.resting_until,
               last_failure = coalesce(excluded.last_failure, provider_health.last_failure),
               last_failure_at = coalesce(excluded.last_failure_at, provider_health.last_failure_at)""",
        **asdict(report),
    )
