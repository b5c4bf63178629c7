import random

import pytest

from tests.operating.support import count, places_holding, status_of
from tests.receipts.support import report
from tests.support.clock import until
from tests.support.gateway import HANG, SECRET
from tests.support.harness import ADA, ok, problem
from tidings.model.problems import Unavailable
from tidings.model.time import DAY, to_text
from tidings.recipients import erasure
from tidings.service import Duties

ZOE = {"name": "Zoe Quill", "email": "Zoe.Quill@example.com", "phone": "+12025550177"}
TRACES = ("zoe-77", *ZOE.values(), "zoes-token", "private words", "cHJpdmF0ZSB3b3Jkcw")
FILE = {"filename": "a.txt", "content_base64": "cHJpdmF0ZSB3b3Jkcw==", "content_type": "text/plain"}
MAIL = {"email": {"subject": "Hello", "text": "private words"}}
OFF = {"kind": "marketing", "channel": "*", "enabled": False}
SECTIONS = {
    "channels": {"inbox": {}},
    "kinds": {"marketing": {"cap": {"limit": 1000}}, "code": {"sensitive": True}},
}


@pytest.fixture
async def node(world):
    node = await world.start(**SECTIONS)
    await node.add_user()
    await node.add_user("zoe-77", **ZOE)
    return node


async def erase(node, id="zoe-77"):
    assert (await node.api.delete(f"/v1/users/{id}")).status_code == 204


async def upload(node, path, text):
    return ok(await node.api.post(path, content=text, headers={"content-type": "text/csv"}))


async def live_a_full_life(node):
    await node.post("/v1/users/zoe-77/devices", token="zoes-token", platform="fcm")
    words = {"text": "private words"}
    everywhere = MAIL | {"sms": words, "push": words, "inbox": words}
    await node.send(user="zoe-77", kind="marketing", content=everywhere, attachments=[FILE], idempotency_key="zoe-77")
    await node.text("private words", "zoe-77", send_at=to_text(node.world.clock.now() + DAY))
    await node.send(to={"email": ZOE["email"].lower()}, content=MAIL)
    await node.add_template("offer", "marketing", inbox={"text": "{{ note }}"})
    audience = await upload(node, "/v1/audiences", "id,note\nzoe-77,private words\nada,hello\n")
    campaign = await node.post("/v1/campaigns", audience=audience["id"], template="offer")
    await node.post(f"/v1/campaigns/{campaign['id']}/start")
    await node.world.settle()
    await node.put("/v1/users/zoe-77/preferences", preferences=[OFF], source="private words")
    await node.post("/v1/suppressions", channel="sms", address=ZOE["phone"])
    return campaign["id"]


async def test_an_export_holds_everything_about_the_user_and_nothing_about_others(node):
    await live_a_full_life(node)
    export = await node.get("/v1/users/zoe-77/export")
    assert export["user"]["email"] == ZOE["email"]
    assert [each["address"] for each in export["user"]["suppressions"]] == [ZOE["phone"]]
    assert [each["token"] for each in export["devices"]] == ["zoes-token"]
    assert [each["source"] for each in export["preferences"]["history"]] == ["private words"]
    assert [each["variables"] for each in export["audiences"]] == [{"note": "private words"}]
    assert [each["text"] for each in export["inbox"]] == ["private words"] * 2
    from_campaign, scheduled, first = export["notifications"]
    assert (from_campaign["data"], scheduled["status"]) == ({"note": "private words"}, "scheduled")
    assert (first["attachments"], len(first["deliveries"])) == ([FILE], 4)
    assert "hello" not in str(export)


async def test_an_export_longer_than_a_page_is_whole(node):
    ids = await node.send_batch({"user": "ada", "content": {"inbox": {"text": str(n)}}} for n in range(130))
    await node.world.settle()
    export = await node.get("/v1/users/ada/export")
    assert [each["id"] for each in export["notifications"]] == ids[::-1]
    assert [each["text"] for each in export["inbox"]] == [str(n) for n in reversed(range(130))]


async def test_an_unknown_user_can_be_neither_exported_nor_erased(node):
    assert "no user" in problem(await node.api.get("/v1/users/nobody/export"), 404)
    assert "no user" in problem(await node.api.delete("/v1/users/nobody"), 404)


async def test_an_erased_user_is_in_no_row_and_no_file(world, gateway):
    backend = await world.gateway()
    backend.answer = 500
    node = await world.start(webhooks={"backend": {"url": backend.url, "secret": SECRET}}, **SECTIONS)
    await node.add_user()
    await node.add_user("zoe-77", **ZOE)
    campaign, kept = await live_a_full_life(node), await node.text("for Ada")
    held = {"users", "devices", "notifications", "attachments", "queue", "history", "inbox", "members", "recipients"}
    assert await places_holding(node, *TRACES) >= held | {"webhook_events", "suppressions", "cap_uses"}

    await erase(node)

    assert await places_holding(node, *TRACES) == set()
    assert await node.fate(kept) == ("sent", None)
    assert sum((await node.get(f"/v1/campaigns/{campaign}"))["counts"].values()) == 2
    calls = len(gateway.calls)
    await world.advance("2d")
    assert len(gateway.calls) == calls


@pytest.mark.store("sqlite")
async def test_no_copy_is_left_in_pages_that_were_split_and_merged(node):
    names = [f"u{number:04}x" for number in random.Random(1).sample(range(10_000), 1500)]
    for part in (names[:750], names[750:]):
        await node.post("/v1/users/batch", users=[{"id": each, "email": f"{each}@example.com"} for each in part])
        await node.send_batch({"user": each, "content": {"email": {"subject": "s", "text": each}}} for each in part)
    await node.world.settle()
    for name in names[::5]:
        await erase(node, name)
    assert await places_holding(node, *names[::5]) == set()


