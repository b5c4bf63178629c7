"""What is still to be told to the caller's backend, and the alerts that are in force."""

from collections.abc import Collection, Sequence

from msgspec import Raw, Struct
from msgspec.structs import asdict

from tidings.model.ids import LAST_ID
from tidings.model.statuses import Priority
from tidings.model.time import Instant
from tidings.store.database import Transaction

EVENTS = "events"
AT_ONCE = 0  # When an event that has not been tried is due, so that a clock set back cannot put it in the future.

# Spelt as the partial indexes spell it.
WAITING = "webhook = :webhook AND priority = :priority AND dead_at IS NULL"


class WebhookEvent(Struct, array_like=True):
    id: int
    webhook: str
    user_id: str | None
    body: Raw
    tries: int = 0
    due_at: Instant = AT_ONCE
    priority: Priority = "default"
    dead_at: Instant | None = None
    last_error: str | None = None


class WebhookHealth(Struct):
    webhook: str
    breaker_open: bool = False
    last_error: str | None = None
    last_error_at: Instant | None = None


class Alert(Struct):
    subject: str
    type: str
    detail: str
    raised_at: Instant
    active_until: Instant
    recovered_at: Instant | None = None


def add(tx: Transaction, events: Sequence[WebhookEvent]) -> None:
    tx.run(
        """INSERT INTO webhook_events (id, webhook, user_id, body, tries, due_at, priority, happened_at, queued_at)
           SELECT b.*, :now, :now FROM batch(:rows, id bigint, webhook text, user_id text, body json, tries integer,
               due_at bigint, priority text) AS b""",
        rows=events,
        now=tx.now,
    )
    tx.announce(EVENTS)


def due(
    tx: Transaction, webhook: str, limit: int, priority: Priority = "default", besides: Collection[int] = ()
) -> list[WebhookEvent]:
    """First tries come before retries, so events that keep failing hold up no others."""
    sql = f"""SELECT * FROM webhook_events WHERE {WAITING} AND due_at <= :now AND id NOT IN batch(:besides, id bigint)
              ORDER BY due_at, id LIMIT :limit FOR UPDATE SKIP LOCKED"""
    return tx.all(WebhookEvent, sql, webhook=webhook, priority=priority, now=tx.now, besides=besides, limit=limit)


def newest_untried(tx: Transaction, webhook: str, priority: Priority) -> list[WebhookEvent]:
    sql = f"""SELECT * FROM webhook_events WHERE {WAITING} AND due_at = {AT_ONCE}
              ORDER BY id DESC LIMIT 1 FOR UPDATE SKIP LOCKED"""
    return tx.all(WebhookEvent, sql, webhook=webhook, priority=priority)


def lease(tx: Transaction, ids: Collection[int], until: Instant) -> None:
    """Count a try, and put the events off: should their sender die, they come due again."""
    if ids:
        sql = """UPDATE webhook_events SET tries = tries + 1, tried_at = :now, due_at = :until
                 WHERE id IN batch(:ids, id bigint)"""
        tx.run(sql, ids=ids, now=tx.now, until=until)


def record_failures(tx: Transaction, events: Sequence[WebhookEvent]) -> None:
    """Fenced by the try's number, so that a late sender cannot undo a newer try or a replay."""
    if events:
        tx.run(
            """UPDATE webhook_events
               SET tried_at = :now, due_at = b.due_at, dead_at = b.dead_at, last_error = b.last_error
               FROM batch(:rows, id bigint, tries integer, due_at bigint, dead_at bigint, last_error text) AS b
               WHERE webhook_events.id = b.id AND webhook_events.tries = b.tries""",
            rows=[(each.id, each.tries, each.due_at, each.dead_at, each.last_error) for each in events],
            now=tx.now,
        )


def remove(tx: Transaction, ids: Collection[int]) -> None:
    if ids:
        tx.run("DELETE FROM webhook_events WHERE id IN batch(:ids, id bigint)", ids=ids)


def restart_waits(tx: Transaction, webhook: str, priority: Priority) -> None:
    """A wait that began in the future, as the clock now has it, begins now instead."""
    sql = f"""UPDATE webhook_events SET due_at = due_at - tried_at + :now, tried_at = :now WHERE id IN
              (SELECT id FROM webhook_events WHERE {WAITING} AND due_at > :now AND tried_at > :now
               FOR UPDATE SKIP LOCKED)"""
    tx.run(sql, webhook=webhook, priority=priority, now=tx.now)


def queued_before(tx: Transaction, webhook: str, priority: Priority, moment: Instant, limit: int) -> list[WebhookEvent]:
    """Of those that are due."""
    sql = f"""SELECT * FROM webhook_events WHERE {WAITING} AND queued_at < :moment AND due_at <= :now
              ORDER BY queued_at LIMIT :limit FOR UPDATE SKIP LOCKED"""
    return tx.all(WebhookEvent, sql, webhook=webhook, priority=priority, moment=moment, now=tx.now, limit=limit)


def of_user(tx: Transaction, user_id: str, before: int | None, limit: int) -> list[WebhookEvent]:
    """Newest first."""
    sql = "SELECT * FROM webhook_events WHERE user_id = :user AND id < :before ORDER BY id DESC LIMIT :limit"
    return tx.all(WebhookEvent, sql, user=user_id, before=before or LAST_ID, limit=limit)


def health(tx: Transaction) -> dict[str, WebhookHealth]:
    return {each.webhook: each for each in tx.all(WebhookHealth, "SELECT * FROM webhook_health")}


def save_health(tx: Transaction, report: WebhookHealth) -> None:
    """The last error outlasts a report that has none."""
    tx.run(
        """INSERT INTO webhook_health (webhook, breaker_open, last_error, last_error_at)
           VALUES (:webhook, :breaker_open, :last_error, :last_error_at)
           ON CONFLICT (webhook) DO UPDATE SET breaker_open = excluded.breaker_open,
               last_error = coalesce(excluded.last_error, webhook_health.last_error),
               last_error_at = coalesce(excluded.last_error_at, webhook_health.last_error_at)""",
        **asdict(report),
    )


def active_alerts(tx: Transaction) -> dict[str, Alert]:
    sql = "SELECT * FROM alerts WHERE active_until > :now ORDER BY raised_at DESC"
    return {alert.subject: alert for alert in tx.all(Alert, sql, now=tx.now)}


def alerted_until(tx: Transaction, subject: str) -> Instant:
    """The end of the subject's latest alert, in force or not."""
    return tx.value("SELECT active_until FROM alerts WHERE subject = :subject", subject=subject) or 0


def save_alert(tx: Transaction, alert: Alert) -> None:
    tx.run(
        """INSERT INTO alerts (subject, type, detail, raised_at, active_until, recovered_at)
           VALUES (:subject, :type, :detail, :raised_at, :active_until, :recovered_at)
           ON CONFLICT (subject) DO UPDATE SET type = excluded.type, detail = excluded.detail,
               raised_at = excluded.raised_at, active_until = excluded.active_until,
               recovered_at = excluded.recovered_at""",
        **asdict(alert),
    )
