"""A store that a release left with work in every state opens, and the work is finished, on each database."""

import asyncio
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

from tests.receipts.support import report, suppressions
from tests.released.record import load
from tests.released.surface import losses
from tests.released.unfinished import Installation, flood, mail
from tests.reliability.support import delivery, items
from tests.support.harness import ok, problem
from tidings.store import moving

FOLDERS = sorted(Path(__file__).parent.glob("[0-9]*/unfinished"))

TO_LEAVE = [
    *("unrouted", *(f"flood-{number:02}" for number in range(20))),
    *("queued", "blocked", "code-314159", "reported-early", "sending", "retrying", "unanswered", "dead"),
    *("send_at", "quiet_hours", "capped", "newer of 2", "one;two;"),
    *("paused-0", "paused-1", "paused-2", "running-1", "running-2"),
]
NOT_SENT = {
    "inbox": ("delivered", None),
    "reported-early": ("delivered", None),
    "uncertain": ("uncertain", None),
    "sending-bulk": ("uncertain", None),
    "expiring": ("expired", None),
    "cancelled": ("cancelled", None),
    **dict.fromkeys(["older", "one", "two"], ("skipped", "merged")),
}


class Upgrade(Installation):
    """Today's code on a recorded store, a minute after the crash. `known` is what the release had said."""

    async def load(self, database, place):
        self.known = json.loads((self.folder / f"{database}.json").read_text())
        dump = self.folder / f"{database}.sql"
        if database == "sqlite":
            load(dump, place.removeprefix("sqlite:///"))
        else:
            with psycopg.connect(place) as connection:
                connection.execute(dump.read_text())
        self.world.clock.advance("1m")

    async def start(self, *roles):
        self.node = await super().start(*roles)
        self.node.api = await self.node.client(self.known["key"])
        await self.world.settle()
        return self.node

    async def finish(self):
        """Undo each pause, as an operator would, and let everything come due."""
        for paused in ("/v1/lanes/push/default", "/v1/providers/twilio", self.known["campaigns"]["paused"]):
            await self.node.post(f"{paused}/resume")
        await self.node.post("/v1/dead-letters/replay", all=True)
        await self.world.advance("1m", step="20s")
        await self.world.advance("80m", step="10m")

    async def fate(self, name):
        return await self.node.fate(self.known["ids"][name])

    async def bounce(self, name, provider="main"):
        await report(self.node, "bounced", provider, id=(await delivery(self.node, self.known["ids"][name]))["id"])


@pytest.fixture(params=FOLDERS, ids=lambda folder: folder.parent.name)
async def empty(request, world):
    return await Upgrade(world, request.param).open()


@pytest.fixture
async def site(empty, bare_store):
    """The store is still as the release left it, so the migrations run on the database under test."""
    url = bare_store["store"]["url"]
    await empty.load("sqlite" if url.startswith("sqlite") else "postgres", url)
    return empty


@pytest.fixture
async def tidings(site):
    return await site.start()


async def assert_all_is_finished_once(site):
    await site.finish()
    await site.node.stop()
    node = await site.start()
    await site.world.advance("3h", step="1h")

    assert sorted(site.sent) == sorted(TO_LEAVE)
    assert site.sent.index("retrying") < site.sent.index("blocked")
    names = site.known["ids"]
    assert {name: await site.fate(name) for name in names} == dict.fromkeys(names, ("sent", None)) | NOT_SENT
    campaigns = [await node.get(path) for path in site.known["campaigns"].values()]
    assert [(each["status"], each["counts"]["sent"]) for each in campaigns] == [("finished", 3)] * 2
    assert sorted((call.type, call.data["user"]) for call in site.backend.calls) == [
        ("delivery.dead", "dead"),
        ("preference.changed", "member"),
    ]
    assert [lane for lane in await items(node, "/v1/lanes") if lane["depth"]] == []


async def assert_keys_are_known(site):
    results = (await site.node.post("/v1/notifications/batch", notifications=flood()))["results"]

    assert [each["duplicate"] for each in results] == [True] * len(flood())
    assert results[0]["id"] == site.known["ids"]["flood-00"]
    problem(await site.node.api.post("/v1/notifications", json=mail("another", idempotency_key="key-7")), 409)


async def test_everything_reads_as_the_release_left_it(site):
    node, replies = await site.start(["api"]), site.known["replies"]
    now = {path: await node.get(path) for path in replies}

    # What the release had accepted and not yet routed is routed on starting, which adds to its story.
    unrouted = [path for path, reply in replies.items() if reply.get("deliveries") == []]
    assert len(unrouted) == 2
    for path in unrouted:
        assert now[path]["deliveries"]
        now[path] |= {"deliveries": [], "timeline": now[path]["timeline"][: len(replies[path]["timeline"])]}
    assert losses(replies, now) == []


