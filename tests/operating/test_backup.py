import asyncio
from contextlib import closing

import apsw
import pytest

from tests.support.clock import until
from tests.support.harness import ok
from tests.support.process import process
from tidings.model.problems import Invalid
from tidings.service import Duties
from tidings.store.sqlite import files as sqlite_files

pytestmark = pytest.mark.store("sqlite")


async def test_a_backup_taken_under_traffic_restores_and_can_be_looked_at_before_it_sends(world, gateway):
    async with process(world) as tidings:
        before = await tidings.text("before", idempotency_key="k")
        await tidings.reaches(before, "sent")
        ok(await tidings.api.post("/v1/lanes/sms/bulk/pause"))
        waiting = [await tidings.text(text, kind="marketing") for text in ("left since", "still wanted")]
        backing_up = asyncio.create_task(tidings.command("backup", "copy.db"))
        while not backing_up.done():
            await tidings.reaches(await tidings.text("meanwhile"), "sent")
        assert "copy.db" in backing_up.result().ok
        assert (world.directory / "copy.db").stat().st_mode & 0o777 == 0o600
        after = await tidings.text("after")
        await tidings.node.kill()

        assert "Every lane is paused" in (await tidings.command("restore", "copy.db")).ok
        gateway.calls.clear()
        await tidings.start_again()

        assert {lane["paused"] for lane in ok(await tidings.api.get("/v1/lanes"))["items"]} == {True}
        assert (await tidings.api.get(f"/v1/notifications/{after}")).status_code == 404
        assert await tidings.text("before", idempotency_key="k") == before
        ok(await tidings.api.post(f"/v1/notifications/{waiting[0]}/cancel"))
        ok(await tidings.api.post("/v1/lanes/sms/bulk/resume"))
        await until(lambda: gateway.texts)
        assert gateway.texts == ["still wanted"]


async def test_a_backup_overwrites_nothing(world, tidings):
    store = world.directory / "tidings.db"
    with pytest.raises(Invalid, match="exists already"):
        sqlite_files.back_up(store, store)
    with pytest.raises(Invalid, match="Cannot write"):
        sqlite_files.back_up(store, world.directory / "missing" / "copy.db")


def _from_a_later_release(path):
    with closing(apsw.Connection(str(path))) as file:
        file.execute("INSERT INTO migrations VALUES (999, 0)")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:20_000]), "not a whole"),
        (lambda path: path.write_text("id,email\n" * 100), "not a whole"),
        (lambda path: path.write_bytes(b""), "not a whole"),
        (_from_a_later_release, "Upgrade"),
    ],
)
async def test_a_file_that_is_no_usable_backup_is_refused_and_leaves_nothing(world, tidings, spoil, cause):
    copy, place = world.directory / "copy.db", world.directory / "new"
    place.mkdir()
    sqlite_files.back_up(world.directory / "tidings.db", copy)
    spoil(copy)
    with pytest.raises(Invalid, match=cause), sqlite_files.restoring(copy, place / "tidings.db", place / "old.db"):
        pass
    assert list(place.iterdir()) == []


async def test_serve_can_start_paused(world):
    node = await world.start(Duties(paused=True))

    assert {lane["paused"] for lane in (await node.get("/v1/lanes"))["items"]} == {True}
