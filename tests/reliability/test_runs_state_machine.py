"""Runs join the pipeline's state machine. Their steps' deliveries are held to its invariants too."""

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import invariant, precondition, rule, run_state_machine_as_test

from tests.reliability.test_state_machine import SETTINGS, Pipeline, machine
from tidings.features.workflows import authoring as workflows
from tidings.features.workflows.origin import RunOrigin
from tidings.features.workflows.runner import wake_due
from tidings.model.ids import parse_id
from tidings.model.parsing import convert
from tidings.model.statuses import LIVE
from tidings.model.templates import TemplateDocument
from tidings.model.workflows import WorkflowDocument
from tidings.pipeline.feedback import engagement
from tidings.pipeline.route.cancelling import cancel
from tidings.store.queries import notifications, runs
from tidings.templates import authoring as templates

__all__ = ["machine"]

STEPS = [
    {"name": "one", "template": "text"},
    {"name": "two", "template": "text", "after": "30s", "sooner_if": "one.failed", "unless": "one.read"},
]


class Runs(Pipeline):
    def __init__(self, runtime, run):
        super().__init__(runtime, run)
        self.runs, self.steps = {}, {}  # By id; and each notification's run and step.
        self.read, self.stopped = set(), {}  # Of runs. The second has the notifications that each had made by then.
        text = convert({"kind": "orders", "channels": {"sms": {"text": "hi"}}}, TemplateDocument)
        run(templates.save_template(runtime, "text", text))
        run(workflows.save(runtime, "two", convert({"steps": STEPS}, WorkflowDocument)))

    def write(self, work, *args, **named):
        result = super().write(work, *args, **named)
        self.runs = {each.id: each for each in self.run(self.runtime.db.read(lambda tx: runs.by_id(tx, [*self.runs])))}
        made = [
            (step.notification_id, run, index)
            for run in self.runs.values()
            for index, step in enumerate(run.steps)
            if step.notification_id and step.notification_id not in self.steps
        ]
        for id, run, index in sorted(made, key=lambda each: each[0]):
            assert (run.id, index) not in self.steps.values(), "a step was taken twice"
            self.steps[id] = (run.id, index)
            self.accepted.append(id)
            self.lines[run.user_id[-1], "orders", "sms"].append(id)
        return self.write(lambda tx, runtime: result) if made else result

    def turn(self, results=(), lanes=()):
        claims = super().turn(results, lanes)
        for run, index in filter(None, (self.steps.get(each.context.notification.id) for each in claims)):
            assert not (index and run in self.read), "a step left after its condition had stopped it"
        return claims

    @precondition(lambda self: len(self.runs) < 3)
    @rule(user=st.sampled_from("ab"))
    def start(self, user):
        [reply] = self.submit([{"user": {"id": f"{self.prefix}{user}", "phone": "+12025550142"}, "workflow": "two"}])
        self.runs[parse_id("run", reply.id)] = None
        self.write(lambda tx, runtime: None)

    @precondition(lambda self: self.runs)
    @rule(after=st.sampled_from(["1s", "30s"]))
    def wake(self, after):
        self.runtime.clock.advance(after)
        self.write(wake_due, "default")

    @precondition(lambda self: self.runs)
    @rule(pick=st.integers(0, 2))
    def read_first_step(self, pick):
        run = [*self.runs.values()][pick % len(self.runs)]
        self.write(engagement.read, {run.steps[0].notification_id: run.id}, "inbox")
        self.read |= {run.id} if run.status == "running" else set()

    @precondition(lambda self: self.runs and not self.stopped)
    @rule(pick=st.integers(0, 2))
    def cancel_run(self, pick):
        id = [*self.runs][pick % len(self.runs)]
        self.write(cancel, [id])
        self.stopped[id] = self.made_by(id)
        self.cancelled |= self.stopped[id]

    def made_by(self, id):
        return {made for made, (run, _) in self.steps.items() if run == id}

    @invariant()
    def a_cancelled_run_takes_no_further_step(self):
        assert {id: self.made_by(id) for id in self.stopped} == self.stopped, "a cancelled run went on"

    def teardown(self):
        self.wake("30s")
        super().teardown()
        assert not self.ending(*LIVE)
        assert "running" not in {run.status for run in self.runs.values()}, "a run never ended"
        found = self.run(self.runtime.db.read(lambda tx: notifications.by_id(tx, [*self.steps])))
        assert {id: each.origin_id for id, each in found.items()} == {id: run for id, (run, _) in self.steps.items()}


def test_the_promises_hold_for_runs_in_any_interleaving(machine):
    run_state_machine_as_test(lambda: machine(Runs), settings=SETTINGS)


@pytest.mark.store("sqlite")
def test_a_condition_that_is_not_asked_again_is_found(machine, monkeypatch):
    monkeypatch.setattr(RunOrigin, "gates", lambda *_: {})
    with pytest.raises(AssertionError, match="after its condition"):
        run_state_machine_as_test(
            lambda: machine(Runs), settings=settings(SETTINGS, max_examples=200, phases=[Phase.generate])
        )
