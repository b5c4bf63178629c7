"""Every sort of send: a single notification, one that starts a run, and a broadcast of either."""

from msgspec.structs import replace

from tidings.features.topics.drafting import draft_broadcast, for_one
from tidings.features.topics.feeder import next_reached
from tidings.features.workflows.drafting import draft_run
from tidings.features.workflows.explaining import explain_run
from tidings.model.ids import LAST_ID
from tidings.model.notifications import SendRequest
from tidings.model.problems import Invalid
from tidings.model.topics import Broadcast
from tidings.model.users import User
from tidings.model.views import Explanation
from tidings.model.workflows import Run
from tidings.pipeline.accept.drafts import Draft, Drafter
from tidings.pipeline.accept.explaining import ExplainRequest, predict, pretend_time
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction


class SendDrafter(Drafter):
    def draft(self, request: SendRequest) -> Draft:
        if request.replace and request.cancel_key is None:
            raise Invalid("`replace` needs a `cancel_key`, which says what to replace.")
        if request.topics:
            return draft_broadcast(self, request)
        if request.excluded:
            raise Invalid("`except` leaves out subscribers, so it goes with `topics`.")
        return super().draft(request)

    def draft_for(self, request: SendRequest, user: User | None) -> Draft:
        if (name := request.workflow) is None:
            return super().draft_for(request, user)
        if name not in self._workflows:
            raise self._unknown_workflows[name]
        return draft_run(self, self._settings, self._workflows[name], request, user)

    def _template_names(self, tx: Transaction) -> set[str]:
        catalog, names = self._runtime.catalog.workflows, {name for each in self._requests if (name := each.workflow)}
        self._workflows = catalog.current(tx, names)
        self._unknown_workflows = {name: catalog.unknown(tx, name) for name in names - self._workflows.keys()}
        return super()._template_names(tx) | {step.template for each in self._workflows.values() for step in each.steps}


def explain(tx: Transaction, runtime: Runtime, request: ExplainRequest) -> Explanation:
    pretend_time(tx, request)
    draft, is_now = SendDrafter(tx, runtime, [request]).draft(request), request.at is None
    if draft.origin and isinstance(broadcast := draft.origin[1], Broadcast):
        return _explain_broadcast(tx, runtime, request, broadcast)
    if draft.origin and isinstance(run := draft.origin[1], Run):
        return explain_run(tx, runtime, run, draft.user, is_now=is_now)
    return Explanation(predict(tx, runtime, draft.notification, draft.user, is_now=is_now))


def _explain_broadcast(tx: Transaction, runtime: Runtime, request: ExplainRequest, broadcast: Broadcast) -> Explanation:
    """What the first of its subscribers would get."""
    excluded = broadcast.plan.excluded if broadcast.plan else []
    for user_id, _ in next_reached(tx, replace(broadcast, turn=LAST_ID), len(excluded) + 1):
        if user_id not in excluded:
            return explain(
                tx, runtime, replace(request, user=user_id, topics=None, excluded=None, about=for_one(request).about)
            )
    return Explanation([])
