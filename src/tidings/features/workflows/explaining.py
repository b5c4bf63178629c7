"""What a run would do: the runner's own steps, on a reader, with the clock moved on to each."""

from tidings.features.workflows.turns import advance
from tidings.model.statuses import LIVE
from tidings.model.time import to_datetime
from tidings.model.users import User
from tidings.model.views import Explanation, Prediction, StepPrediction
from tidings.model.workflows import Run, RunStep, Step
from tidings.pipeline.accept.explaining import predict
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import tenants


def explain_run(tx: Transaction, runtime: Runtime, run: Run, user: User | None, *, is_now: bool) -> Explanation:
    workflow, began = runtime.catalog.workflows.versions(tx, [run.workflow_id])[run.workflow_id], tx.now
    tenant = tenants.by_id(tx, [run.tenant]).get(run.tenant)
    predictions: dict[int, list[Prediction]] = {}
    while run.next_step is not None:
        if made := advance(runtime.settings, workflow, run, user, tenant, tx.now, lambda: 0):
            index = max(at for at, step in enumerate(run.steps) if step.status == "taken")
            made.origin_id = None
            predictions[index] = found = predict(tx, runtime, made, user, is_now=is_now and tx.now == began)
            leaves = [each.status in LIVE or each.reason == "merged" for each in found]
            run.steps[index].fates = {number: "sent" if does else "failed" for number, does in enumerate(leaves)}
        else:
            tx.now = run.wake_at or tx.now
    steps = [
        _prediction(written, step, predictions.get(index, []))
        for index, (written, step) in enumerate(zip(workflow.steps, run.steps, strict=True))
    ]
    return Explanation([each for step in steps for each in step.deliveries], steps)


def _prediction(written: Step, step: RunStep, deliveries: list[Prediction]) -> StepPrediction:
    wordings = {
        "sooner_if": "It comes sooner if `{}`.",
        "if": "It is stopped unless `{}`.",
        "unless": "It is stopped if `{}`.",
    }
    could = [wordings[key].format(source) for key, source in written.expressions.items()]
    detail = " ".join([step.detail, *could[: bool(written.sooner_if)]] if step.detail else could) or None
    due_at = to_datetime(step.due_at or 0)
    return StepPrediction(written.name, written.template, step.status, step.reason, detail, due_at, deliveries)
