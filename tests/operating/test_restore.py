"""A restored store starts paused, and remembers each no that was said after its backup."""

import asyncio
import re
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import apsw
import pytest

from tests.campaigns.support import people, started
from tests.enduser.support import token_for
from tests.released import record
from tests.support.harness import ok
from tidings.cli import restoring
from tidings.config import parse_settings
from tidings.model.problems import Invalid
from tidings.operations import rotation
from tidings.store import moving
from tidings.store.queries import signing
from tidings.store.sqlite import files as sqlite_files

pytestmark = pytest.mark.store("sqlite")

RELEASED = Path(record.__file__).with_name("1") / "store.sql"
NO_OFFERS = [{"kind": "marketing", "channel": "*", "enabled": False}]
MAIL = {"email": {"subject": "Offer", "text": "Half price"}}


def back_up(world, name="backup.db"):
    sqlite_files.back_up(world.directory / "tidings.db", world.directory / name)
    return world.directory / name


async def restore(world, backup, replaced=None, **sections):
    for node in list(world.nodes):
        await node.stop()
    settings = parse_settings(world.configuration(**sections), world.directory)
    return "\n".join(await restoring.restore(settings, world.clock, backup, replaced and str(replaced)))


async def resumed(world, **sections):
    node = await world.start(**sections)
    for lane in (await node.get("/v1/lanes"))["items"]:
        await node.post(f"/v1/lanes/{lane['channel']}/{lane['priority']}/resume")
    return node


async def paused_channels(node):
    return {lane["channel"] for lane in (await node.get("/v1/lanes"))["items"] if lane["paused"]}


async def offer(node, user=None, **request):
    return await node.fate(await node.send(user=user, content=MAIL, kind="marketing", **request))


async def has_user(node, id):
    return (await node.api.get(f"/v1/users/{id}")).is_success


def person(id):
    return {"id": id, "email": f"{id}@example.com"}


@pytest.fixture
async def backup(world, tidings):
    for id in ("bob", "cy", "dee"):
        await tidings.add_user(id, email=f"{id}@example.com")
    return back_up(world)


async def say_no_in_every_way(node):
    await node.world.advance("1s")
    await node.put("/v1/users/ada/preferences", preferences=NO_OFFERS)
    await node.put("/v1/users/bob/preferences", preferences=NO_OFFERS)
    ok(await node.api.delete("/v1/users/bob"))
    await node.post("/v1/suppressions", channel="email", address="cy@example.com")
    await node.add_user("newcomer", email="newcomer@example.com")
    await node.put("/v1/users/newcomer/preferences", preferences=NO_OFFERS)


async def assert_each_no_holds(node):
    assert not await has_user(node, "bob")
    for user in ("ada", person("bob"), person("newcomer")):
        assert await offer(node, user) == ("skipped", "opted_out"), user
    assert await offer(node, "cy") == ("skipped", "suppressed")
    assert await offer(node, "dee") == ("sent", None)
    assert len((await node.get("/v1/users/ada/preferences"))["history"]) == 1


async def test_it_starts_paused_by_itself_until_a_lane_is_resumed(world, tidings, gateway):
    await tidings.read(await tidings.text("left since", send_at="2027-01-13T12:30:00Z"))
    backup = back_up(world)
    await world.advance("1h")
    gateway.calls.clear()

    assert "tidings lanes resume CHANNEL" in await restore(world, backup, channels={"sms": None})

    node = await world.start()
    await world.advance("1s")
    assert (await paused_channels(node) >= {"email", "sms", "push"}, gateway.calls) == (True, [])
    for priority in ("transactional", "default", "bulk"):
        await node.post(f"/v1/lanes/email/{priority}/resume")
    await node.stop()
    assert await paused_channels(await world.start()) & {"email", "sms"} == {"sms"}


async def test_a_campaign_under_way_waits_for_a_word_of_its_own(world, tidings, gateway):
    campaign = await started(tidings, people(2), rate="1/h")
    await world.settle()

    assert campaign.id in await restore(world, back_up(world))

    campaign.node = await resumed(world)
    await world.advance("2h")
    assert await campaign.state() == ("paused", {"sent": 1, "pending": 1})
    assert "restored" in (await campaign.look())["paused_because"]
    await campaign.act("resume")
    assert await campaign.state() == ("finished", {"sent": 2})


async def test_later_opt_outs_and_erasures_are_taken_from_the_store_in_its_place(world, tidings, backup):
    await say_no_in_every_way(tidings)

    said = await restore(world, backup)

    counts = dict(re.findall(r"  (.+): (\d+)", said))
    assert (counts["erased users"], counts["suppressions"]) == ("1", "1")
    assert counts["users who changed their preferences"] == "2"
    assert "tidings.db.replaced" in said
    assert b"bob@example.com" not in (world.directory / "tidings.db").read_bytes()
    await assert_each_no_holds(await resumed(world))


@pytest.mark.parametrize("at_once", [True, False], ids=["named at once", "named afterwards"])
async def test_they_are_taken_from_a_store_that_was_moved_aside(world, tidings, backup, at_once):
    await say_no_in_every_way(tidings)
    await tidings.stop()
    aside = (world.directory / "tidings.db").rename(world.directory / "old.db")

    assert ("FORGOTTEN" in await restore(world, backup, aside if at_once else None)) != at_once
    assert f"erased users: {int(not at_once)}" in await restore(world, None, aside)

    await assert_each_no_holds(await resumed(world))


