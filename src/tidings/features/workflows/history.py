"""What became of runs, told as callers read it."""

from collections.abc import Sequence

from tidings.model.ids import parse_id, public_id
from tidings.model.problems import NotFound
from tidings.model.time import optional_datetime, to_datetime
from tidings.model.workflows import Run, RunStep, RunView, Step, StepView, Workflow
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import runs


def get_run(tx: Transaction, text: str) -> Run:
    for run in runs.by_id(tx, [parse_id("run", text) or 0]):
        return run
    raise NotFound(f"There is no run {text[:100]!r}. It may have passed `store.retention`.")


def describe(tx: Transaction, runtime: Runtime, found: Sequence[Run]) -> list[RunView]:
    workflows = runtime.catalog.workflows.versions(tx, {run.workflow_id for run in found})
    return [_view(run, workflows[run.workflow_id]) for run in found]


def _view(run: Run, workflow: Workflow) -> RunView:
    return RunView(
        id=public_id("run", run.id),
        workflow=run.workflow,
        workflow_version=workflow.version,
        user=run.user_id,
        status=run.status,
        steps=[_step_view(*pair) for pair in zip(workflow.steps, run.steps, strict=False)],
        created_at=to_datetime(run.created_at),
        ended_at=optional_datetime(run.ended_at),
        tenant=run.tenant or None,
        broadcast=public_id("brd", run.broadcast_id) if run.broadcast_id else None,
    )


def _step_view(written: Step, step: RunStep) -> StepView:
    made = None if step.notification_id is None else public_id("ntf", step.notification_id)
    due_at = optional_datetime(step.due_at)
    return StepView(written.name, step.status, step.reason, step.detail, due_at, made, *step.facts)
