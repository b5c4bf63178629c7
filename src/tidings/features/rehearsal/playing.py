"""What one side would do with a batch of requests: the service's own steps, with nothing saved."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import count
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from tidings.features.sends import SendDrafter
from tidings.features.workflows.turns import advance
from tidings.model.ids import STEP
from tidings.model.notifications import Notification, SendRequest
from tidings.model.problems import Problem
from tidings.model.statuses import LIVE
from tidings.model.templates import Content
from tidings.model.time import Instant
from tidings.model.users import User
from tidings.model.workflows import Run
from tidings.pipeline.route.admission import Admission
from tidings.pipeline.route.merging import grouped_by
from tidings.pipeline.route.router import fan_out
from tidings.rendering import Rendered, RenderError, sms_segments
from tidings.rules.decisions import DeliveryContext
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import caps, tenants
from tidings.store.queries.caps import CapUse
from tidings.templates.composing import Composer

# A cap is asked only when these holds end, so they are followed to their end.
_FOLLOWED = ("send_at", "quiet_hours", "merging")
_DEAD_TOKEN = re.compile(r"/u/x{10,}")  # Its length follows the name of the kind.


class Way(NamedTuple):
    """Tells one request's deliveries apart, in a way that holds on both sides."""

    step: str  # Empty unless it is of a run.
    channel: str
    device: int


class Ending(Struct):
    not_reached: str | None = None  # The reason.
    error: str | None = None  # Why it cannot be rendered.
    held: str | None = None  # The reason of its last hold.
    leaves_at: Instant | None = None  # None too where it leaves as part of another.
    locale: str = ""
    content: Content | None = None
    segments: int = 0

    @property
    def words(self) -> list[str]:
        """A line for each line of each field."""
        fields = {name: getattr(self.content, name, None) for name in Content.__struct_fields__}
        texts = {name: _DEAD_TOKEN.sub("/u/...", str(value)) for name, value in fields.items() if value is not None}
        return [f"{name}: {line}" for name, text in texts.items() for line in text.split("\n")]


class Outcome(Struct):
    refusal: str | None = None
    endings: dict[Way, Ending] = {}
    skipped_steps: dict[str, str] = {}  # The reason, by name.

    def ending(self, way: Way) -> Ending:
        """Also of a delivery that only the other side makes."""
        if way in self.endings:
            return self.endings[way]
        return Ending("refused" if self.refusal else self.skipped_steps.get(way.step, "not_used"))


class Side:
    def __init__(self, runtime: Runtime, own_store: Transaction) -> None:
        """The uses of caps go into `own_store`. The real ones would count each message against itself."""
        self.runtime, self._own_store = runtime, own_store
        self._new_id = count(STEP, STEP).__next__

    def play(self, tx: Transaction, sends: list[SendRequest], at: Instant) -> list[Outcome]:
        tx.now = at
        drafter, outcomes = SendDrafter(tx, self.runtime, sends), [Outcome() for _ in sends]
        made: list[tuple[Notification, str, Outcome]] = []
        for draft, outcome in zip(drafter.attempts(), outcomes, strict=True):
            if isinstance(draft, Problem):
                outcome.refusal = draft.detail
            elif draft.origin and isinstance(run := draft.origin[1], Run):
                made += [(each, step, outcome) for step, each in self._steps(tx, run, draft.user, outcome)]
            else:
                made.append((replace(draft.notification, id=self._new_id()), "", outcome))
        contexts, holds = self._route(tx, [each for each, _, _ in made], drafter.stored_users)
        composer = Composer(tx, self.runtime, contexts)
        owners = {each.id: (step, outcome) for each, step, outcome in made}
        for context in contexts:
            step, outcome = owners[context.notification.id]
            way = Way(step, context.delivery.channel, context.device.id if context.device else 0)
            outcome.endings[way] = self._ending(tx, context, composer, holds.get(context.delivery.id))
        return outcomes

    def _steps(
        self, tx: Transaction, run: Run, user: User | None, outcome: Outcome
    ) -> Iterator[tuple[str, Notification]]:
        """Each step is assumed to be sent, and nothing to be delivered, read or clicked."""
        workflow, now = self.runtime.catalog.workflows.versions(tx, [run.workflow_id])[run.workflow_id], tx.now
        tenant = tenants.by_id(tx, [run.tenant]).get(run.tenant)
        while run.next_step is not None:
            if made := advance(self.runtime.settings, workflow, run, user, tenant, now, self._new_id):
                index = run.step_of(made.id) or 0
                run.steps[index].fates = {1: "sent"}
                yield workflow.steps[index].name, replace(made, origin_id=None)
            else:
                now = run.wake_at or now
        for written, step in zip(workflow.steps, run.steps, strict=True):
            if step.reason == "template_error":
                outcome.endings[Way(written.name, "", 0)] = Ending(step.reason, step.detail)
            if step.reason:
                outcome.skipped_steps[written.name] = step.reason

    def _route(
        self, tx: Transaction, made: list[Notification], people: dict[str, User]
    ) -> tuple[list[DeliveryContext], dict[int, str]]:
        """Also returns why each delivery was last held."""
        contexts, holds = fan_out(tx, self.runtime, made, people), dict[int, str]()
        due = defaultdict[Instant, list[DeliveryContext]](list)
        for context in contexts:
            context.delivery.due_at = context.notification.created_at
            due[context.notification.created_at].append(context)
        while due:
            tx.now = min(due)
            asked = [each for each in due.pop(tx.now) if each.delivery.reason != "merged"]
            admission = Admission(tx, self.runtime, asked, self._new_id, self._cap_uses)
            caps.add(self._own_store, admission.cap_uses)
            for context in asked:
                if (delivery := context.delivery).status == "scheduled" and delivery.reason:
                    holds[delivery.id] = delivery.reason
                    if delivery.reason in _FOLLOWED and delivery.due_at > tx.now:
                        due[delivery.due_at].append(context)
        return contexts, holds

    def _cap_uses(self, tx: Transaction, user_ids: Collection[str], since: Instant) -> list[CapUse]:
        """Following a hold takes a place in a period that is yet to come, which must not count before then."""
        return [use for use in caps.uses(self._own_store, user_ids, since) if use.at <= tx.now]

    def _ending(self, tx: Transaction, context: DeliveryContext, composer: Composer, held: str | None) -> Ending:
        delivery, is_merged = context.delivery, context.delivery.reason == "merged"
        if delivery.status not in LIVE and not is_merged:
            return Ending(delivery.reason or delivery.status)
        try:
            is_gathered = is_merged and not delivery.notes.count  # A collapse counts its own.
            rendered = self._as_digest(tx, context) if is_gathered else composer.preview(context)
        except RenderError as error:
            return Ending("template_error", error.detail)
        return Ending(
            held="merged" if is_merged else held,
            leaves_at=None if is_merged else delivery.due_at,
            locale=rendered.locale or self.runtime.settings.defaults.locale,
            content=rendered.content,
            segments=sms_segments(rendered.content.text or "") if delivery.channel == "sms" else 0,
        )

    def _as_digest(self, tx: Transaction, context: DeliveryContext) -> Rendered:
        """A digest with only this item, so that a change to the digest's own template shows too."""
        item = context.notification
        digest = replace(item, template_id=item.options.digest_template_id, data=grouped_by(context))
        carrier = replace(context, notification=digest)
        composer = Composer(tx, self.runtime, [carrier, context])
        composer.give_items(carrier, [item])
        return composer.preview(carrier)
