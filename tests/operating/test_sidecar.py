"""The child process through which `tidings serve` makes its calls."""

import os
import signal
import sys
from pathlib import Path

import pytest

from tests.support.clock import until
from tests.support.gateway import HANG
from tests.support.process import process

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2, reason="There is a sidecar only on Linux, on two cores"
)


def children_of(node):
    threads = Path(f"/proc/{node.pid}/task").glob("*/children")
    return [int(child) for thread in threads for child in thread.read_text().split()]


def sidecar_of(node):
    [child] = children_of(node)
    return child


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


async def test_one_that_dies_is_replaced_and_the_two_keep_to_their_own_cores(world, gateway):
    async with process(world) as tidings:
        first = sidecar_of(tidings.node)
        os.kill(first, signal.SIGKILL)
        [second] = await until(lambda: set(children_of(tidings.node)) - {first})
        await tidings.reaches(await tidings.text("after"), "sent")

        assert not Path(f"/proc/{first}").exists()
        if "sqlite" in world.store["store"]["url"]:
            await until(lambda: os.sched_getaffinity(second).isdisjoint(os.sched_getaffinity(tidings.node.pid)))
        assert await tidings.node.stop() == 0
    assert "child_stopped" in tidings.node.log.read_text()


async def test_it_does_not_outlive_a_service_that_is_killed(world, gateway):
    gateway.answer = HANG
    async with process(world) as tidings:
        await tidings.text("caught")
        await until(lambda: gateway.hanging)
        sidecar = sidecar_of(tidings.node)
        os.kill(tidings.node.pid, signal.SIGKILL)

        assert await until(lambda: has_ended(sidecar))


async def test_a_stop_that_is_sent_to_both_lets_the_call_in_flight_finish(world, gateway):
    gateway.answer = HANG
    async with process(world) as tidings:
        id = await tidings.text("caught", kind="marketing")
        await until(lambda: gateway.hanging)
        tidings.node.signal(signal.SIGTERM)
        await until(lambda: "stopping" in tidings.node.last_words())
        gateway.release()
        await until(lambda: not tidings.node.alive)

        await tidings.start_again()
        await tidings.reaches(id, "sent")
    assert gateway.texts == ["caught"]
