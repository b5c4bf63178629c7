"""The child process through which `tidings serve` makes its calls."""

import base64
import os
import signal
import sys
from pathlib import Path

import pytest

from tests.operating.process import process
from tests.reliability.support import in_turn
from tests.support.clock import until
from tests.support.gateway import HANG
from tests.support.harness import ok

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2, reason="There is a sidecar only on Linux, on two cores"
)


def sidecar_of(node):
    [child] = Path(f"/proc/{node.pid}/task/{node.pid}/children").read_text().split()
    return int(child)


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


async def test_a_message_crosses_whole(world, gateway):
    file = {"filename": "é.bin", "content_base64": base64.b64encode(bytes(range(256)) * 8000).decode()}
    content = {"subject": "Olá", "text": "one\ntwo\u2028\\n", "from": "Shop <shop@example.com>"}
    async with process(world) as tidings:
        request = {"to": {"email": "ada@example.com"}, "content": {"email": content}, "attachments": [file]}
        await tidings.reaches(ok(await tidings.api.post("/v1/notifications", json=request))["id"], "sent")

    [data] = gateway.taken
    assert data["content"] == content
    assert data["attachments"] == [file | {"content_type": "application/octet-stream"}]


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP], ids=["dies", "hangs"])
async def test_if_it_fails_its_calls_are_unsure_and_the_service_goes_on(world, gateway, fault):
    gateway.answer = in_turn(HANG)
    async with process(world) as tidings:
        caught = await tidings.text("caught", kind="marketing")
        await until(lambda: gateway.hanging)
        os.kill(sidecar_of(tidings.node), fault)

        await tidings.reaches(caught, "uncertain")
        await tidings.reaches(await tidings.text("after"), "sent")
        assert await tidings.node.stop() == 0
    assert gateway.texts == ["after"]
    assert "sidecar_stopped" in tidings.node.last_words()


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


UNRULY = """
import asyncio
from tidings.model.messages import Outcome
from tidings.providers.http import Http

send = Http.send

async def unruly(self, message):
    if message.content.text == "cancelled":
        raise asyncio.CancelledError
    odd = {"unknown": Outcome("perhaps"), "unencodable": Outcome("throttled", retry_after=object())}
    return odd.get(message.content.text) or await send(self, message)

Http.send = unruly
"""


async def test_an_adapter_that_misbehaves_fails_that_call_alone(world, gateway, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(UNRULY)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    async with process(world) as tidings:
        for text in ("cancelled", "unknown", "unencodable"):
            await tidings.reaches(await tidings.text(text, kind="marketing"), "uncertain")
        await tidings.reaches(await tidings.text("fine"), "sent")

    assert "sidecar_stopped" not in tidings.node.log.read_text()


ROLLS_BACK = """
from tidings.model.problems import Unavailable
from tidings.pipeline.sending.worker import Worker

take_turn, faults = Worker._take_turn, [Unavailable("The disk is full.")]

def failing_once(*args):
    turn, claiming = take_turn(*args)
    if claiming.claims and faults:
        raise faults.pop()
    return turn, claiming

Worker._take_turn = failing_once
"""


async def test_a_call_whose_claim_is_rolled_back_is_not_made(world, gateway, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(ROLLS_BACK)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    async with process(world) as tidings:
        await tidings.reaches(await tidings.text("once"), "sent")

    assert "The disk is full." in tidings.node.log.read_text()
    assert gateway.texts == ["once"]


SLOW_TO_RENDER = """
import time
from tidings.pipeline.sending import calling

compose = calling.compose
calling.compose = lambda *args: time.sleep(0.1) or compose(*args)
"""


async def test_messages_that_are_slow_to_render_do_not_all_miss_their_start(world, gateway, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(SLOW_TO_RENDER)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    requests = [{"to": {"sms": f"+1415555{number:04}"}, "content": {"sms": {"text": "hi"}}} for number in range(20)]
    async with process(world) as tidings:
        ok(await tidings.api.post("/v1/notifications/batch", json={"notifications": requests}))
        await until(lambda: len(gateway.taken) == len(requests))


UNENCODABLE = """
from tidings.pipeline.sending import worker

call_for = worker._call_for

def spoiling_one(ticket, claim):
    call = call_for(ticket, claim)
    if call.brief.address.endswith("0001"):
        call.brief.address = chr(0xD800)
    return call

worker._call_for = spoiling_one
"""


async def test_a_call_that_cannot_be_passed_on_fails_alone(world, gateway, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(UNENCODABLE)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    requests = [
        {"to": {"sms": f"+1415555{n:04}"}, "content": {"sms": {"text": str(n)}}, "priority": "bulk"} for n in range(3)
    ]
    async with process(world) as tidings:
        results = ok(await tidings.api.post("/v1/notifications/batch", json={"notifications": requests}))["results"]
        for result, status in zip(results, ["sent", "uncertain", "sent"], strict=True):
            await tidings.reaches(result["id"], status)

    assert sorted(gateway.texts) == ["0", "2"]
