"""The real command, on the product as it is and on the product with one mechanism broken."""

import json
import os
import subprocess
import sys

import pytest

from tidings.pipeline.send import launching

pytestmark = pytest.mark.timeout(300)

# Each runs as sitecustomize, so in every `tidings serve` that the drill starts.
NO_FENCING = """
from tidings.pipeline.send.settling import Settling
assert Settling._apply_late
Settling._apply_late = Settling._apply
"""
NO_RESERVE = """
from tidings.rules import limits
assert limits.unreserved
limits.unreserved = lambda concurrency: concurrency
"""
NO_ORDER = """
from tidings.model.deliveries import Delivery
assert Delivery.join_line
Delivery.join_line = lambda self, position: None
"""
NO_RENDER_BUDGET = """
from tidings.pipeline.send.render_time import RenderRoom
assert RenderRoom.take
RenderRoom.take = lambda self, lane, case: 0
"""
NO_FOLLOWING_THE_CLOCK = """
from tidings.rules.limits import Bucket
assert Bucket.follow_clock_back
Bucket.follow_clock_back = lambda self, now: False
"""
NO_SECOND_CHILD = """
from tidings.pipeline.send.sidecar import _Sidecar
assert _Sidecar.keep_a_child
_Sidecar.keep_a_child = _Sidecar._run_one
"""
STEPS_TAKEN_TWICE = """
from msgspec.structs import replace
from tidings.features.workflows import runner
once = runner.add_and_route
def twice(tx, runtime, made):
    copies = [replace(each, id=id, origin_id=None) for each, id in zip(made, tx.reserve_ids(len(made) + 1))]
    once(tx, runtime, made + copies)
runner.add_and_route = twice
"""
needs_a_child = pytest.mark.skipif(not launching.helps(), reason="A node has a child only on Linux with two cores.")


@pytest.fixture
def drill(tmp_path):
    def run(*arguments, sabotage=""):
        (tmp_path / "sitecustomize.py").write_text(sabotage)
        command = [sys.executable, "-c", "from tidings.cli import main; main()", "drill", *arguments]
        environment = os.environ | {"PYTHONPATH": str(tmp_path), "TMPDIR": str(tmp_path)}
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert "sitecustomize" not in done.stderr, "The sabotage no longer fits the product."
        return done

    return run


def verdicts(done):
    assert done.stdout, done.stderr
    [fault] = json.loads(done.stdout)["faults"]
    return {finding["promise"]: finding["held"] for finding in fault["findings"]}


@pytest.mark.parametrize(
    ("sabotage", "fault", "promise"),
    [
        pytest.param(NO_FENCING, "freeze", "3 A late worker is fenced", id="fencing"),
        pytest.param(NO_RESERVE, "hang", "4 Transactional is never held back", id="reserve"),
        pytest.param(NO_ORDER, "down", "5 Order", id="order"),
        pytest.param(NO_RENDER_BUDGET, "template", "No more is claimed than can start", id="render budget"),
        pytest.param(NO_FOLLOWING_THE_CLOCK, "clock", "Work keeps moving", id="clock"),
        pytest.param(NO_SECOND_CHILD, "child", "A dead child is replaced", id="child", marks=needs_a_child),
    ],
)
def test_a_broken_mechanism_is_reported(drill, sabotage, fault, promise):
    done = drill(fault, "--json", sabotage=sabotage)

    assert verdicts(done)[promise] is False
    assert verdicts(done)["1 Accepted means durable"] is True
    assert done.returncode == 1
    assert "The evidence is in" in done.stderr


@pytest.mark.parametrize("sabotage", ["", STEPS_TAKEN_TWICE], ids=["as it is", "steps taken twice"])
def test_runs_take_each_step_once_through_a_kill(drill, sabotage):
    held = verdicts(drill("runs", "--json", "--size=600", "--kills=1", sabotage=sabotage))

    assert held["Every run ends"]
    assert [held["1 Accepted means durable"], held["3 No duplicates"]] == [not sabotage] * 2


def test_a_frozen_worker_that_wakes_undoes_nothing(drill):
    held = verdicts(drill("freeze", "--json"))

    del held["2 Work resumes"]  # A matter of speed, which a busy machine may not have.
    assert held["3 A late worker is fenced"]
    assert all(held.values()), held


def test_a_clean_run_prints_its_table_and_leaves_nothing_behind(drill, tmp_path):
    done = drill("down", "stop", "--size=400", "--kills=1")

    assert done.returncode == 0, done.stdout + done.stderr
    assert "1,500 accepted, 0 lost" in done.stdout
    assert "1 of 1 exited with 0" in done.stdout
    assert not list(tmp_path.glob("tidings-drill-*"))


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["frezee"], "freeze"),
        (["node-kill"], "--store"),
        (["database-restart", "--store=postgresql://127.0.0.1/unused"], "--restart-database"),
        (["--store=sqlite:///tidings.db"], "postgresql://"),
        (["--kills=20", "--size=100"], "--size"),
    ],
)
def test_options_that_cannot_work_are_refused_with_the_fix(drill, arguments, named):
    done = drill(*arguments)

    assert done.returncode == 2
    assert named in done.stderr
