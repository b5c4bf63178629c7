"""Every sort of send: one that is a single notification, and one that starts a run."""

from tidings.features.workflows.drafting import draft_run
from tidings.features.workflows.explaining import explain_run
from tidings.model.notifications import SendRequest
from tidings.model.users import User
from tidings.model.views import Explanation
from tidings.model.workflows import Run
from tidings.pipeline.accept.drafts import Draft, Drafter
from tidings.pipeline.accept.explaining import ExplainRequest, predict, pretend_time
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction


class SendDrafter(Drafter):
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
    if draft.origin and isinstance(run := draft.origin[1], Run):
        return explain_run(tx, runtime, run, draft.user, is_now=is_now)
    return Explanation(predict(tx, runtime, draft.notification, draft.user, is_now=is_now))
