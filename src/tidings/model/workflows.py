"""A workflow as it is written, and a run of it for one recipient."""

from collections import Counter
from collections.abc import Iterable
from typing import Annotated, Any, Literal, NamedTuple

from msgspec import Meta, Struct, field

from tidings.model.notifications import Key, Options
from tidings.model.parsing import Input
from tidings.model.statuses import NotificationStatus, Priority
from tidings.model.time import Duration, Instant, Timestamp

MAX_STEPS = 50
OF_BROADCAST = -1

RunStatus = Literal["running", "finished", "cancelled"]
StepStatus = Literal["waiting", "taken", "skipped", "cancelled"]
Fate = Literal["pending", "sent", "delivered", "failed"]  # Of a delivery, as far as a condition cares.
_FAILURES = ("recipient_gone", "rejected", "bounced", "template_error", "internal_error", "dead", "uncertain")
Expression = Annotated[str, Meta(min_length=1, max_length=1000)]


class Step(Input, omit_defaults=True):
    name: Annotated[str, Meta(max_length=64)]
    template: Key
    channels: Annotated[list[str], Meta(min_length=1, max_length=50)] | None = None
    after: Annotated[str, Meta(max_length=30)] | None = None
    at: Annotated[str, Meta(max_length=30)] | None = None
    sooner_if: Expression | None = None
    only_if: Expression | None = field(default=None, name="if")
    unless: Expression | None = None

    @property
    def wait(self) -> int:
        return Duration.parse(self.after) if self.after else 0

    @property
    def expressions(self) -> dict[str, str]:
        given = {"sooner_if": self.sooner_if, "if": self.only_if, "unless": self.unless}
        return {key: source for key, source in given.items() if source}


class WorkflowDocument(Input):
    steps: Annotated[list[Step], Meta(min_length=1, max_length=MAX_STEPS)]


class Workflow(Struct):
    """One version. It never changes."""

    id: int
    name: str
    version: int
    document: WorkflowDocument
    from_file: bool
    created_at: Instant

    @property
    def steps(self) -> list[Step]:
        return self.document.steps


class Facts(NamedTuple):
    """What an expression can ask of an earlier step."""

    sent: bool = False
    delivered: bool = False
    failed: bool = False
    read: bool = False
    clicked: bool = False


class RunStep(Struct, array_like=True, omit_defaults=True, gc=False):
    # Settled when the run is accepted, since the node that takes this step may have other files.
    template_id: int
    kind: str
    priority: Priority
    channels: list[str]
    lifetime: int | None
    digest_template_id: int | None
    is_eager: bool = False  # It has a `sooner_if`.

    status: StepStatus = "waiting"
    due_at: Instant | None = None  # Known once the step before has had its turn. After its own, when that was.
    notification_id: int | None = None
    fates: dict[int, Fate] = {}  # By each delivery's number within its notification.
    reason: str | None = None
    detail: str | None = None
    read: bool = False
    clicked: bool = False

    @property
    def is_pending(self) -> bool:
        """Whether something of it may yet leave. One that was just taken has no fates until it is routed."""
        return (
            self.status == "waiting" or (self.status == "taken" and not self.fates) or "pending" in self.fates.values()
        )

    @property
    def facts(self) -> Facts:
        fates = self.fates.values()
        sent = "sent" in fates or "delivered" in fates
        return Facts(sent, "delivered" in fates, not sent and not self.is_pending, self.read, self.clicked)


class Run(Struct, array_like=True, gc=False):
    id: int
    workflow_id: int
    workflow: str
    user_id: str | None
    status: RunStatus
    priority: Priority  # Of its next step.
    wake_at: Instant | None
    steps: list[RunStep]
    options: Options  # What its steps' notifications share. Its `send_at` is when the run starts.
    size: int
    created_at: Instant
    ended_at: Instant | None
    tenant: str
    broadcast_id: int | None
    data: dict[str, Any] | None  # None once erased, and where it was not read.

    @property
    def starts_at(self) -> Instant:
        return self.options.send_at or self.created_at

    @property
    def next_step(self) -> int | None:
        return next((index for index, step in enumerate(self.steps) if step.status == "waiting"), None)

    @property
    def standing(self) -> NotificationStatus:
        """For its broadcast's counts: the status that one notification with all its messages would have."""
        if self.status == "running":
            return "queued" if any(step.status == "taken" and step.is_pending for step in self.steps) else "scheduled"
        for fate in ("delivered", "sent"):
            if any(fate in step.fates.values() for step in self.steps):
                return fate
        if self.status == "cancelled":
            return "cancelled"
        return "failed" if any(step.reason in _FAILURES for step in self.steps) else "skipped"

    def step_of(self, notification_id: int) -> int | None:
        return next((index for index, step in enumerate(self.steps) if step.notification_id == notification_id), None)


def tally(runs: Iterable[Run]) -> Counter[tuple[int, int, str]]:
    """How many stand where, by workflow version and step. A run counts as waiting only at its next step.

    One that a broadcast made also counts under that broadcast's id, with the step OF_BROADCAST.
    """
    found: list[tuple[int, int, str]] = []
    for run in runs:
        if run.broadcast_id:
            found.append((run.broadcast_id, OF_BROADCAST, run.standing))
        for index, step in enumerate(run.steps):
            found.append((run.workflow_id, index, step.status))
            if step.status == "waiting":
                break
            if step.status == "taken":
                facts = zip(Facts._fields, step.facts, strict=True)
                found += [(run.workflow_id, index, name) for name, holds in facts if holds]
    return Counter(found)


class WorkflowView(Struct):
    name: str
    version: int
    steps: list[Step]
    counts: dict[str, dict[str, int]]  # For each step of this version: its runs by status, and then by fact.
    read_only: bool
    created_at: Timestamp


class StepView(Struct):
    name: str
    status: StepStatus
    reason: str | None
    detail: str | None
    due_at: Timestamp | None
    notification: str | None
    sent: bool
    delivered: bool
    failed: bool
    read: bool
    clicked: bool


class RunView(Struct):
    id: str
    workflow: str
    workflow_version: int
    user: str | None
    status: RunStatus
    steps: list[StepView]
    created_at: Timestamp
    ended_at: Timestamp | None
    tenant: str | None
    broadcast: str | None
