"""Events that run out of tries are kept, and can be replayed."""

import asyncio
import shlex

import pytest

from tests.cli.support import TIDINGS, run
from tests.console.support import Operator, words_of
from tests.operating.support import places_holding, scrape
from tests.reliability.support import items
from tests.support.harness import ok, problem
from tests.webhooks.support import import_users, start, state, users_heard_of, with_dead_events

DEAD = "/v1/webhooks/backend/dead-events"


async def replay(node, **request):
    count = (await node.post(f"{DEAD}/replay", **request))["replayed"]
    await node.world.settle()
    return count


async def test_a_dead_event_is_listed_and_replayed_once_under_its_id(world):
    tidings, backend = await with_dead_events(world, "ada")
    [event] = await items(tidings, DEAD)
    assert (event["type"], event["data"]["user"], event["tries"]) == ("preference.changed", "ada", 1)
    assert (event["id"], event["last_error"]) == (backend.calls[0].headers["webhook-id"], "HTTP 422")
    assert (await scrape(tidings))("webhook_dead_events", webhook="backend") == 1

    counts = await asyncio.gather(replay(tidings, all=True), replay(tidings, all=True))

    assert sorted(counts) == [0, 1]
    assert [call.answer for call in backend.calls] == [422, 200]
    assert len({(call.headers["webhook-id"], call.body) for call in backend.calls}) == 1
    assert (await items(tidings, DEAD), (await state(tidings))["depth"]) == ([], 0)


async def test_dead_events_are_paged_and_chosen_by_id_or_by_time(world):
    tidings, backend = await with_dead_events(world, "a", "b", "c", "d")
    first = await tidings.get(DEAD, limit=3)
    d, c, b, a = first["items"] + await items(tidings, DEAD, cursor=first["next"])
    between = {"since": b["timestamp"], "until": d["timestamp"]}
    assert await items(tidings, DEAD, **between) == [c, b]

    assert await replay(tidings, all=True, dry_run=True) == 4
    assert await replay(tidings, ids=[]) == 0
    assert await replay(tidings, ids=[a["id"]]) == 1
    assert await replay(tidings, **between) == 2
    assert sorted(users_heard_of(backend)) == ["a", "b", "c"]


async def test_a_bad_replay_is_refused_with_its_fix(world):
    tidings, _ = await with_dead_events(world, "ada")
    post, reader = tidings.api.post, await tidings.client(await tidings.create_key("read"))

    assert '"all": true' in problem(await post(f"{DEAD}/replay", json={}), 422)
    assert "evt_" in problem(await post(f"{DEAD}/replay", json={"ids": ["dlv_1"]}), 422)
    assert "backend" in problem(await post("/v1/webhooks/backnd/dead-events/replay", json={"all": True}), 404)
    problem(await reader.post(f"{DEAD}/replay", json={"all": True}), 403)


async def test_the_events_of_a_backend_that_is_gone_end_after_three_days_and_can_be_replayed(world):
    tidings, backend = await start(world)
    backend.answer = 503
    await import_users(tidings, 100)
    await world.advance("71h")
    assert (await state(tidings))["dead"] == 0
    await world.advance("6h", step="2h")
    assert (await state(tidings))["dead"] == 100

    backend.answer = 200
    await replay(tidings, all=True)
    await world.advance("1m")
    assert len(backend.taken) == 100


async def test_dead_events_go_with_the_retention(world):
    tidings, _ = await with_dead_events(world, "ada")
    await world.advance("29d")
    assert len(await items(tidings, DEAD)) == 1
    await world.advance("2d")
    assert await items(tidings, DEAD) == []


async def test_dead_events_are_exported_and_erased_with_their_user(world):
    tidings, _ = await with_dead_events(world, "ada-lovelace", "bob")
    [event] = (await tidings.get("/v1/users/ada-lovelace/export"))["webhook_events"]
    assert (event["webhook"], event["body"]["type"]) == ("backend", "preference.changed")

    ok(await tidings.api.delete("/v1/users/ada-lovelace"))

    assert await places_holding(tidings, "ada-lovelace") == set()
    assert [each["data"]["user"] for each in await items(tidings, DEAD)] == ["bob"]


async def test_the_console_shows_and_replays_them(world):
    tidings, backend = await with_dead_events(world, "ada", "bob")
    operator, path = await Operator.sign_in(tidings), "/console/webhooks/backend"
    assert "2 dead" in await operator.read("/console/webhooks")
    bob, _ = await items(tidings, DEAD)
    assert bob["id"] in await operator.read(path)

    assert "Replayed 1" in words_of(await operator.post(path, id=bob["id"]))
    assert "Replayed 1" in words_of(await operator.post(path, all="yes"))
    await world.settle()
    assert sorted(users_heard_of(backend)) == ["ada", "bob"]


@pytest.mark.store("sqlite")
async def test_the_command_line_shows_and_replays_them(world):
    tidings, backend = await with_dead_events(world, "ada")

    async def cli(line):
        env = {"TIDINGS_URL": tidings.url, "TIDINGS_API_KEY": tidings.key}
        return await run(TIDINGS, "webhooks", *shlex.split(line), cwd=world.directory, env=env)

    assert "HTTP 422" in (await cli("list")).ok
    [event] = (await cli("dead-events backend --json")).json
    assert "Replayed 1 event." in (await cli(f"replay backend {event['id']}")).ok
    await world.settle()
    assert users_heard_of(backend) == ["ada"]
