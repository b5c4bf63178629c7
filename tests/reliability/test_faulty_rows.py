"""A row on which Tidings itself fails ends alone, with a reason, whichever stage meets it."""

import pytest

from tests.campaigns.support import people, started
from tests.reliability.support import cut_off, items, sms, statuses, to_each
from tests.support.clock import until
from tests.support.gateway import HANG
from tidings.features.campaigns import lifecycle
from tidings.pipeline.route.admission import Admission
from tidings.pipeline.send import recovery
from tidings.pipeline.send.claiming import Claiming
from tidings.pipeline.send.settling import Settling
from tidings.rules import decisions
from tidings.service import Duties


class PanicException(BaseException):
    """As a library written in Rust raises it: no Exception."""


@pytest.fixture(params=[KeyError, PanicException])
def spoil(request, monkeypatch):
    """Makes a function raise whenever one of its arguments is, or is about, this user's delivery."""

    def spoil(owner, name, user="u2"):
        original = getattr(owner, name)

        def spoiled(*arguments):
            if any(getattr(getattr(each, "delivery", each), "user_id", None) == user for each in arguments):
                raise request.param("secret words")
            return original(*arguments)

        monkeypatch.setattr(owner, name, spoiled)

    return spoil


async def fates(node, ids):
    return [await node.fate(id) for id in ids]


def all_sent_but(status, count=5):
    return [(status, "internal_error") if number == 2 else ("sent", None) for number in range(count)]


async def assert_well(node):
    assert (await node.api.get("/readyz")).status_code == 200


async def test_in_routing_what_an_earlier_release_had_accepted(world, spoil):
    front = await world.start(Duties(roles=["api"]))
    ids = await to_each(front, range(5))
    for sql in (
        "DELETE FROM queue",
        "DELETE FROM counters",
        "INSERT INTO unrouted SELECT priority, id FROM notifications",
    ):
        await front.service.runtime.db.write(lambda tx, sql=sql: tx.run(sql))
    await front.stop()
    spoil(Admission, "_admit")

    node = await world.start()

    assert await fates(node, ids) == all_sent_but("failed")
    assert "secret words" not in str(await node.read(ids[2]))
    await assert_well(node)


async def test_when_a_hold_runs_out_and_a_replay_sends_it_once_the_fault_is_mended(world, tidings, spoil, monkeypatch):
    ids = await tidings.send_batch(sms("later", user, send_at="2027-01-13T13:00:00Z") for user in range(5))
    await world.settle()
    spoil(Admission, "_admit")

    await world.advance("1h")

    assert await fates(tidings, ids) == all_sent_but("dead")
    await assert_well(tidings)
    monkeypatch.undo()
    await tidings.post("/v1/dead-letters/replay", all=True)
    assert await statuses(tidings, ids) == ["sent"] * 5


async def test_in_the_last_check(tidings, spoil):
    await tidings.post("/v1/lanes/sms/default/pause")
    ids = await to_each(tidings, range(5))
    spoil(decisions, "refusal")

    await tidings.post("/v1/lanes/sms/default/resume")

    assert await fates(tidings, ids) == all_sent_but("dead")
    await assert_well(tidings)


async def test_in_recording_a_result_it_is_uncertain_and_is_not_sent_again(tidings, gateway, spoil):
    spoil(Settling, "_apply")

    ids = await to_each(tidings, range(5))

    assert await fates(tidings, ids) == all_sent_but("uncertain")
    assert len(gateway.calls) == 5


async def test_in_taking_back_lapsed_claims(world, gateway, spoil):
    gateway.answer = HANG
    first = await world.start()
    ids = await to_each(first, range(5))
    gateway.answer = 200
    spoil(recovery, "after_outcome")

    with cut_off(first):
        second = await world.start()
        await world.advance("30s", step="5s")
        assert await fates(second, ids) == all_sent_but("uncertain")


@pytest.mark.store("sqlite")
@pytest.mark.parametrize(("table", "column"), [("queue", "notes"), ("queue", "timeline"), ("notifications", "options")])
async def test_a_row_that_cannot_be_read(world, table, column):
    node = await world.start(Duties(paused=True))
    ids = await to_each(node, range(5))
    await node.service.runtime.db.write(lambda tx: tx.run(f"UPDATE {table} SET {column} = '7' WHERE user_id = 'u2'"))
    await node.stop()

    node = await world.start()
    await node.post("/v1/lanes/sms/default/resume")

    assert await fates(node, ids) == all_sent_but("dead")


async def test_one_recipient_of_a_campaign(tidings, gateway, spoil):
    spoil(Admission, "_admit", "u0002")

    campaign = await started(tidings, people(5))

    assert await campaign.state() == ("finished", {"sent": 4, "failed": 1})
    assert len(gateway.calls) == 4


async def test_a_campaign_that_cannot_be_fed_at_all_pauses_and_the_others_go_on(world, tidings, monkeypatch):
    run = lifecycle.run

    def spoiled(campaign, now):
        if campaign.name == "bad":
            raise KeyError
        run(campaign, now)

    bad, good = [await started(tidings, people(2), name=name, send_at="2027-01-13T13:00:00Z") for name in ("bad", "ok")]
    monkeypatch.setattr(lifecycle, "run", spoiled)
    await world.advance("1h")

    assert await good.state() == ("finished", {"sent": 2})
    assert await bad.state() == ("paused", {"pending": 2})
    assert "KeyError" in (await bad.look())["paused_because"]
    assert [alert["type"] for alert in await items(tidings, "/v1/alerts")] == ["alert.campaign_paused"]


async def test_a_fault_that_is_no_rows_ends_nothing(world, monkeypatch):
    ids = await to_each(await world.start(Duties(roles=["api"])), range(3))
    with monkeypatch.context() as patch:
        patch.setattr(Claiming, "save", lambda *_: 1 / 0)
        node = await world.start()
        await until(lambda: any(loop.failure for loop in node.service.loops))

    await world.advance("2s")

    assert await statuses(node, ids) == ["sent"] * 3
