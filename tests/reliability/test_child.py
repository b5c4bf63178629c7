"""The child process that makes the calls, when it dies, hangs or misbehaves."""

import base64
import os
import signal

import pytest
from structlog.testing import capture_logs

from tests.reliability.support import items, statuses, to_each
from tests.support.clock import until
from tests.support.gateway import HANG
from tidings.model.problems import Unavailable
from tidings.pipeline.send import sidecar, worker

SIGNS_WITH_ITS_PID = """
import os
from tidings.providers.http.gateway import Http

pack = Http.pack

def signed(self, message):
    headers, body = pack(self, message)
    return headers | {"x-pid": str(os.getpid())}, body

Http.pack = signed
"""


async def restarts(tidings):
    lines = (await tidings.api.get("/metrics")).text.splitlines()
    return next(float(line.split()[-1]) for line in lines if line.startswith("tidings_child_restarts_total"))


async def test_a_message_crosses_whole(tidings, gateway):
    file = {"filename": "é.bin", "content_base64": base64.b64encode(bytes(range(256)) * 8000).decode()}
    content = {"subject": "Olá", "text": "one\ntwo\u2028\\n", "from": "Shop <shop@example.com>"}
    await tidings.read(await tidings.send(user="ada", content={"email": content}, attachments=[file]))

    [data] = gateway.taken
    assert data["content"] == content
    assert data["attachments"] == [file | {"content_type": "application/octet-stream"}]


@pytest.mark.parametrize(
    ("fault", "cause"), [(signal.SIGKILL, "signal 9"), (signal.SIGSTOP, "stopped answering")], ids=["dies", "hangs"]
)
async def test_it_is_replaced_counted_and_named_and_its_provider_is_not_blamed(
    world, gateway, monkeypatch, fault, cause
):
    world.children.prelude = SIGNS_WITH_ITS_PID
    tidings = await world.start()
    gateway.answer = HANG
    caught = await to_each(tidings, range(10), "marketing")
    gateway.answer = 200
    with capture_logs() as logs:
        os.kill(world.children.started[0].pid, fault)
        with monkeypatch.context() as patch:
            patch.setattr(sidecar, "PULSE_SECONDS", 0.01)
            await until(lambda: not tidings.service.worker.calls)
        await until(lambda: len(world.children.started) == 2)
    gateway.release()

    async def new_child_calls():
        await to_each(tidings, [20], "marketing")
        return gateway.calls[-1].headers.get("x-pid") == str(world.children.started[1].pid)

    await until(new_child_calls)
    assert await statuses(tidings, caught) == ["uncertain"] * 10
    assert "child process stopped" in (await tidings.read(caught[0]))["timeline"][-1]["detail"]
    assert [cause in each["cause"] for each in logs if each["event"] == "child_stopped"] == [True]
    assert await restarts(tidings) == 1
    assert (await items(tidings, "/v1/providers"))[0]["last_error"] is None
    with pytest.raises(ProcessLookupError):  # A zombie would still be found.
        os.kill(world.children.started[0].pid, 0)


async def test_codes_leave_while_a_silent_child_still_has_the_first_of_their_template(world, gateway, monkeypatch):
    world.children.prelude = SIGNS_WITH_ITS_PID
    tidings = await world.start()
    await tidings.add_template("code", "login", sms={"text": "{{ code }}"})
    monkeypatch.setattr(sidecar, "PATIENT_PULSES", 10**6)
    os.kill(pid := world.children.started[0].pid, signal.SIGSTOP)
    try:
        await tidings.send(to={"sms": "+14155550101"}, template="code", data={"code": "first"})
        await until(lambda: tidings.service.worker.calls or gateway.calls)
        monkeypatch.setattr(sidecar, "PULSE_SECONDS", 0.01)
        await tidings.send(to={"sms": "+14155550102"}, template="code", data={"code": "second"})

        await until(lambda: "second" in gateway.texts)
    finally:
        os.kill(pid, signal.SIGCONT)
    await until(lambda: "first" in gateway.texts)


async def test_where_no_child_can_start_the_service_makes_the_calls_itself(world):
    world.children.prelude = "import os; os._exit(3)"
    tidings = await world.start()
    await tidings.add_user()

    assert await tidings.fate(await tidings.text("hello")) == ("sent", None)
    assert await restarts(tidings) >= 1


UNRULY = """
import asyncio
from tidings.model.messages import Outcome
from tidings.providers.http.gateway import Http

send = Http.send

async def unruly(self, message):
    if message.content.text == "cancelled":
        raise asyncio.CancelledError
    odd = {"unknown": Outcome("perhaps"), "unencodable": Outcome("throttled", retry_after=object())}
    return odd.get(message.content.text) or await send(self, message)

Http.send = unruly
"""


async def test_an_adapter_that_misbehaves_fails_that_call_alone(world):
    world.children.prelude = UNRULY
    tidings = await world.start()
    await tidings.add_user()
    for text in ("cancelled", "unknown", "unencodable"):
        assert await tidings.fate(await tidings.text(text, kind="marketing")) == ("uncertain", None)

    assert await tidings.fate(await tidings.text("fine")) == ("sent", None)
    assert await restarts(tidings) == 0


async def test_a_call_whose_claim_is_rolled_back_is_not_made(tidings, gateway, world, monkeypatch):
    take_turn, faults = worker.take_turn, [Unavailable("The disk is full.")]

    def failing_once(*args):
        claiming = take_turn(*args)
        if claiming.claims and faults:
            raise faults.pop()
        return claiming

    monkeypatch.setattr(worker, "take_turn", failing_once)
    await tidings.text("once")
    await world.advance("2s")

    assert (faults, gateway.texts) == ([], ["once"])


async def test_a_call_that_cannot_be_passed_on_fails_alone(tidings, gateway, monkeypatch):
    call_for = worker._call_for

    def spoiling_one(ticket, claim):
        call = call_for(ticket, claim)
        if call.brief.address.endswith("0001"):
            call.brief.address = chr(0xD800)
        return call

    monkeypatch.setattr(worker, "_call_for", spoiling_one)
    ids = await to_each(tidings, range(3), "marketing")

    assert await statuses(tidings, ids) == ["sent", "dead", "sent"]
    assert len(gateway.calls) == 2
