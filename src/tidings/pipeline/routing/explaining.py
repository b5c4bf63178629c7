"""What would happen to a send: the router's own steps, on a reader, with nothing saved."""

from itertools import count

from tidings.model.ids import STEP
from tidings.model.notifications import SendRequest
from tidings.model.problems import Invalid
from tidings.model.statuses import LIVE
from tidings.model.time import Timestamp, to_datetime, to_instant
from tidings.model.views import Explanation, Prediction
from tidings.pipeline.accepting.drafts import FURTHEST, Drafter
from tidings.pipeline.core import Core
from tidings.pipeline.recording.waits import Wait, waits_of
from tidings.pipeline.routing.admission import Admission
from tidings.pipeline.routing.router import fan_out
from tidings.pipeline.writing.composing import Composer
from tidings.rendering import sms_segments
from tidings.rules.decisions import Case
from tidings.store import Transaction, deliveries


class ExplainRequest(SendRequest):
    at: Timestamp | None = None


def explain(tx: Transaction, core: Core, request: ExplainRequest) -> Explanation:
    if request.at:
        if not 0 < to_instant(request.at) <= tx.now + FURTHEST:
            raise Invalid("`at` must lie between 1970 and ten years from now.")
        tx.now = to_instant(request.at)
    draft = Drafter(tx, core, [request]).draft(request)
    cases = fan_out(tx, core, [draft.notification], {draft.user.id: draft.user} if draft.user else {})
    Admission(tx, core, cases, new_id=count(STEP, STEP).__next__)
    composer = Composer(tx, core, cases)
    queued = [case.delivery for case in cases if case.delivery.status == "queued"]
    deliveries.take_places(queued, deliveries.heads(tx, {each.line for each in queued} - {None}).values())
    # What holds a lane back now says little about another time.
    waits = {} if request.at else waits_of(tx, core, queued)
    return Explanation([_prediction(core, case, composer, waits.get(case.delivery.id)) for case in cases])


def _prediction(core: Core, case: Case, composer: Composer, wait: Wait | None) -> Prediction:
    delivery = case.delivery
    rendered = composer.preview(case)
    leaves = delivery.status in LIVE or delivery.reason == "merged"
    return Prediction(
        channel=delivery.channel,
        to=delivery.address,
        status=delivery.status,
        reason=delivery.reason,
        detail=wait.detail if wait else delivery.timeline[-1].detail,
        due_at=to_datetime(delivery.due_at) if leaves else None,
        locale=rendered.locale or core.settings.defaults.locale,
        content=rendered.content,
        segments=sms_segments(rendered.content.text or "") if delivery.channel == "sms" else None,
        waiting_for=wait.cause if wait else None,
    )
