"""From a request to a run that is fit to store. Each step is drafted as a send of its own would be."""

from msgspec.structs import replace

from tidings.config import Settings
from tidings.features.workflows.conditions import Conditions
from tidings.model.ids import RUNS
from tidings.model.notifications import Options, SendRequest
from tidings.model.problems import Invalid, Problem
from tidings.model.users import User
from tidings.model.workflows import Run, RunStep, Step, Workflow
from tidings.pipeline.accept.drafts import Draft, Drafter, forgiving

_NOT_WITH_A_WORKFLOW = {
    "template": "Its steps name their own",
    "content": "Its steps name templates",
    "attachments": "Send links to them in `data`",
    "collapse_key": "To keep only the newest run, give `cancel_key` and `replace`",
}


def draft_run(
    drafter: Drafter, settings: Settings, workflow: Workflow, request: SendRequest, user: User | None
) -> Draft:
    for name, fix in _NOT_WITH_A_WORKFLOW.items():
        if getattr(request, name):
            raise Invalid(f"`{name}` cannot go with a `workflow`. {fix}.")
    attempts = [_draft_step(drafter, request, step, user) for step in workflow.steps]
    drafts = [each for each in attempts if isinstance(each, Draft)]
    if not drafts:
        raise next(each for each in attempts if isinstance(each, Problem))
    first, given = drafts[0].notification, drafts[0].notification.options
    run = Run(
        id=0,
        workflow_id=workflow.id,
        workflow=workflow.name,
        user_id=first.user_id,
        status="running",
        priority=first.priority,
        wake_at=None,
        steps=[_step_of(*pair) for pair in zip(workflow.steps, attempts, strict=True)],
        options=Options(
            to=given.to,
            name=given.name,
            send_at=given.send_at,
            size=given.size,
            traceparent=given.traceparent,
            about=given.about,
            sensitive=any(settings.kind(each.notification.kind).sensitive for each in drafts),
        ),
        size=given.size,
        created_at=first.created_at,
        ended_at=None,
        tenant=first.tenant,
        broadcast_id=None,
        data=request.data,
    )
    with forgiving(user):
        Conditions(settings, workflow, run, user, drafter.tenant_of(request)).try_out()
    return replace(drafts[0], notification=replace(first, options=run.options), origin=(RUNS, run))


def _draft_step(drafter: Drafter, request: SendRequest, step: Step, user: User | None) -> Draft | Problem:
    """A step for which the request or the configuration leaves no channel does not stop the others."""
    channels = step.channels and [each for each in step.channels if drafter.has_channel(each)]
    if request.channels is not None:
        channels = request.channels if channels is None else [each for each in request.channels if each in channels]
    try:
        return drafter.draft_for(replace(request, workflow=None, template=step.template, channels=channels), user)
    except Problem as problem:
        problem.detail = f"Step `{step.name}`: {problem.detail}"
        if problem.code == "no_channels":
            return problem
        raise


def _step_of(step: Step, draft: Draft | Problem) -> RunStep:
    if isinstance(draft, Problem):
        return RunStep(0, "default", "default", [], None, None)
    made, options = draft.notification, draft.notification.options
    lifetime = options.expires_at and options.expires_at - (options.send_at or made.created_at)
    return RunStep(
        made.template_id or 0,
        made.kind,
        made.priority,
        draft.channels,
        lifetime,
        options.digest_template_id,
        bool(step.sooner_if),
    )
