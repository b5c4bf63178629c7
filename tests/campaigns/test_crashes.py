"""Real `tidings serve` processes, on the real clock."""

import asyncio
from collections import Counter
from contextlib import suppress

import httpx
import pytest

from tests.campaigns.support import draft, people, upload
from tests.support.clock import until
from tests.support.harness import Node
from tests.support.process import process


@pytest.fixture
async def served(world):
    """The process, and a harness node that only talks to it."""
    async with process(world, providers={"main": {"concurrency": 8}}) as running:
        node = Node(world)
        node.api = running.api
        yield running.node, node


async def finish(campaign):
    async def finished():
        view = await campaign.look()
        await asyncio.sleep(0.05)  # Between looks, to leave the service some of the machine.
        return view["status"] == "finished" and view["counts"]

    return await until(finished, seconds=90)


async def test_raced_controls_and_a_kill_reach_nobody_twice_and_the_counts_always_balance(served, gateway):
    (server, node), size = served, 2000
    campaign = await draft(node, people(size), rate="400/s")

    async def race(*actions):
        for view in await asyncio.gather(*(campaign.act(action) for action in actions)):
            assert sum(view["counts"].values()) == size

    async def watch_until(count):
        while len(gateway.calls) < count:
            await campaign.look()

    await race(*["start"] * 4)
    for count in (100, 200, 300):
        await watch_until(count)
        await race(*["pause"] * 4)
        assert (await campaign.look())["status"] == "paused"
        await race("resume", "pause", "start", "resume")
        await race(*["resume"] * 4)
    await until(lambda: len(gateway.calls) >= 600)
    await server.kill()
    assert len(gateway.calls) < size
    await server.start()
    counts = await finish(campaign)

    assert max(Counter(data["user"] for data in gateway.taken).values()) == 1
    assert all(data["content"]["text"] == f"Use for-{data['user']}" for data in gateway.taken)
    assert all(data["to"] == f"{data['user']}@example.com" for data in gateway.taken)
    assert counts["sent"] + counts["uncertain"] == size
    assert counts["uncertain"] <= 2 * 8
    sent = {row["id"] for row in await campaign.results() if row["status"] == "sent"}
    assert len(sent) == counts["sent"]
    assert sent <= {data["user"] for data in gateway.taken}


@pytest.mark.parametrize("how", ["stop", "kill"])
async def test_a_throttled_campaign_that_is_stopped_after_the_seventh_send_goes_on(served, gateway, how):
    server, node = served
    campaign = await draft(node, people(20), rate="5/s")
    await campaign.act("start")
    await until(lambda: len(gateway.calls) >= 7)
    await getattr(server, how)()
    assert len(gateway.calls) < 20
    await server.start()
    counts = await finish(campaign)

    assert counts["sent"] + counts["uncertain"] * (how == "kill") == 20
    assert counts["sent"] <= len({data["user"] for data in gateway.taken}) == len(gateway.taken)


async def test_a_kill_during_an_import_leaves_no_audience(served, world):
    server, node = served
    posting = asyncio.create_task(upload(node, people(100_000)))

    async def begun():
        return (await node.get("/v1/users", limit=1))["items"]

    await until(begun)
    await server.kill()
    with suppress(httpx.TransportError):
        await posting
    world.clock.set("2100-01-01T00:00:00Z")
    after = await world.start()

    assert (await after.get("/v1/audiences"))["items"] == []
    await world.advance("1m")
    assert await after.service.runtime.db.read(lambda tx: tx.value("SELECT count(*) FROM members")) == 0
