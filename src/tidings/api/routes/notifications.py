"""Sending, and reading what became of it."""

from collections.abc import Sequence
from typing import Annotated, Any, TypeVar

from msgspec import Meta, Raw, Struct
from msgspec.structs import replace

from tidings.api.http.access import ANY_KEY, CANCEL, READ, SEND
from tidings.api.http.openapi import one_of
from tidings.api.http.paging import Paging
from tidings.api.http.routing import MB, Call, Routes
from tidings.features import sends
from tidings.model.ids import parse_id
from tidings.model.notifications import MAX_BATCH, Accepted, CancelRequest, SendRequest
from tidings.model.parsing import Input, decode
from tidings.model.problems import Invalid, Problem, Unavailable
from tidings.model.sizes import parts
from tidings.model.statuses import NotificationStatus, Status
from tidings.model.time import Timestamp, to_instant
from tidings.model.views import Cancelled, Explanation, NotificationView, Page, Refusal
from tidings.pipeline.accept import explaining
from tidings.pipeline.accept.trials import sharing_the_gil
from tidings.pipeline.feedback import engagement
from tidings.pipeline.ledger import history
from tidings.pipeline.route import cancel_keys, cancelling
from tidings.recipients import lookup
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import search

T = TypeVar("T")

routes = Routes("Notifications")


class Batch(Input):
    notifications: Annotated[list[SendRequest], Meta(max_length=MAX_BATCH)]


class RawBatch(Input):
    notifications: Annotated[list[Raw], Meta(max_length=MAX_BATCH)]


class BatchResults(Struct):
    results: list[Annotated[Any, one_of(Accepted, Refusal)]]


class Search(Paging):
    user: str | None = None
    to: str | None = None
    address: Annotated[str, Meta(description="Those to this address, and all of whoever has it now.")] | None = None
    status: NotificationStatus | None = None
    delivery_status: Status | None = None
    channel: str | None = None
    kind: str | None = None
    campaign: str | None = None
    broadcast: str | None = None
    template: str | None = None
    tenant: str | None = None
    topic: str | None = None
    idempotency_key: str | None = None
    since: Timestamp | None = None
    until: Timestamp | None = None

    def filters(self, runtime: Runtime) -> search.Filters:
        return search.Filters(
            user=self.user,
            status=self.status,
            delivery_status=self.delivery_status,
            channel=self.channel,
            kind=self.kind,
            template=self.template,
            tenant=self.tenant,
            topic=self.topic,
            broadcast=None if self.broadcast is None else parse_id("brd", self.broadcast) or 0,
            campaign=None if self.campaign is None else parse_id("cmp", self.campaign) or 0,
            idempotency_key=None if self.idempotency_key is None else runtime.keyring.hash(self.idempotency_key),
            since=to_instant(self.since) if self.since else None,
            until=to_instant(self.until) if self.until else None,
        )

    def alternatives(self, tx: Transaction, runtime: Runtime) -> list[search.Filters]:
        """A notification is wanted if it passes any one of these."""
        if self.to is not None and self.address is not None:
            raise Invalid("Give either `to` or `address`. The second finds all that the first does.")
        filters, typed = self.filters(runtime), self.address if self.to is None else self.to
        if typed is None:
            return [filters]
        owners = [] if self.address is None else lookup.owners(tx, runtime.settings, typed)
        return [
            *(replace(filters, to=each) for each in lookup.spellings(runtime.settings, typed)),
            *(replace(filters, user=each.id) for each in owners if self.user in (None, each.id)),
        ]


@routes(
    "POST /v1/notifications",
    SEND,
    status=202,
    max_body=16 * MB,
    headers={"Idempotency-Key": "Makes a repeat of this request harmless for 24 hours, and while it is pending."},
)
async def send(call: Call, body: SendRequest) -> Accepted:
    """Send a notification. The reply comes once it is on disk."""
    apply_headers(body, call.header("idempotency-key"), call.header("traceparent"))
    [result] = await call.service.intake.submit([body], call.body_size)
    if isinstance(result, Problem):
        raise result
    call.changed = not result.duplicate
    return result


@routes(
    "POST /v1/notifications/batch",
    SEND,
    status=202,
    max_body=32 * MB,
    batch_of=Batch,
    headers={"Idempotency-Key": "Gives each item without a key of its own the key `HEADER/INDEX`."},
)
async def send_batch(call: Call, body: RawBatch) -> BatchResults:
    """Send up to 1,000 notifications. One that is refused does not fail the others."""
    results: list[Accepted | Problem] = []
    for part in parts(body.notifications, len):  # Decoded, a large batch takes many times its size.
        results += await _send_part(call, part, first_index=len(results))
    away = [each for each in results if isinstance(each, Unavailable)]
    if away and not any(isinstance(each, Accepted) for each in results):
        raise away[0]
    return BatchResults(with_refusals(results))


