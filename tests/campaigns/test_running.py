import asyncio
from collections import Counter

import pytest

from tests.campaigns.support import OFFER, Campaign, depth, draft, people, started, upload
from tests.receipts.support import report
from tests.support.clock import until
from tests.support.gateway import HANG, SECRET
from tests.support.harness import ok, problem
from tidings.model.time import DAY
from tidings.store.queries import campaigns

NARROW = {"main": {"concurrency": 2}}  # Which makes a window of 16.
BOTH = OFFER | {"sms": {"text": "Use {{ coupon }}"}}


async def test_each_recipient_gets_their_own_variables_once_at_bulk_priority(tidings, gateway):
    campaign = await draft(tidings, people(600), kind="orders")
    assert await campaign.state() == ("draft", {"pending": 600})
    await campaign.act("start")

    assert await campaign.state() == ("finished", {"sent": 600})
    sent = sorted((data["user"], data["content"]["text"]) for data in gateway.taken)
    assert sent == [(f"u{n:04}", f"Use for-u{n:04}") for n in range(600)]
    [newest] = (await tidings.get("/v1/notifications", campaign=campaign.id, limit=1))["items"]
    assert newest["priority"] == "bulk"


async def test_a_column_answers_to_the_templates_spelling_and_data_fills_empty_cells(tidings, gateway):
    template = {"sms": {"text": "{{ firstName }}/{{\nFIRST_NAME }}/{{ first_name }}"}}
    await tidings.add_user("bo", phone="+12025550199")
    data = {"firstName": "you", "FIRST_NAME": "you", "first_name": "you"}
    await (await started(tidings, "id,First Name\nada,Ada\nbo,\n", template=template, data=data)).state()
    assert sorted(gateway.texts) == ["Ada/Ada/Ada", "you/you/you"]


async def test_a_campaign_keeps_the_template_version_that_it_was_made_with(tidings, gateway):
    campaign = await draft(tidings, people(1))
    await tidings.add_template("offer", "marketing", email={"subject": "New", "text": "New"})
    await campaign.act("start")
    await campaign.state()
    assert gateway.texts == ["Use for-u0000"]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"audience": "aud_0"}, "`audience`"),
        ({"template": "ofer"}, "`offer`"),
        ({"template": "other"}, "`price`"),
        ({"channels": ["sms"]}, "No channel"),
        ({"rate": "fast"}, "`rate`"),
        ({"rate": 0}, "`rate`"),
        ({"data": {"user": 1}}, "`data.user`"),
    ],
)
async def test_a_campaign_that_could_not_work_is_refused_with_the_field(tidings, changes, cause):
    await tidings.add_template("offer", **OFFER)
    await tidings.add_template("other", sms={"text": "{{ price }}"})
    request = {"audience": (await upload(tidings, people(1)))["id"], "template": "offer"}
    assert cause in problem(await tidings.api.post("/v1/campaigns", json=request | changes), 422)


async def test_one_key_makes_one_campaign(tidings):
    await tidings.add_template("offer", **OFFER)
    request, key = {"audience": (await upload(tidings, people(1)))["id"], "template": "offer"}, {"Idempotency-Key": "k"}
    made = await asyncio.gather(*(tidings.api.post("/v1/campaigns", json=request, headers=key) for _ in range(4)))
    assert {ok(each)["id"] for each in made} == {each["id"] for each in (await tidings.get("/v1/campaigns"))["items"]}
    assert len({each.text for each in made}) == 1
    problem(await tidings.api.post("/v1/campaigns", json=request | {"rate": "1/s"}, headers=key), 409)


