"""What a run's expressions say, as of now."""

from functools import cached_property
from typing import Any

from tidings.config import Settings
from tidings.model.tenants import Branding
from tidings.model.transitions import Transition
from tidings.model.users import User
from tidings.model.workflows import Run, Workflow
from tidings.rendering import RenderError, with_cells
from tidings.rendering.expressions import holds
from tidings.templates.composing import place_of, user_variables


class Conditions:
    def __init__(
        self, settings: Settings, workflow: Workflow, run: Run, user: User | None, tenant: Branding | None
    ) -> None:
        self._settings, self._workflow, self._run = settings, workflow, run
        self._profile, self._tenant = user.profile if user else None, tenant

    def stop(self, index: int) -> Transition | None:
        """Why the step must not send. One that cannot be decided does not send either."""
        step = self._workflow.steps[index]
        try:
            if step.only_if and not self._holds(index, "if", step.only_if):
                return Transition(
                    "skipped", "condition", f"Its step goes only if `{step.only_if}`, which does not hold."
                )
            if step.unless and self._holds(index, "unless", step.unless):
                return Transition("skipped", "condition", f"Its step goes unless `{step.unless}`, which holds.")
        except RenderError as error:
            return Transition("skipped", "template_error", error.detail)
        return None

    def ends_wait(self, index: int) -> bool:
        source = self._workflow.steps[index].sooner_if
        try:
            return source is not None and self._holds(index, "sooner_if", source)
        except RenderError:  # The step then has its turn at the usual time.
            return False

    def try_out(self) -> None:
        """Raise now, while the sender is listening, what this data would raise later."""
        for index, step in enumerate(self._workflow.steps):
            for key, source in step.expressions.items():
                self._holds(index, key, source)

    def _holds(self, index: int, key: str, source: str) -> bool:
        steps = self._workflow.steps
        earlier = {steps[at].name: self._run.steps[at].facts._asdict() for at in range(index)}
        where = f"`{key}` of step `{steps[index].name}`"
        return holds(source, self._given | earlier, where, **place_of(self._settings, self._profile))

    @cached_property
    def _given(self) -> dict[str, Any]:
        data = with_cells(self._run.data or {}, self._run.options.cells)
        user = user_variables(self._run.user_id, self._profile)
        return {"data": data, "user": user, "tenant": self._tenant and self._tenant.variables}
