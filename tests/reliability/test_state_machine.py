"""The promises as invariants, over any interleaving of the pipeline's transactions on the real store."""

import asyncio
import random
from collections import defaultdict
from contextlib import AsyncExitStack, suppress
from itertools import count

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from tests.support.clock import ManualClock
from tests.support.harness import merged
from tidings.config import parse_settings
from tidings.features.sends import SendDrafter
from tidings.model.deliveries import Delivery
from tidings.model.ids import parse_id
from tidings.model.messages import Outcome
from tidings.model.notifications import SendRequest
from tidings.model.parsing import convert
from tidings.model.statuses import FINAL, LIVE, PRIORITIES
from tidings.model.templates import Content
from tidings.model.transitions import IllegalTransitionError
from tidings.operations.dead_letters import Replay, _revive
from tidings.pipeline.accept.intake import Intake
from tidings.pipeline.route.cancelling import cancel
from tidings.pipeline.route.scheduler import wake_due
from tidings.pipeline.send import claiming
from tidings.pipeline.send.accounts import Account
from tidings.pipeline.send.recovery import reap
from tidings.pipeline.send.settling import Result, Settling
from tidings.pipeline.send.worker import Turn, take_turn
from tidings.rules.rota import Rota
from tidings.runtime.commits import CommitScheduler
from tidings.service import open_runtime
from tidings.store.postgres.verbs import PostgresVerbs
from tidings.store.queries import deliveries, queue
from tidings.store.sqlite import context_cache, transaction

CONFIGURATION = {
    "providers": {"one": {"type": "capture"}, "two": {"type": "capture"}},
    "channels": {"sms": {"providers": ["one", "two"], "retry": ["1s"]}, "inbox": {}},
    "kinds": {"orders": {}, "marketing": {"priority": "bulk"}},
}
SETTINGS = settings(
    max_examples=30,
    stateful_step_count=40,
    derandomize=True,
    database=None,
    deadline=None,
    report_multiple_bugs=False,
    suppress_health_check=list(HealthCheck),
)
RELEASED = None
VERDICTS = ["temporary", "accepted", "unsure", "throttled", "rejected", RELEASED]
REQUESTS = st.tuples(
    st.sampled_from("ab"),
    st.sampled_from(["orders", "marketing"]),
    st.sampled_from(["sms", "sms", "sms", "inbox"]),
    st.sampled_from([None, None, "30s"]),
)
_runs = count()


class RolledBack(Exception):
    pass