@pytest.mark.parametrize(
    ("content", "text", "options", "named"),
    [
        (people(0), "Hi", {}, "The audience is empty"),
        (people(1), "Hi", {"send_at": "2027-01-13T11:00:00Z"}, "`send_at` is in the past"),
        ("Email,Name\na@example.com,Ada\n", "Hi {{ name }}", {}, "`user.name`"),
        ("Email,Name\na@example.com,Ada\n", "Hi {{ Email }}", {}, "`user.email`"),
        ("Email,Name\na@example.com,Ada\n", "Hi {{ nick }}", {}, "variables are: user.email, user.name."),
    ],
)
async def test_a_draft_that_would_surprise_its_sender_is_refused(tidings, content, text, options, named):
    await tidings.add_template("offer", email={"subject": "Hi", "text": text})
    request = {"audience": (await upload(tidings, content))["id"], "template": "offer", **options}

    assert named in problem(await tidings.api.post("/v1/campaigns", json=request), 422)


async def test_send_at_may_be_the_present_by_a_slow_clock_and_a_rate_may_be_a_number_in_text(tidings):
    campaign = await started(tidings, people(1), send_at="2027-01-13T11:59:00Z", rate="2")

    assert (await campaign.state(), (await campaign.look())["rate"]) == (("finished", {"sent": 1}), 2)


async def test_a_test_with_an_idempotency_key_is_sent_once(tidings, gateway, world):
    campaign = await draft(tidings, people(1))

    async def test(address):
        body, key = {"to": {"email": address}}, {"Idempotency-Key": "proof"}
        return await tidings.api.post(f"{campaign.path}/test", json=body, headers=key)

    first, again = (await test("me@example.com")).json(), (await test("me@example.com")).json()
    problem(await test("you@example.com"), 409)
    await world.settle()

    assert (again["id"], again["duplicate"], len(gateway.taken)) == (first["id"], True, 1)


async def test_it_waits_for_send_at_and_then_keeps_to_its_rate(tidings, world):
    campaign = await started(tidings, people(50), send_at="2027-01-13T13:00:00Z", rate="10/s")
    await world.advance("59m")
    assert await campaign.state() == ("scheduled", {"pending": 50})
    await world.advance("1m")
    await world.advance("2s", step="250ms")
    assert await campaign.state() == ("running", {"sent": 21, "pending": 29})
    await world.advance("1h")  # Time that was lost is not made up for.
    assert await campaign.state() == ("running", {"sent": 31, "pending": 19})


async def test_only_a_window_is_in_the_lane_so_other_work_gets_its_share(world, gateway):
    node = await world.start(providers=NARROW)
    await node.post("/v1/lanes/email/bulk/pause")
    first, second = await started(node, people(200, "a")), await started(node, people(200, "b"))
    assert await depth(node) == 32
    other = await node.send(to={"email": "x@example.com"}, template="offer", data={"coupon": "other"})
    await world.settle()
    await node.post("/v1/lanes/email/bulk/resume")

    assert await first.state() == await second.state() == ("finished", {"sent": 200})
    assert [data["notification"] for data in gateway.taken].index(other) < 40
    assert min(Counter((data["user"] or "a")[0] for data in gateway.taken[:200]).values()) > 70


async def test_recipients_who_wait_for_a_retry_hold_up_nobody(world, gateway):
    node = await world.start(providers={"main": {"concurrency": 2, "breaker": {"failures": 1000}}})
    gateway.answer = lambda data: 503 if data["user"] < "u0030" else 200
    assert await (await started(node, people(60))).state() == ("running", {"queued": 30, "sent": 30})


async def in_mid_flight(world, gateway):
    node = await world.start(providers=NARROW)
    gateway.answer = HANG
    campaign = await started(node, people(40))
    await until(lambda: gateway.hanging)
    await world.settle()
    return campaign, gateway.hanging


async def test_a_pause_holds_what_is_queued_and_resuming_sends_it(world, gateway):
    campaign, flying = await in_mid_flight(world, gateway)
    await campaign.act("pause")
    gateway.answer = 200
    gateway.release()
    await world.advance("1h")
    assert await campaign.state() == ("paused", {"sent": flying, "scheduled": 16 - flying, "pending": 24})
    assert (await campaign.act("start"))["status"] == "paused"

    await campaign.act("resume")
    assert await campaign.state() == ("finished", {"sent": 40})
    assert len(gateway.calls) == 40


