"""A real process on SQLite, whose files the kernel stops from being written."""

import asyncio
import json
import resource
import sys
from asyncio.subprocess import PIPE
from pathlib import Path

import httpx
import pytest
import tomli_w

from tests.reliability.support import in_turn, sms
from tests.support.clock import ManualClock, until
from tests.support.gateway import HANG, Gateway
from tests.support.harness import KINDS, ok, problem

TIDINGS = Path(sys.executable).with_name("tidings")


@pytest.fixture
async def gateway():
    async with Gateway(ManualClock()) as gateway:
        yield gateway


@pytest.fixture
async def process(tmp_path, gateway):
    providers, channels = {"main": gateway.provider(timeout="2m")}, {"sms": {"providers": ["main"]}}
    (tmp_path / "tidings.toml").write_text(
        tomli_w.dumps({"providers": providers, "channels": channels, "kinds": KINDS})
    )
    process = await asyncio.create_subprocess_exec(TIDINGS, "serve", "--port", "0", cwd=tmp_path, stderr=PIPE)
    yield process
    process.kill()
    await process.communicate()


@pytest.fixture
async def api(tmp_path, process):
    port = (await logged(process, "serving"))["port"]
    making = await asyncio.create_subprocess_exec(
        TIDINGS, "keys", "create", "test", "--scope", "admin", cwd=tmp_path, stdout=PIPE
    )
    headers = {"Authorization": f"Bearer {(await making.communicate())[0].decode().strip()}"}
    async with httpx.AsyncClient(
        base_url=f"http://127.0.0.1:{port}", headers=headers, trust_env=False, timeout=60
    ) as api:
        yield api


async def logged(process, event, **fields):
    async for line in process.stderr:
        if line.startswith(b"{") and (entry := json.loads(line)).items() >= {"event": event, **fields}.items():
            return entry
    raise AssertionError(f"It ended without logging {event}.")


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="Limiting another process takes Linux.")
async def test_a_full_disk_gives_503_loses_nothing_and_heals_by_itself(process, api, gateway):
    gateway.answer = in_turn(HANG)
    in_flight = ok(await api.post("/v1/notifications", json=sms("before", 1, "marketing")))["id"]
    await until(lambda: gateway.hanging)
    request = sms("during", 1, "marketing", idempotency_key="k")

    usual = resource.prlimit(process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (1, usual[1]))
    refused = await api.post("/v1/notifications", json=request)
    assert "store" in problem(refused, 503)
    assert "retry-after" in refused.headers
    gateway.release()
    await logged(process, "store_unavailable", stage="Worker")
    assert [(await api.get(path)).status_code for path in ("/healthz", "/readyz")] == [200, 503]

    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, usual)
    assert ok(await api.post("/v1/notifications", json=request))["duplicate"] is False
    await until(lambda: len(gateway.taken) == 2)
    assert [call.data["content"]["text"] for call in gateway.calls] == ["before", "during"]
    assert ok(await api.get(f"/v1/notifications/{in_flight}"))["status"] == "sent"