class Pipeline(RuleBasedStateMachine):
    """Runs share a store. Each has users of its own, and leaves nothing live behind."""

    def __init__(self, runtime, run, rolls_back=False):
        super().__init__()
        self.rolls_back = rolls_back  # Whether each transaction is first run in vain.
        self.runtime, self.run, self.prefix = runtime, run, next(_runs)
        self.accepted = []
        self.lines = defaultdict(list)  # Notification ids, in the order in which they must leave.
        self.calls = []  # Claims that have not been reported on.
        self.latest = {}  # Each delivery's newest claim.
        self.taken = set()  # Deliveries whose success was reported.
        self.in_doubt = set()  # Deliveries that may have left, and that nobody has asked to send again.
        self.cancelled, self.excused = set(), set()
        self.stored = {}

    def write(self, work, *args, **named):
        def undone(tx):
            work(tx, self.runtime, *args, **named)
            raise RolledBack

        if self.rolls_back:
            with suppress(RolledBack):
                self.run(self.runtime.db.write(undone))
        result = self.run(self.runtime.db.write(lambda tx: work(tx, self.runtime, *args, **named)))
        found = self.run(self.runtime.db.read(lambda tx: deliveries.of_notifications(tx, self.accepted)))
        self.stored = {id: each for id, group in found.items() for each in group}
        return result

    def turn(self, results=(), lanes=()):
        offers = {
            name: Account(name, each.context.settings, ["sms", "inbox"]).offer
            for name, each in self.runtime.providers.items()
        }
        turn = Turn(results=list(results), offers=offers, lanes=lanes)
        return self.write(take_turn, turn).claims

    def submit(self, bodies):
        async def submit():
            intake = Intake(self.runtime, CommitScheduler(self.runtime.db), SendDrafter)
            return await intake.submit([convert(body, SendRequest) for body in bodies], 0)

        return self.run(submit())

    def ending(self, *statuses):
        return [each for each in self.stored.values() if each.status in statuses]

    @precondition(lambda self: len(self.accepted) < 8)
    @rule(requests=st.lists(REQUESTS, min_size=1, max_size=3))
    def accept(self, requests):
        bodies = [
            {
                "user": {"id": f"{self.prefix}{user}", "phone": "+12025550142"},
                "kind": kind,
                "content": {channel: {"text": "hi"} | ({"title": "hi"} if channel == "inbox" else {})},
                "expires_in": expires_in,
            }
            for user, kind, channel, expires_in in requests
        ]

        for request, reply in zip(requests, self.submit(bodies), strict=True):
            self.accepted.append(parse_id("ntf", reply.id))
            self.lines[request[:3]].append(self.accepted[-1])
        self.write(lambda tx, runtime: None)

    @precondition(lambda self: self.accepted)
    @rule()
    def claim(self):
        for claim in self.turn(lanes=Rota(self.runtime.routes, PRIORITIES).lanes):
            id, delivery = claim.context.notification.id, claim.context.delivery
            assert id not in self.taken, "an attempt began after a recorded success"
            assert id not in self.cancelled, "a cancelled delivery left"
            assert (delivery.notes.expires_at or float("inf")) > claim.at, "an expired delivery left"
            if delivery.priority == "bulk" and delivery.channel == "sms":
                assert id not in self.in_doubt, "bulk may have left twice"
            line = self.line_of(id)
            ahead = [] if id in self.excused else set(line[: line.index(id)]) - self.excused
            assert all(self.stored[each].status in FINAL for each in ahead), "out of order"
            self.calls.append(claim)
            self.latest[id] = claim
            self.in_doubt.add(id)

    @precondition(lambda self: self.calls)
    @rule(pick=st.integers(0, 7), verdict=st.sampled_from(VERDICTS))
    def report(self, pick, verdict):
        claim = self.calls.pop(pick % len(self.calls))
        id, to_inbox = claim.context.notification.id, claim.context.delivery.channel == "inbox"
        verdict = verdict and ("accepted" if to_inbox else verdict)
        before = self.stored[id]
        self.turn([Result(claim.context, verdict and Outcome(verdict), Content(title="hi"))])
        if claim is not self.latest[id] and verdict != "accepted":
            assert self.stored[id] == before, "a late worker overwrote a newer attempt"
        if verdict == "accepted" and not to_inbox:
            self.taken.add(id)
        elif verdict != "unsure" and claim is self.latest[id]:
            self.in_doubt.discard(id)
        if before.status == "uncertain" and self.stored[id].status in LIVE:
            self.excused.add(id)  # An unsure attempt may land late.

    @precondition(lambda self: self.calls)
    @rule(then_claim=st.booleans())
    def lapse(self, then_claim):
        self.runtime.clock.advance(claiming.LEASE)
        self.write(reap)
        assert not self.ending("sending"), "a claim outlived its lease"
        if then_claim:
            self.claim()

    @precondition(lambda self: self.stored)
    @rule(duration=st.sampled_from(["2s", "40s"]))
    def wait(self, duration):
        self.runtime.clock.advance(duration)
        self.write(lambda tx, runtime: [wake_due(tx, runtime, priority) for priority in PRIORITIES])
        waiting = self.ending("queued", "retrying")
        assert all((each.notes.expires_at or float("inf")) > self.runtime.clock.now() for each in waiting)

    @precondition(lambda self: self.ending("dead", "uncertain"))
    @rule(pick=st.integers(0, 7))
    def replay(self, pick):
        ended = self.ending("dead", "uncertain")
        delivery = ended[pick % len(ended)]
        assert self.write(_revive, [delivery.id], Replay(status=delivery.status)) != ["already_replayed"]
        id = delivery.notification_id
        line = self.line_of(id)
        line.append(line.pop(line.index(id)))
        self.in_doubt.discard(id)
        self.excused.discard(id)

    @precondition(lambda self: len(self.cancelled) < min(2, len(self.accepted) - 1))
    @rule(pick=st.integers(0, 7))
    def cancel(self, pick):
        id = self.accepted[pick % len(self.accepted)]
        self.write(lambda tx, runtime: cancel(tx, runtime, [id]))
        self.cancelled.add(id)

    def line_of(self, id):
        return next(line for line in self.lines.values() if id in line)

    @invariant()
    def each_line_has_one_head_and_nothing_behind_it_is_leaving(self):
        for line in self.lines.values():
            live = [self.stored[id] for id in line if id in self.stored and self.stored[id].status in LIVE]
            heads = [each for each in live if not each.blocked]
            assert len(heads) == bool(live), "out of order, or stranded"
            assert all(each in heads for each in live if each.status == "sending")

    def teardown(self):
        """Every worker dies, and a healthy one takes over."""
        for _ in range(30):
            self.runtime.clock.advance("2m")
            self.write(reap)
            claims = self.turn(lanes=Rota(self.runtime.routes, PRIORITIES).lanes)
            self.turn([Result(each.context, Outcome("accepted"), Content(title="hi")) for each in claims])
            if not self.ending(*LIVE):
                break
        assert [self.stored[id].status in FINAL for id in self.accepted] == [True] * len(self.accepted), "lost"
        assert {self.stored[id].status for id in self.taken} <= {"sent", "failed"}, "a success was forgotten"
        assert not any(self.run(self.runtime.db.read(queue.depths)).values())
        written = self.run(self.runtime.db.read(lambda tx: tx.rows("SELECT delivery_id FROM inbox")))
        ours = {each.id for each in self.stored.values()}
        items = sorted(id for (id,) in written if id in ours)
        assert len(items) == len(set(items)), "an inbox item was written twice"
        assert items == sorted(each.id for each in self.ending("delivered")), "inbox items and successes differ"


