"""The alert that a channel has dead letters. It is in force for as long as there are any."""

from tidings.model.time import DAY, HOUR, MINUTE, Instant
from tidings.runtime.events import raise_alert
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import events, search

RENEW_WITHIN = 30 * MINUTE  # Of its running out.


def is_out_of_date(tx: Transaction, channel: str) -> bool:
    alert = events.active_alerts(tx).get(_subject(channel))
    if _latest(tx, channel) is None:
        return alert is not None
    return alert is None or alert.active_until < tx.now + RENEW_WITHIN


def follow(tx: Transaction, runtime: Runtime, channel: str) -> None:
    tx.lock("alerts", [0])
    latest, alert = _latest(tx, channel), events.active_alerts(tx).get(_subject(channel))
    # Old letters that nobody means to replay must not keep new ones from being told of.
    if alert and (latest is None or latest > alert.raised_at + DAY):
        alert.active_until = tx.now
        events.save_alert(tx, alert)
    if latest is not None:
        detail = f"Deliveries by {channel} have run out of retries. See `tidings dead-letters`."
        raise_alert(tx, runtime, _subject(channel), "dead_letters", detail)


def _latest(tx: Transaction, channel: str) -> Instant | None:
    """A sensitive letter cannot be replayed, so nobody could end its alert. It counts for an hour."""
    return search.latest_dead(tx, channel, sensitive_since=tx.now - HOUR)


def _subject(channel: str) -> str:
    return f"dead/{channel}"