async def test_on_postgres_they_are_taken_from_the_old_database(world, tidings, backup, postgres_server, postgres_url):
    await say_no_in_every_way(tidings)
    await tidings.stop()
    old_url, restored = postgres_server.create_database(), {"store": {"url": postgres_url}}
    for file, url in ((world.directory / "tidings.db", old_url), (backup, postgres_url)):
        await asyncio.to_thread(moving.move, file, url, world.clock.now())

    assert "FORGOTTEN" in await restore(world, None, f"{old_url}_missing", **restored)
    assert "erased users: 1" in await restore(world, None, old_url, **restored)

    node = await world.start(**restored)
    assert "sms" in await paused_channels(node)
    await node.stop()
    await assert_each_no_holds(node := await resumed(world, **restored))
    await node.stop()
    postgres_server.drop_database(old_url)


async def test_a_later_yes_an_id_that_came_back_and_a_new_address_are_followed(world, tidings, backup):
    await tidings.put("/v1/users/ada/preferences", preferences=NO_OFFERS)
    backup = back_up(world, "later.db")
    await world.advance("1s")
    await tidings.put("/v1/users/ada/preferences", preferences=[NO_OFFERS[0] | {"enabled": True}])
    ok(await tidings.api.delete("/v1/users/bob"))
    for id in ("bob", "cy"):
        await tidings.add_user(id, email=f"new-{id}@example.com")
        await tidings.put(f"/v1/users/{id}/preferences", preferences=NO_OFFERS)

    await restore(world, backup)

    node = await resumed(world)
    assert await offer(node, "ada") == ("sent", None)
    assert (await node.get("/v1/users/bob"))["email"] == "new-bob@example.com"
    assert await offer(node, "bob") == await offer(node, to={"email": "new-cy@example.com"}) == ("skipped", "opted_out")


async def test_revoked_keys_tokens_and_secrets_stay_so_and_later_links_work(world, tidings, gateway):
    leaked, token = await tidings.post("/v1/keys", name="leaked", scope="read"), await token_for(tidings)
    await offer(tidings, "ada")
    backup = back_up(world)
    ok(await tidings.api.delete(f"/v1/keys/{leaked['id']}"))
    ok(await tidings.api.delete("/v1/users/ada/tokens"))
    await restore(world, backup)
    node = await resumed(world)
    assert (await (await node.client(token)).get("/v1/me/inbox")).status_code == 401
    assert (await (await node.client(leaked["key"])).get("/v1/lanes")).status_code == 401

    db = node.service.runtime.db
    await node.post("/v1/keys", name="successor", scope="read")
    await db.write(signing.add)
    await world.advance("5m", step="1m")
    await db.write(rotation.retire)
    await offer(node, "ada")
    assert "successor" in await restore(world, backup)

    node = await world.start()
    links = [urlsplit(each["unsubscribe_url"]).path for each in gateway.taken]
    assert [(await node.api.get(link)).status_code for link in links] == [404, 200]


async def test_an_old_store_that_is_older_than_the_backup_erases_nobody(world, tidings, backup):
    await world.advance("1s")
    await tidings.add_user("eve", email="eve@example.com")
    newer = back_up(world, "newer.db")
    await restore(world, backup)
    await world.advance("1s")
    await offer(await resumed(world), "ada")

    assert "Erase any that were: eve." in await restore(world, newer)

    assert await has_user(await world.start(), "eve")
    assert (world.directory / "tidings.db.replaced-2").exists()


async def test_an_erasure_by_the_first_release_is_taken_over_and_its_store_is_not_migrated(world):
    for name in ("backup.db", "tidings.db"):
        record.load(RELEASED, world.directory / name)
    with closing(apsw.Connection(str(world.directory / "tidings.db"))) as old:
        old.execute("DELETE FROM users WHERE id = 'ada'")

    assert "erased users: 1" in await restore(world, world.directory / "backup.db")

    with closing(apsw.Connection(str(world.directory / "tidings.db.replaced"))) as old:
        assert old.execute("SELECT max(version) FROM migrations").get == 1


def _spoil_suppressions(path):
    with closing(apsw.Connection(str(path))) as file:
        page = file.execute("SELECT rootpage FROM sqlite_schema WHERE name = 'suppressions'").get
        size = file.pragma("page_size")
    with path.open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)


def _from_elsewhere(path):
    path.unlink()
    record.load(RELEASED, path)


@pytest.mark.parametrize(
    ("spoil", "cause", "is_erased"),
    [
        (lambda path: path.write_text("id,email\n" * 100), "not a database", False),
        (lambda path: path.write_bytes(b""), "Nothing could be taken", False),
        (_from_elsewhere, "another installation", False),
        (_spoil_suppressions, "suppressions: 0, and the rest could NOT be read", True),
    ],
)
async def test_it_says_what_it_could_not_read_and_still_restores(world, tidings, backup, spoil, cause, is_erased):
    await say_no_in_every_way(tidings)
    await tidings.stop()
    spoil(world.directory / "tidings.db")

    said = await restore(world, backup)

    assert cause in said
    assert "FORGOTTEN" in said
    node = await world.start()
    assert (await has_user(node, "dee"), await has_user(node, "bob")) == (True, not is_erased)
    assert "sms" in await paused_channels(node)


async def test_a_store_in_use_a_stray_log_or_a_mistaken_name_is_refused(world, tidings, backup):
    settings, store = parse_settings(world.configuration(), world.directory), world.directory / "tidings.db"
    for file, replaced, cause in [
        (backup, None, "is in use"),
        (store, None, "the store itself"),
        (backup, "missing.db", "--replaced must be"),
        (None, None, "Name the backup"),
    ]:
        with pytest.raises(Invalid, match=cause):
            await restoring.restore(settings, world.clock, file, replaced)
    assert await paused_channels(tidings) == set()

    await tidings.stop()
    store.rename(f"{store}-wal")
    with pytest.raises(Invalid, match="in the way"):
        await restore(world, backup)