async def test_an_address_that_a_provider_quoted_is_taken_out_of_alerts(node):
    said = f"550 {ZOE['email']}: relay denied, unlike not.{ZOE['email']}"
    sql = "INSERT INTO alerts VALUES ('provider/main', 'alert.provider_misconfigured', :said, :now, :now + 1000, NULL)"
    await node.service.runtime.db.write(lambda tx: tx.run(sql, said=said, now=tx.now))
    await erase(node)
    [alert] = (await node.get("/v1/alerts"))["items"]
    assert alert["detail"] == f"550 (erased): relay denied, unlike not.{ZOE['email']}"


@pytest.mark.parametrize("answer", [200, 410, 500])
async def test_a_call_in_flight_leaves_no_trace_and_is_not_followed_by_another(node, gateway, answer):
    gateway.answer = HANG
    await node.text("private words", "zoe-77")
    await node.text("private words, again", "zoe-77")
    await until(lambda: gateway.hanging)
    await erase(node)
    gateway.release(answer)
    await report(node, "bounced", id=gateway.calls[0].data["id"])
    await node.world.advance("1h")
    assert len(gateway.calls) == 1
    assert await places_holding(node, *TRACES) == set()
    assert {lane["depth"] for lane in (await node.get("/v1/lanes"))["items"]} == {0}


async def test_what_has_not_left_is_erased_in_several_batches(world, gateway):
    node = await world.start(Duties(roles=["api"]))
    await node.add_user("zoe-77", **ZOE)
    await node.send_batch([{"user": "zoe-77", "content": MAIL}] * (2 * erasure.BATCH + 1))
    await erase(node)
    await world.start()
    assert await places_holding(node, *TRACES) == set()
    assert (await count(node, "queue"), gateway.calls) == (0, [])


async def test_an_erasure_that_is_cut_short_is_finished_by_asking_again(node, monkeypatch):
    await node.post("/v1/lanes/email/default/pause")
    await node.send_batch([{"user": "zoe-77", "content": MAIL}] * (erasure.BATCH + 1))
    turns = [erasure._erase_some]

    def once(tx, **arguments):
        if not turns:
            raise Unavailable("The store is away.")
        return turns.pop()(tx, **arguments)

    with monkeypatch.context() as patch:
        patch.setattr(erasure, "_erase_some", once)
        problem(await node.api.delete("/v1/users/zoe-77"), 503)
    await erase(node)
    assert await places_holding(node, *TRACES) == set()


async def test_a_suppression_and_an_idempotency_key_outlive_their_user(node):
    first = await node.text("once", "zoe-77", idempotency_key="k")
    await node.post("/v1/suppressions", channel="sms", address=ZOE["phone"])
    await erase(node)
    assert await node.text("once", "zoe-77", idempotency_key="k") == first
    assert await status_of(node, first) == 404
    assert await node.fate(await node.text("again", {"id": "new", **ZOE})) == ("skipped", "suppressed")


YES = {"kind": "marketing", "channel": "email", "enabled": True}
WAYS_BACK = {
    "the same id": lambda node: node.add_user("zoe-77", email="other@example.com"),
    "a new id": lambda node: node.add_user("new", email=ZOE["email"].upper()),
    "a change of address": lambda node: node.add_user("ada", email=ZOE["email"]),
    "a send": lambda node: node.send(user={"id": "new", **ZOE}, content=MAIL),
    "a batch that says yes": lambda node: node.post("/v1/users/batch", users=[{"id": "n", "preferences": [YES]} | ZOE]),
    "an audience": lambda node: upload(node, "/v1/audiences", f"email\n{ZOE['email']}\n"),
    "a file that says yes": lambda node: upload(node, "/v1/imports/users", f"email,subscribed\n{ZOE['email']},yes\n"),
}


@pytest.mark.parametrize("way", WAYS_BACK)
async def test_one_who_had_opted_out_is_not_subscribed_again(node, way):
    await node.put("/v1/users/zoe-77/preferences", preferences=[OFF])
    await erase(node)
    await node.world.advance("400d")
    await WAYS_BACK[way](node)
    [id] = [each["id"] for each in (await node.get("/v1/users"))["items"] if each["email"] != ADA["email"]]
    assert await node.fate(await node.send(user=id, kind="marketing", content=MAIL)) == ("skipped", "opted_out")
    assert await node.fate(await node.send(user=id, kind="orders", content=MAIL)) == ("sent", None)

    await node.put(f"/v1/users/{id}/preferences", preferences=[YES])
    await node.add_user(id, name="Zoe")
    assert await node.fate(await node.send(user=id, kind="marketing", content=MAIL)) == ("sent", None)


async def test_an_opt_out_that_was_taken_back_is_not_kept(node):
    await node.put("/v1/users/zoe-77/preferences", preferences=[OFF])
    await node.put("/v1/users/zoe-77/preferences", preferences=[{"kind": "*", "channel": "*", "enabled": True}])
    await erase(node)
    assert await count(node, "opt_outs") == 0


async def test_a_sensitive_kinds_data_is_never_shown_and_is_gone_once_it_has_ended(node, gateway):
    await node.add_template("code", "code", sms={"text": "{{ code }}"})
    gateway.answer = HANG
    await node.send(user="ada", template="code", data={"code": "secret-481516"})
    await node.text("secret-2342", "zoe-77", kind="code")
    assert "notifications" in await places_holding(node, "secret-")
    assert "secret-" not in str([await node.get(f"/v1/users/{id}/export") for id in ("ada", "zoe-77")])
    gateway.release()
    await node.world.advance("1m")
    assert sorted(gateway.texts) == ["secret-2342", "secret-481516"]
    assert await places_holding(node, "secret-") == set()
