"""What is still to be told to the caller's backend, and the alerts that are in force."""

from collections.abc import Collection, Sequence

from msgspec import Raw, Struct

from tidings.model.time import Instant
from tidings.store.database import Transaction

EVENTS = "events"


class WebhookEvent(Struct, array_like=True):
    id: int
    webhook: str
    user_id: str | None
    body: Raw
    tries: int
    due_at: Instant


class Alert(Struct):
    subject: str
    type: str
    detail: str
    raised_at: Instant
    active_until: Instant


def add(tx: Transaction, events: Sequence[WebhookEvent]) -> None:
    tx.run(
        """INSERT INTO webhook_events (id, webhook, user_id, body, tries, due_at) SELECT * FROM
           batch(:rows, id bigint, webhook text, user_id text, body json, tries integer, due_at bigint) AS b""",
        rows=events,
    )
    tx.announce(EVENTS)


def due(tx: Transaction, webhook: str, limit: int) -> list[WebhookEvent]:
    sql = """SELECT * FROM webhook_events WHERE webhook = :webhook AND due_at <= :now
             ORDER BY due_at, id LIMIT :limit FOR UPDATE SKIP LOCKED"""
    return tx.all(WebhookEvent, sql, webhook=webhook, now=tx.now, limit=limit)


def postpone(tx: Transaction, events: Sequence[WebhookEvent]) -> None:
    if events:
        tx.run(
            """UPDATE webhook_events SET tries = b.tries, due_at = b.due_at
               FROM batch(:rows, id bigint, tries integer, due_at bigint) AS b WHERE webhook_events.id = b.id""",
            rows=[(event.id, event.tries, event.due_at) for event in events],
        )


def remove(tx: Transaction, ids: Collection[int]) -> None:
    if ids:
        tx.run("DELETE FROM webhook_events WHERE id IN batch(:ids, id bigint)", ids=ids)


def active_alerts(tx: Transaction) -> dict[str, Alert]:
    sql = "SELECT * FROM alerts WHERE active_until > :now ORDER BY raised_at DESC"
    return {alert.subject: alert for alert in tx.all(Alert, sql, now=tx.now)}


def save_alert(tx: Transaction, alert: Alert) -> None:
    tx.run(
        """INSERT INTO alerts (subject, type, detail, raised_at, active_until)
           VALUES (:subject, :type, :detail, :raised_at, :active_until)
           ON CONFLICT (subject) DO UPDATE SET type = excluded.type, detail = excluded.detail,
               raised_at = excluded.raised_at, active_until = excluded.active_until""",
        **{field: getattr(alert, field) for field in alert.__struct_fields__},
    )
