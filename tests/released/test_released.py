"""What each release stored still opens whole, and a program that follows its manual still works."""

import asyncio
import json
import os
from copy import deepcopy
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.receipts.support import post, signed
from tests.released import record
from tests.released.surface import breaks, losses, names, shown_names
from tests.reports.support import agree_with_history
from tests.support.harness import ok
from tidings.store import moving
from tidings.store.sqlite.driver import Sqlite

RELEASES = sorted(Path(__file__).parent.glob("[0-9]*"))


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


def read(release, name):
    return json.loads((release / name).read_text())


@pytest.fixture
def old_store(release, tmp_path):
    record.load(release / "store.sql", file := tmp_path / "old.db")
    return file


@pytest.fixture
async def upgraded(world, release, old_store, bare_store, monkeypatch):
    """Today's service, with the release's configuration, store and API key."""
    url = bare_store["store"]["url"]
    if url.startswith("sqlite"):
        url = f"sqlite:///{old_store}"
    else:
        await asyncio.to_thread(moving.move, old_store, url, world.clock.now())
    monkeypatch.setattr(os, "environ", dict(os.environ))
    node = await record.start(world, release, url, os.environ)
    node.api = await node.client(read(release, "answers.json")["key"])
    await world.settle()
    return node


async def test_all_that_could_be_read_reads_the_same(upgraded, release):
    replies = read(release, "answers.json")["replies"]

    assert losses(replies, {path: await upgraded.get(path) for path in replies}) == []


async def test_what_was_waiting_leaves_once(upgraded, release, world, gateway):
    await upgraded.post("/v1/lanes/sms/default/resume")
    await upgraded.post("/v1/dead-letters/replay", all=True)
    await world.advance("2h", step="20m")

    waiting = ["Use SPRING", "dead", "one;two;", "queued", "retrying", "scheduled"]
    waiting += ["broadcast", "recurring", "step"] if release.name != "1" else []
    assert sorted(gateway.texts) == sorted(waiting)
    assert [file["content_base64"] for data in gateway.taken for file in data.get("attachments", ())] == ["bm90ZQ=="]
    assert [call.type for call in world.gateways[1].calls] == ["delivery.dead"]


async def test_reports_begin_with_the_history_and_go_on_from_it(upgraded, world):
    totals = (await upgraded.get("/v1/reports"))["totals"]
    assert min(totals["sent"], totals["failed"]) > 0
    await agree_with_history(upgraded)

    await upgraded.post("/v1/lanes/sms/default/resume")
    await upgraded.post("/v1/dead-letters/replay", all=True)
    await world.advance("2h", step="20m")
    await agree_with_history(upgraded)


async def test_an_old_idempotency_key_and_an_old_unsubscribe_link_still_work(upgraded, release):
    assert (await upgraded.post("/v1/notifications", **record.ORDER))["duplicate"]

    link = urlsplit(read(release, "answers.json")["link"]).path
    assert (await upgraded.api.post(link, data={"List-Unsubscribe": "One-Click"})).is_success
    [choice] = ok(await upgraded.api.get("/v1/users/ada/preferences"))["preferences"]
    assert (choice["kind"], choice["channel"], choice["enabled"]) == ("orders", "email", False)


@pytest.mark.parametrize("release", RELEASES[1:], ids=lambda folder: folder.name)
async def test_an_old_cancel_key_tracked_link_and_encrypted_provider_still_work(upgraded, release):
    assert await upgraded.post("/v1/notifications/cancel", cancel_key="trial") == {"cancelled": 1}

    clicked = await upgraded.api.get(read(release, "answers.json")["click"])
    assert clicked.headers["location"] == "https://app.example.com/comments"
    ok(await post(upgraded, signed(upgraded, "delivered", id="dlv_0000000000000001"), "acme/own"))


async def test_the_migrated_schema_equals_a_fresh_one(old_store, tmp_path, world):
    schemas = []
    for file in (old_store, tmp_path / "fresh.db"):
        await (db := Sqlite(file, world.clock)).open()
        schemas.append(await db.read(lambda tx: tx.rows("SELECT name, sql FROM sqlite_schema ORDER BY name")))
        await db.close()

    assert schemas[0] == schemas[1]


async def test_the_api_takes_and_gives_all_that_it_did(tidings, release):
    assert breaks(read(release, "openapi.json"), await tidings.get("/openapi.json")) == []


def test_no_name_that_the_manual_showed_has_gone(release):
    assert set(read(release, "names.json")) - set(names()) == set()


def test_a_name_is_frozen_only_if_the_manual_shows_it(tmp_path):
    (tmp_path / "docs/providers").mkdir(parents=True)
    (tmp_path / "README.md").write_text("Run `tidings serve --port 80`, with any --roles.")
    (tmp_path / "docs/clients.md").write_text("```python\nverify_webhook(body)\n```\nThe secret is for a Client.")
    (tmp_path / "docs/providers/writing.md").touch()

    assert [name for name in shown_names(tmp_path) if not name.startswith("tidings.client.")] == [
        *("tidings", "tidings serve", "tidings serve --port"),
        *("tidings.verify_webhook", "tidings.verify_webhook body 0"),
    ]


@pytest.mark.parametrize(
    ("change", "found"),
    [
        (lambda paths, _: paths.pop("/v1/lanes"), "GET /v1/lanes"),
        (lambda _, schemas: schemas["Accepted"]["properties"].pop("duplicate"), ".duplicate"),
        (lambda _, schemas: schemas["Accepted"]["properties"]["id"].update(type="integer"), ".id: string"),
        (lambda _, schemas: schemas["SendRequest"].update(required=["kind"]), ".kind is required"),
    ],
)
def test_a_break_in_the_api_is_noticed(release, change, found):
    old = read(release, "openapi.json")
    new = deepcopy(old)
    change(new["paths"], new["components"]["schemas"])

    assert any(each.endswith(found) for each in breaks(old, new))