async def test_cancelling_ends_all_but_the_calls_in_flight_for_good(world, gateway):
    campaign, flying = await in_mid_flight(world, gateway)
    await campaign.act("cancel")
    assert await campaign.state() == ("cancelled", {"queued": flying, "cancelled": 40 - flying})
    gateway.release()
    for action in ("start", "resume", "pause", "cancel"):
        await campaign.act(action)

    assert await campaign.state() == ("cancelled", {"sent": flying, "cancelled": 40 - flying})
    assert Counter(row["status"] for row in await campaign.results()) == {"sent": flying, "cancelled": 40 - flying}
    assert (await campaign.look())["ended_at"]


async def test_those_held_by_quiet_hours_come_back_at_the_campaigns_pace(world, gateway):
    node = await world.start(providers=NARROW, defaults={"quiet_hours": {"start": "11:00", "end": "13:00"}})
    campaign, doomed = await started(node, people(100)), await started(node, people(700, "d"))
    assert await campaign.state() == ("running", {"scheduled": 100})
    await doomed.act("cancel")
    assert await doomed.state() == ("cancelled", {"cancelled": 700})
    await node.post("/v1/lanes/email/bulk/pause")
    await world.advance("1h")
    assert await depth(node) == 16

    await node.post("/v1/lanes/email/bulk/resume")
    assert await campaign.state() == ("finished", {"sent": 100})


async def test_someone_who_opts_out_after_the_start_is_not_sent_to(tidings, world):
    campaign = await started(tidings, people(2), rate="1/m")
    await tidings.put("/v1/users/u0001/preferences", preferences=[{"kind": "*", "channel": "*", "enabled": False}])
    await world.advance("1m")
    assert await campaign.state() == ("finished", {"sent": 1, "skipped": 1})


async def test_counts_follow_receipts_replays_and_single_cancels(world, gateway):
    node = await world.start(channels={"email": {"retry": []}})
    await node.post("/v1/lanes/email/bulk/pause")
    campaign = await started(node, people(4))
    await world.settle()
    await node.post(f"/v1/notifications/{(await campaign.results())[3]['notification']}/cancel")
    gateway.answer = lambda data: 503 if data["user"] == "u0002" else 200
    await node.post("/v1/lanes/email/bulk/resume")
    assert await campaign.state() == ("finished", {"sent": 2, "failed": 1, "cancelled": 1})

    first, second = (data["id"] for data in gateway.taken)
    for event, id in [("delivered", first), ("bounced", first), ("bounced", first), ("complained", second)]:
        await report(node, event, id=id)
    gateway.answer = 200
    await node.post("/v1/dead-letters/replay", all=True)

    assert await campaign.state() == ("finished", {"failed": 1, "delivered": 1, "sent": 1, "cancelled": 1})
    view = await campaign.look()
    assert (view["bounced"], view["complained"]) == (1, 1)


async def test_a_recipient_who_is_gathered_into_a_digest_counts_once(world, gateway):
    node = await world.start(kinds={"marketing": {"digest": {"template": "digest", "window": "1h"}}})
    await node.add_template("digest", email={"subject": "News", "text": "{{ count }}"})
    campaign = await started(node, people(3))
    await world.advance("1h")
    assert await campaign.state() == ("finished", {"skipped": 3})
    assert gateway.texts == ["1"] * 3


