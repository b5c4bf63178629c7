"""Moving a SQLite installation to PostgreSQL."""

import asyncio

import pytest

from tidings.config import ConfigError, parse_settings
from tidings.store import move_to_postgres, moving

pytestmark = pytest.mark.store("sqlite")


async def move(world, url):
    settings = parse_settings(world.configuration(), world.directory)
    return await asyncio.to_thread(move_to_postgres, settings, url, world.clock)


async def test_history_keys_and_pending_work_move_and_each_message_leaves_once(world, tidings, gateway, postgres_url):
    sent = await tidings.text("before \\ the\tmove é", idempotency_key="first")
    history = await tidings.read(sent)
    await tidings.post("/v1/lanes/sms/default/pause")
    waiting = [await tidings.text(text) for text in ("one", "two")]
    await tidings.text("later", send_at="2027-01-13T13:00:00Z")
    await world.settle()
    await tidings.stop()

    counts = await move(world, postgres_url)
    moved = await world.start(store={"url": postgres_url})

    assert (counts["notifications"], counts["queue"], counts["history"], counts["users"]) == (4, 3, 1, 1)
    assert (await (await moved.client(tidings.key)).get(f"/v1/notifications/{sent}")).json() == history
    assert await moved.text("before \\ the\tmove é", idempotency_key="first") == sent
    assert await moved.text("three") > waiting[-1]
    await moved.post("/v1/lanes/sms/default/resume")
    await world.advance("1h")
    assert gateway.texts == ["before \\ the\tmove é", "one", "two", "three", "later"]


async def test_it_is_refused_while_a_service_runs_on_the_source(world, tidings, gateway, postgres_url):
    await world.settle()
    with pytest.raises(ConfigError, match="Stop every Tidings process"):
        await move(world, postgres_url)

    assert await tidings.fate(await tidings.text("still here")) == ("sent", None)


async def test_a_store_that_has_moved_neither_starts_nor_moves_elsewhere(world, tidings, postgres_url, postgres_server):
    await tidings.stop()
    await move(world, postgres_url)

    with pytest.raises(ConfigError, match="has moved to PostgreSQL"):
        await world.start()
    with pytest.raises(ConfigError, match="second copy"):
        await move(world, postgres_server.create_database())


async def test_a_database_in_use_is_refused_and_the_source_still_works(world, tidings, postgres_url):
    await tidings.stop()
    await world.start(store={"url": postgres_url})

    with pytest.raises(ConfigError, match="new, empty database"):
        await move(world, postgres_url)

    assert (await (await world.start()).get("/v1/users/ada"))["name"] == "Ada"


async def test_a_move_that_is_cut_off_at_its_last_step_can_be_run_again(world, tidings, postgres_url, monkeypatch):
    class LostAtCommit(moving.Link):
        def execute(self, sql, arguments=None):
            if sql == "COMMIT":
                self.close()
            return super().execute(sql, arguments)

    await tidings.stop()
    with monkeypatch.context() as patch:
        patch.setattr(moving, "Link", LostAtCommit)
        with pytest.raises(ConfigError, match="run this again"):
            await move(world, postgres_url)

    assert (await move(world, postgres_url))["users"] == 1