async def test_secrets_that_the_release_let_a_provider_quote_are_taken_out(site, bare_store):
    said = '[[1799841600000,"retrying","main","HTTP 500: bad 314159 at https://example.com/u/SECRET"]]'
    sql = ";".join(f"UPDATE {table} SET timeline = '{said}'" for table in ("queue", "history"))
    if (url := bare_store["store"]["url"]).startswith("sqlite"):
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection:
            connection.executescript(sql)
    else:
        with psycopg.connect(url) as connection:
            connection.execute(sql)

    node = await site.start(["api"])

    async def detail(name):
        return (await node.get(f"/v1/notifications/{site.known['ids'][name]}"))["timeline"][-1]["detail"]

    assert "314159" not in await detail("code")
    assert await detail("queued") == await detail("dead") == "HTTP 500: bad 314159 at https://example.com/u/[hidden]"


async def test_all_the_work_is_finished_exactly_once(site, tidings):
    await assert_all_is_finished_once(site)


@pytest.mark.store("postgres")
async def test_so_is_that_of_a_sqlite_store_that_goes_straight_to_postgres(empty, store, tmp_path):
    await empty.load("sqlite", str(file := tmp_path / "old.db"))
    await asyncio.to_thread(moving.move, file, store["store"]["url"], empty.world.clock.now())
    await empty.start()

    await assert_keys_are_known(empty)
    await assert_all_is_finished_once(empty)


async def test_nothing_leaves_before_its_time_or_through_a_pause(site, tidings, world):
    await world.advance("3m", step="30s")

    assert sorted(site.sent) == sorted(["sending", *(each for each in TO_LEAVE if each.startswith(("unr", "flood")))])


async def test_idempotency_keys_hold_whether_they_were_staged_or_filed(site, tidings):
    await assert_keys_are_known(site)
    await site.finish()
    await assert_keys_are_known(site)


async def test_a_sensitive_code_leaves_and_is_never_shown(site, tidings):
    async def shown():
        return str(await tidings.read(site.known["ids"]["code"]))

    assert "314159" not in await shown()
    await site.finish()
    assert "code-314159" in site.sent
    assert "314159" not in await shown()


@pytest.mark.parametrize(
    ("name", "provider"),
    [
        ("sent", "main"),
        ("failed-over", "backup"),
        ("unanswered", "backup"),
        ("uncertain", "main"),
        ("sending-bulk", "main"),
    ],
)
async def test_a_late_bounce_suppresses_the_address_that_was_written_to(site, tidings, name, provider):
    assert (await tidings.get(f"/v1/users/{name}"))["email"] == f"new-{name}@example.com"
    await site.world.advance("20s")
    await site.bounce(name, provider)
    await site.finish()

    assert await suppressions(tidings) == [("email", f"{name}@example.com", "bounced", "all")]
    assert await site.fate(name) == ("failed", "bounced")
    assert name not in site.sent


async def test_a_late_receipt_finds_its_delivery_by_the_providers_reference(site, tidings):
    await site.twilio_reports(tidings, "sent-by-reference", "undelivered", ErrorCode="21211")

    assert await suppressions(tidings) == [("sms", "+12025550101", "bounced", "all")]
    assert await site.fate("sent-by-reference") == ("failed", "bounced")


async def test_after_a_failover_the_first_provider_is_still_heard_and_a_stranger_is_not(site, tidings):
    await report(tidings, "delivered", "main", id=(await delivery(tidings, site.known["ids"]["unanswered"]))["id"])
    await site.bounce("sent", "backup")
    await site.finish()

    assert (await site.fate("unanswered"), await site.fate("sent")) == (("delivered", None), ("sent", None))
    assert "unanswered" not in site.sent
    assert await suppressions(tidings) == []


async def test_a_user_token_opens_its_inbox(site, tidings):
    inbox = ok(await (await tidings.client(site.known["token"])).get("/v1/me/inbox"))

    assert ([item["text"] for item in inbox["items"]], inbox["unread"]) == (["inbox"], 1)


@pytest.mark.parametrize(
    ("whose", "recipient", "reason"),
    [("member", {"user": "member"}, "opted_out"), ("guest", {"to": {"email": "guest@example.com"}}, "suppressed")],
)
async def test_a_link_in_mail_already_sent_unsubscribes(site, tidings, whose, recipient, reason):
    link, anyone = site.known["links"][whose], await tidings.client()
    assert (await anyone.get(link)).status_code == 200
    assert (await anyone.post(link, data={"List-Unsubscribe": "One-Click"})).is_success

    id = await tidings.send(**recipient, kind="orders", content=mail("again")["content"])
    assert await tidings.fate(id) == ("skipped", reason)


@pytest.mark.parametrize(("id", "email"), [("erased", "other@example.com"), ("other", "erased@example.com")])
async def test_an_erased_users_opt_out_comes_back_with_their_id_or_their_address(tidings, id, email):
    request = mail("again") | {"user": {"id": id, "email": email}}

    assert await tidings.fate(await tidings.send(**request)) == ("skipped", "opted_out")
