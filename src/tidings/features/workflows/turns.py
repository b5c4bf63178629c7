"""Takes a run as far as it can go just now. Nothing here reads or writes the store."""

from collections.abc import Callable

from msgspec.structs import replace

from tidings.config import Settings
from tidings.features.workflows.conditions import Conditions
from tidings.model.notifications import Notification
from tidings.model.tenants import Branding
from tidings.model.time import Instant, to_text
from tidings.model.users import User
from tidings.model.workflows import Run, RunStep, Workflow
from tidings.rules.steps import due_at


def advance(
    settings: Settings,
    workflow: Workflow,
    run: Run,
    user: User | None,
    tenant: Branding | None,
    now: Instant,
    new_id: Callable[[], int],
) -> Notification | None:
    """It makes one notification at most, since the next step may ask what has become of that one."""
    conditions, made = Conditions(settings, workflow, run, user, tenant), None
    zone = (user and user.profile.timezone) or settings.defaults.timezone
    while (index := run.next_step) is not None:
        step, before = run.steps[index], workflow.steps[index - 1] if index else None
        if step.due_at is None:
            step.due_at = due_at(workflow.steps[index], before, now if index else run.starts_at, zone)
        if now < run.starts_at and not index:
            return _wait(run, step, run.starts_at)
        if step.due_at > now and not conditions.ends_wait(index):
            return _wait(run, step, step.due_at, made)
        if made:
            return _wait(run, step, now, made)
        step.due_at = now
        made = _take_turn(run, index, conditions, now, new_id)
    run.wake_at = None
    end_if_over(run, now)
    return made


def end_if_over(run: Run, now: Instant) -> None:
    """It runs until its last message has left, since a condition or a cancel may stop that until then."""
    if run.status == "running" and not any(step.is_pending for step in run.steps):
        run.status, run.ended_at = "finished", now


def _wait(run: Run, step: RunStep, until: Instant, made: Notification | None = None) -> Notification | None:
    run.priority, run.wake_at = step.priority, until
    return made


def _take_turn(
    run: Run, index: int, conditions: Conditions, now: Instant, new_id: Callable[[], int]
) -> Notification | None:
    step = run.steps[index]
    # A login code is no younger for being sent by a later step.
    expires_at = step.lifetime and step.lifetime + (run.starts_at if step.priority == "transactional" else now)
    if not step.channels:
        _skip(step, "no_channels", "The send and the configuration leave it no channel.")
    elif stop := conditions.stop(index):
        _skip(step, stop.reason, stop.detail)
    elif expires_at and expires_at <= now:
        _skip(step, "expired", f"Its turn came after {to_text(expires_at)}, when it expired.")
    else:
        step.status, step.notification_id = "taken", (id := new_id())
        own = {"channels": step.channels, "digest_template_id": step.digest_template_id, "expires_at": expires_at}
        options = replace(run.options, send_at=None, **own)
        return Notification(
            id, run.user_id, step.template_id, step.kind, step.priority, run.data, options, now, run.id, run.tenant
        )
    return None


def _skip(step: RunStep, reason: str | None, detail: str | None) -> None:
    step.status, step.reason, step.detail = "skipped", reason, detail
