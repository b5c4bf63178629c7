"""A process that is short of file descriptors says so, and its clients cannot take the last of them."""

import asyncio
import os
import resource
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest
from structlog.testing import capture_logs

from tests.support.harness import problem
from tests.support.process import process
from tidings import descriptors
from tidings.model.problems import Unavailable
from tidings.model.time import Duration
from tidings.providers.http.transport import Transport

pytestmark = pytest.mark.store("sqlite")


@contextmanager
def soft_limit(count):
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (count, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, before)


@contextmanager
def none_left():
    with soft_limit(max(int(each.name) for each in Path("/dev/fd").iterdir()) + 1), ExitStack() as held:
        with suppress(OSError):
            while True:
                held.callback(os.close, os.open(os.devnull, os.O_RDONLY))
        yield


async def test_the_soft_limit_is_raised_and_idle_clients_cannot_starve_sending(world, gateway):
    async with process(world) as tidings:
        await tidings.node.kill()
        with soft_limit(1000):
            await tidings.start_again()
        pid = tidings.node._process.pid
        assert resource.prlimit(pid, resource.RLIMIT_NOFILE)[0] > 1000

        await tidings.api.get("/healthz")
        resource.prlimit(pid, resource.RLIMIT_NOFILE, (200, 200))
        clients = [await asyncio.open_connection("127.0.0.1", tidings.api.base_url.port) for _ in range(200)]
        try:
            refusal = await asyncio.wait_for(clients[-1][0].read(), 30)
            await tidings.reaches(await tidings.text("Still sent"), "sent")
        finally:
            for _, writer in clients:
                writer.close()

    assert refusal.startswith(b"HTTP/1.1 503")
    assert b"file descriptors" in refusal


async def test_running_out_is_named_by_readiness_the_store_a_call_and_the_log(world, tidings, gateway, monkeypatch):
    monkeypatch.setattr(descriptors, "_complained_at", float("-inf"))
    transport = Transport(Duration.parse("5s"))
    await tidings.api.get("/readyz")
    await world.settle()
    path = tidings.service.runtime.db.path
    unopened = type(tidings.service.runtime.db)(path, world.clock)
    with capture_logs() as logs, none_left():
        ready = await tidings.api.get("/readyz")
        outcome = await transport.post(gateway.url, {}, b"{}")
        with pytest.raises(Unavailable, match="file descriptors"):
            await unopened.read(lambda tx: tx.value("SELECT 1"))
    await transport.close()
    await unopened.close()

    assert "file descriptors" in problem(ready, 503)
    assert (outcome.verdict, "file descriptors" in outcome.detail) == ("unreachable", True)
    assert [line["event"] for line in logs] == ["out_of_descriptors"]
    assert (await tidings.api.get("/readyz")).status_code == 200
