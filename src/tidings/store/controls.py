"""What every process must agree on about lanes and providers: pauses, rate buckets and health."""

from collections.abc import Mapping

from msgspec import Struct

from tidings.model.time import Instant
from tidings.rules.limits import Bucket
from tidings.store.database import Transaction
from tidings.store.deliveries import READY


class Health(Struct):
    provider: str
    breaker_open: bool
    last_error: str | None
    at: Instant


def lane_pause(channel: str, priority: str) -> str:
    return f"lane/{channel}/{priority}"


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
    stored = {provider: (tokens, at) for provider, tokens, at in tx.rows("SELECT provider, tokens, at FROM buckets")}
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


def health(tx: Transaction) -> dict[str, Health]:
    return {each.provider: each for each in tx.all(Health, "SELECT * FROM provider_health")}


def save_health(tx: Transaction, report: Health) -> None:
    tx.run(
        """INSERT INTO provider_health (provider, breaker_open, last_error, at)
           VALUES (:provider, :open, :error, :at) ON CONFLICT (provider) DO UPDATE
           SET breaker_open = excluded.breaker_open, last_error = excluded.last_error, at = excluded.at""",
        provider=report.provider,
        open=report.breaker_open,
        error=report.last_error,
        at=report.at,
    )
