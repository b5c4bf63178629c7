"""What would happen to a send: the router's own steps, on a reader, with nothing saved."""

from itertools import count

from tidings.model.ids import STEP
from tidings.model.notifications import Notification, SendRequest
from tidings.model.problems import Invalid
from tidings.model.statuses import LIVE
from tidings.model.time import Timestamp, to_datetime, to_instant
from tidings.model.users import User
from tidings.model.views import Prediction
from tidings.pipeline.accept.drafts import FURTHEST
from tidings.pipeline.ledger.waits import Wait, waits_of
from tidings.pipeline.route.admission import Admission
from tidings.pipeline.route.router import fan_out
from tidings.rendering import sms_segments
from tidings.rules.decisions import DeliveryContext
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import deliveries
from tidings.templates.composing import Composer


class ExplainRequest(SendRequest):
    at: Timestamp | None = None


def pretend_time(tx: Transaction, request: ExplainRequest) -> None:
    if request.at:
        if not 0 < to_instant(request.at) <= tx.now + FURTHEST:
            raise Invalid("`at` must lie between 1970 and ten years from now.")
        tx.now = to_instant(request.at)


def predict(
    tx: Transaction, runtime: Runtime, notification: Notification, user: User | None, *, is_now: bool
) -> list[Prediction]:
    contexts = fan_out(tx, runtime, [notification], {user.id: user} if user else {})
    Admission(tx, runtime, contexts, new_id=count(STEP, STEP).__next__)
    composer = Composer(tx, runtime, contexts)
    queued = [context.delivery for context in contexts if context.delivery.status == "queued"]
    deliveries.take_places(queued, deliveries.heads(tx, {each.line for each in queued} - {None}).values())
    # What holds a lane back now says little about another time.
    waits = waits_of(tx, runtime, queued) if is_now else {}
    return [_prediction(runtime, context, composer, waits.get(context.delivery.id)) for context in contexts]


def _prediction(runtime: Runtime, context: DeliveryContext, composer: Composer, wait: Wait | None) -> Prediction:
    delivery = context.delivery
    rendered = composer.preview(context)
    leaves = delivery.status in LIVE or delivery.reason == "merged"
    return Prediction(
        channel=delivery.channel,
        to=delivery.address,
        status=delivery.status,
        reason=delivery.reason,
        detail=wait.detail if wait else delivery.timeline[-1].detail,
        due_at=to_datetime(delivery.due_at) if leaves else None,
        locale=rendered.locale or runtime.settings.defaults.locale,
        content=rendered.content,
        segments=sms_segments(rendered.content.text or "") if delivery.channel == "sms" else None,
        waiting_for=wait.cause if wait else None,
    )
