"""Requests are not stored, so a rehearsal rebuilds them from the notifications and runs that they made."""

from itertools import takewhile

from msgspec import Struct

from tidings.model.ids import accepted_id
from tidings.model.messages import Attachment
from tidings.model.notifications import Notification, SendRequest
from tidings.model.time import MINUTE, SECOND, Instant, optional_datetime
from tidings.model.workflows import Run, RunStep
from tidings.rules.decisions import is_sensitive
from tidings.runtime.kinds import Kinds
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import deliveries, requests

BATCH = 200
# A batch is judged at one moment. Every zone's hours and days begin on a quarter of an hour, and most quiet hours do.
SLOT = 15 * MINUTE
_SAME_LIFETIME = 10 * SECOND  # A request is drafted a moment before it is stored.

# What these say is no part of any rule or template, so they are not read.
_SOME_FILE = Attachment("file", b"", "application/octet-stream")
_SOME_MAIL = b"Subject: A mail that is sent as it was written\r\n\r\n"


class Request(Struct):
    id: str
    send: SendRequest

    @property
    def subject(self) -> str:
        return subject_of(self.send)


class Batch(Struct):
    at: Instant
    last_id: int
    rows: int
    requests: list[Request] = []
    sensitive: list[str] = []  # The subject of each that was left out.


def next_batch(tx: Transaction, runtime: Runtime, after: int, last: int) -> Batch:
    """`runtime` has what is in force."""
    if not (found := requests.page(tx, after, last, BATCH)):
        return Batch(tx.now, last, 0)
    at = found[0].created_at
    found = list(takewhile(lambda each: each.created_at // SLOT == at // SLOT, found))
    batch, kinds = Batch(at, found[-1].id, len(found)), Kinds(tx, runtime.settings)
    routed = deliveries.of_notifications(tx, [each.id for each in found if isinstance(each, Notification)])
    for made in (each for each in found if not each.options.digest):
        send, names = rebuild(tx, runtime, made), [step.kind for step in _steps(made)]
        is_secret = any(is_sensitive(kinds.rules(name), routed.get(made.id, [])) for name in names)
        if is_secret or made.options.sensitive or made.data is None:
            batch.sensitive.append(subject_of(send))
        else:
            batch.requests.append(Request(accepted_id(made.id), send))
    return batch


def rebuild(tx: Transaction, runtime: Runtime, made: Notification | Run) -> SendRequest:
    """What equals its template's or its kind's own is taken as left out, so that it follows a change to those."""
    options, steps = made.options, _steps(made)
    templates = runtime.catalog.versions(tx, [step.template_id or None for step in steps])
    send = SendRequest(
        user=made.user_id,
        to=options.to,
        data=made.data or {},
        channels=options.channels,
        send_at=optional_datetime(options.send_at),
        collapse_key=options.collapse_key,
        about=options.about,
        tenant=made.tenant or None,
    )
    if isinstance(made, Run):
        send.workflow = made.workflow
    elif options.mime:
        send.mime_base64 = _SOME_MAIL
    else:
        send.template = templates[made.template_id].name if made.template_id else None
        send.content, send.attachments = options.content, [_SOME_FILE] * bool(options.attachments)
    for step in steps:
        kind = runtime.settings.kind(step.kind)
        if step.kind != "default" and not (step.template_id and templates[step.template_id].document.kind):
            send.kind = step.kind
        if step.priority != kind.priority:
            send.priority = step.priority
        if step.lifetime and (kind.expires_in is None or abs(step.lifetime - kind.expires_in) > _SAME_LIFETIME):
            send.expires_in = step.lifetime / SECOND
    return send


def subject_of(send: SendRequest) -> str:
    if send.workflow:
        return f"workflow {send.workflow}"
    return f"template {send.template}" if send.template else "literal content"


def _steps(made: Notification | Run) -> list[RunStep]:
    """What was settled on acceptance. A notification is like a run of one step."""
    if isinstance(made, Run):
        return [step for step in made.steps if step.channels]
    options = made.options
    lifetime = options.expires_at and max(1, options.expires_at - (options.send_at or made.created_at))
    return [RunStep(made.template_id or 0, made.kind, made.priority, [], lifetime, None)]