@pytest.fixture
def machine(store, tmp_path):
    with asyncio.Runner() as runner:
        stack, loop = AsyncExitStack(), runner.get_loop()
        opening = open_runtime(parse_settings(merged(store, CONFIGURATION), tmp_path), ManualClock())
        runtime = loop.run_until_complete(stack.enter_async_context(opening))
        yield lambda sort=Pipeline, **options: sort(runtime, loop.run_until_complete, **options)
        loop.run_until_complete(stack.aclose())


def play(pipeline, seed):
    """The same steps for the same seed. Returns where each delivery stood after each of them."""
    chance, story = random.Random(seed), []
    for _ in range(60):
        pick, step = chance.randrange(8), chance.choice(["accept", *["claim", "report"] * 3, "lapse", "wait", "cancel"])
        verdict, length = chance.choice(VERDICTS), chance.choice(["40s", "5m"])
        choices = ["ab", ["orders", "marketing"], ["sms", "sms", "inbox"], [None, None, "30s"]]
        requests = [tuple(map(chance.choice, choices)) for _ in range(3)]
        if step == "accept" or not pipeline.accepted:
            pipeline.accept(requests)
        elif step in ("claim", "wait", "cancel") or pipeline.calls:
            arguments = {"report": (pick, verdict), "lapse": (False,), "wait": (length,), "cancel": (pick,)}
            getattr(pipeline, step)(*arguments.get(step, ()))
        pipeline.each_line_has_one_head_and_nothing_behind_it_is_leaving()
        stood = [pipeline.stored[id] for id in pipeline.accepted]
        story.append([(each.status, each.reason, each.attempts, each.blocked, len(each.timeline)) for each in stood])
    pipeline.teardown()
    return story


SWITCHES = {
    "no context cache": (context_cache, "ROOM", 0),
    "every batch a flood": (transaction, "FLOOD", 1),
    "every claim read back": (PostgresVerbs, "unchanged", lambda *_: []),
    "rollbacks": None,
}


@pytest.mark.parametrize("switch", SWITCHES)
def test_no_trick_and_no_rollback_changes_what_happens(machine, monkeypatch, switch):
    plain = [play(machine(), seed) for seed in range(3)]
    if SWITCHES[switch]:
        monkeypatch.setattr(*SWITCHES[switch])

    assert [play(machine(rolls_back=switch == "rollbacks"), seed) for seed in range(3)] == plain


def test_the_promises_hold_in_any_interleaving(machine):
    run_state_machine_as_test(machine, settings=SETTINGS)


def apply_unfenced(settling, delivery, result):
    """The table of transitions would catch some of these by itself, and it is the invariants that are on trial."""
    with suppress(IllegalTransitionError):
        settling._apply(delivery, result)


@pytest.mark.parametrize(
    ("target", "name", "bug", "breach"),
    [
        (Settling, "_apply_late", apply_unfenced, "overwrote|twice|success|out of order"),
        (Settling, "_apply_late", lambda *_: None, "recorded success|forgotten"),
        (Delivery, "join_line", lambda *_: None, "out of order"),
        (claiming, "last_check", lambda *_: None, "cancelled|expired"),
    ],
    ids=["no fencing", "late success ignored", "no lines", "no last check"],
)
@pytest.mark.store("sqlite")  # It tries the invariants, which are the same for every store.
def test_a_planted_bug_is_found(machine, monkeypatch, target, name, bug, breach):
    monkeypatch.setattr(target, name, bug)
    with pytest.raises(AssertionError, match=breach):
        run_state_machine_as_test(machine, settings=settings(SETTINGS, max_examples=200, phases=[Phase.generate]))