async def test_it_pauses_itself_and_alerts_when_too_many_bounce_and_can_be_resumed(world, gateway):
    hook = await world.gateway()
    webhooks = {"ops": {"url": hook.url, "secret": SECRET, "events": ["alert.campaign_paused"]}}
    node = await world.start(providers=NARROW, webhooks=webhooks)
    gateway.answer = lambda data: 410 if data["user"] < "u0045" else 200
    campaign = await started(node, people(100))

    status, counts = await campaign.state()
    assert status == "paused"
    assert 25 < counts["failed"] <= 25 + 16
    assert "max_bounce_rate" in (await campaign.look())["paused_because"]
    [alert] = await until(lambda: hook.taken)
    assert campaign.id in alert["detail"]

    await campaign.act("resume")
    assert await campaign.state() == ("finished", {"failed": 45, "sent": 55})


async def test_it_pauses_itself_when_too_many_complain(tidings, world, gateway):
    campaign = await started(tidings, people(9), rate="1/s")
    await world.advance("1s")
    await report(tidings, "complained", id=gateway.taken[0]["id"])
    assert (await campaign.state())[0] == "running"
    await report(tidings, "complained", id=gateway.taken[1]["id"])
    assert await campaign.state() == ("paused", {"delivered": 2, "pending": 7})


async def test_two_feeders_reach_nobody_twice(world, gateway):
    nodes = [await world.start(providers={"main": {"concurrency": 8}}) for _ in range(2)]
    campaign = await draft(nodes[0], people(500))
    await asyncio.gather(*(Campaign(node, campaign.id).act("start") for node in nodes))
    await world.advance("1s")
    assert await campaign.state() == ("finished", {"sent": 500})
    assert len({data["user"] for data in gateway.taken}) == len(gateway.calls) == 500


async def test_results_have_a_row_for_each_recipient_in_which_text_stays_text(tidings):
    content = "id,email,phone,coupon\n=1+1,a@example.com,,A\nzoë,,+12025550199,\n"
    campaign = await started(tidings, content, template=BOTH)
    await campaign.state()
    first, second = await campaign.results()
    assert (first["id"], first["email"], first["status"], first["sms_reason"]) == (
        "'=1+1",
        "a@example.com",
        "sent",
        "no_address",
    )
    assert (second["id"], second["phone"], second["sms_reason"]) == ("zoë", "'+12025550199", "template_error")

    again = await upload(tidings, (await tidings.api.get(f"{campaign.path}/results")).content)
    assert (again["size"], len((await tidings.get("/v1/users"))["items"])) == (2, 3)


async def test_counts_and_results_outlive_erasure(tidings, world, gateway):
    db = tidings.service.runtime.db
    campaign = await started(tidings, people(4), rate="1/m")
    await world.advance("1m")
    for user in ("u0001", "u0003", "u0003"):  # The last that was reached, and one that has not been.
        await db.write(lambda tx, user=user: campaigns.erase_user(tx, user))
    assert await db.read(lambda tx: tx.value("SELECT fed_up_to FROM campaigns")) == "u0000"
    await world.advance("5m", step="1m")

    assert await campaign.state() == ("finished", {"sent": 3, "cancelled": 1})
    assert [data["user"] for data in gateway.taken] == ["u0000", "u0001", "u0002"]
    rows = sorted((row["id"], row["status"]) for row in await campaign.results())
    assert rows == [("", "cancelled"), ("", "sent"), ("u0000", "sent"), ("u0002", "sent")]
    assert (await tidings.get("/v1/audiences"))["items"][0]["size"] == 2


async def test_pruning_takes_what_has_ended_and_leaves_drafts_whole(tidings, world):
    db = tidings.service.runtime.db
    ended, kept = await started(tidings, people(25)), await draft(tidings, people(3))
    await world.settle()
    while await db.write(lambda tx: campaigns.prune(tx, tx.now + DAY, limit=10)):
        pass
    await world.settle()

    problem(await tidings.api.get(ended.path), 404)
    assert len(await kept.results()) == 3
    left = "SELECT (SELECT count(*) FROM members), (SELECT count(*) FROM recipients), (SELECT count(*) FROM audiences)"
    assert await db.read(lambda tx: tx.rows(left)) == [(3, 0, 1)]