async def _send_part(call: Call, part: Sequence[Raw], first_index: int) -> list[Accepted | Problem]:
    items, key = _decode_requests(part), idempotency_key(call)
    for index, item in enumerate(items if key else (), first_index):
        if isinstance(item, SendRequest) and not item.idempotency_key:
            item.idempotency_key = f"{key}/{index}"
    requests = [each for each in items if isinstance(each, SendRequest)]
    if traceparent := call.header("traceparent"):
        for request in requests:
            apply_headers(request, None, traceparent)
    answers = iter(await call.service.intake.submit(requests, sum(map(len, part))))
    return [item if isinstance(item, Problem) else next(answers) for item in items]


@routes("POST /v1/notifications/explain", ANY_KEY, max_body=16 * MB)
async def explain(call: Call, body: explaining.ExplainRequest) -> Explanation:
    """Say what a send would do, now or at another moment. Nothing is written."""
    return await call.runtime.db.read(sharing_the_gil()(lambda tx: sends.explain(tx, call.runtime, body)))


@routes("POST /v1/notifications/cancel", SEND)
async def cancel_by_key(call: Call, body: CancelRequest) -> Cancelled:
    """Cancel all that is pending under a `cancel_key`. After the answer, none of it starts a call."""
    return Cancelled(await cancel_keys.cancel_by_key(call.runtime, body))


@routes("GET /v1/notifications", READ)
async def list_notifications(call: Call, query: Search) -> Page[NotificationView]:
    """List notifications, newest first."""
    return await call.runtime.db.read(lambda tx: find(tx, call.runtime, query), "bulk")


@routes("GET /v1/notifications/{id}", ANY_KEY)
async def get_notification(call: Call, id: str) -> NotificationView:
    """Read a notification, with its deliveries and its timeline."""
    return await call.runtime.db.read(
        lambda tx: history.describe(tx, call.runtime, [history.get_notification(tx, id)])[0]
    )


@routes("POST /v1/notifications/{id}/cancel", CANCEL)
async def cancel(call: Call, id: str) -> NotificationView:
    """Cancel what has not left yet."""

    def work(tx: Transaction) -> tuple[NotificationView, bool]:
        notification = history.get_notification(tx, id)
        done = cancelling.cancel(tx, call.runtime, [notification.id])
        return history.describe(tx, call.runtime, [notification])[0], bool(done.stopped)

    view, call.changed = await call.runtime.db.write(work, await cancelling.priority_for(call.runtime, id))
    return view


@routes("POST /v1/notifications/{id}/read", SEND)
async def read_notification(call: Call, id: str) -> NotificationView:
    """Say that its recipient has seen it. Its item in the inbox is marked read too."""

    def work(tx: Transaction) -> NotificationView:
        engagement.read_everywhere(tx, call.runtime, notification := history.get_notification(tx, id))
        return history.describe(tx, call.runtime, [notification])[0]

    return await call.runtime.db.write(work)


def find(tx: Transaction, runtime: Runtime, query: Search) -> Page[NotificationView]:
    found = search.any_of(tx, query.alternatives(tx, runtime), query.last_number(), query.fetch)
    return query.page(found, lambda each: each.id, lambda shown: history.describe(tx, runtime, shown))


def idempotency_key(call: Call) -> str | None:
    return _parse_key(header) if (header := call.header("idempotency-key")) else None


def apply_headers(request: SendRequest, key: bytes | None, traceparent: bytes | None) -> None:
    if key:
        if request.idempotency_key not in (None, parsed := _parse_key(key)):
            raise Invalid("`idempotency_key` differs from the Idempotency-Key header. Give only one of them.")
        request.idempotency_key = parsed
    if traceparent and not request.traceparent:
        request.traceparent = traceparent.decode("latin-1")


def _parse_key(header: bytes) -> str:
    key = header.decode(errors="replace")  # As UTF-8, since a key must mean the same here as in a body.
    if len(key) > 255:
        raise Invalid("The Idempotency-Key header is over 255 characters. Shorten it.")
    return key


def _decode_requests(items: Sequence[Raw]) -> Sequence[SendRequest | Problem]:
    try:
        return decode(b"[%s]" % b",".join(items), list[SendRequest])
    except Problem:
        return [decode_item(raw, SendRequest) for raw in items]


def decode_item(raw: Raw, shape: type[T]) -> T | Problem:
    try:
        return decode(raw, shape)
    except Problem as problem:
        return problem


def with_refusals(results: Sequence[T | Problem]) -> list[T | Refusal]:
    return [Refusal(each.document()) if isinstance(each, Problem) else each for each in results]
