from collections import Counter

from tests.campaigns.support import draft, people
from tests.support.harness import problem

TEMPLATE = {"email": {"subject": "Offer", "text": "Use {{ coupon }}"}, "sms": {"text": "{{ coupon }}" + "!" * 160}}


def mixed(count):
    """Every 3rd has no email, every 2nd no phone, every 7th no coupon, and every 5th is asleep."""
    rows = [
        (
            f"u{n}",
            f"u{n}@example.com" * bool(n % 3),
            f"+1202555{n:04}" * (n % 2),
            "A" * bool(n % 7),
            "UTC" if n % 5 else "Asia/Tokyo",
        )
        for n in range(count)
    ]
    return "id,email,phone,coupon,timezone\n" + "".join(",".join(row) + "\n" for row in rows)


async def test_the_preflights_counts_are_the_final_ones_when_nothing_changes(world, gateway):
    quiet = {"quiet_hours": {"start": "20:00", "end": "22:00"}}
    node = await world.start(defaults=quiet, kinds={"marketing": {"cap": {"limit": 1}}})
    campaign = await draft(node, mixed(450), template=TEMPLATE)
    await node.put("/v1/users/u1/preferences", preferences=[{"kind": "*", "channel": "*", "enabled": False}])
    await node.post("/v1/suppressions", channel="email", address="u2@example.com")
    await node.read(await node.send(user="u4", template="offer", data={"coupon": "earlier"}))

    report = await node.get(f"{campaign.path}/preflight")
    assert (await campaign.state(), len(gateway.calls)) == (("draft", {"pending": 450}), 1)
    await campaign.act("start")
    await world.advance("1h")

    assert (await campaign.state())[0] == "finished"
    assert report["counts"] == (await campaign.look())["counts"]
    rows = await campaign.results()
    for name, channel in report["channels"].items():
        assert Counter(row[f"{name}_reason"] for row in rows) == {"": channel["reached"], **channel["not_reached"]}
    email, sms = report["channels"]["email"], report["channels"]["sms"]
    assert set(email["not_reached"]) == {"no_address", "opted_out", "suppressed", "capped", "template_error"}
    assert set(email["held"]) == {"quiet_hours"}
    assert sms["segments"] == 2 * sms["reached"]
    [lack] = report["problems"]
    assert (lack["variable"], lack["count"]) == ("coupon", report["counts"]["failed"])
    assert lack["lines"] == [int(user[1:]) + 2 for user in lack["users"]]


async def test_it_shows_samples_and_the_time_at_the_slowest_rate(world):
    node = await world.start(providers={"main": {"rate": "10/s"}})
    free, slow = await draft(node, people(90)), await draft(node, people(90), rate="1/s")
    report = await node.get(f"{free.path}/preflight")
    assert [each["content"]["text"] for each in report["samples"]] == [f"Use for-u000{n}" for n in range(3)]
    assert report["seconds"] == 10
    part = await node.get(f"{slow.path}/preflight", limit=9)
    assert (part["size"], part["checked"], part["counts"]["sent"], part["seconds"]) == (90, 9, 9, 90)


async def test_a_test_send_carries_a_recipients_message_and_touches_no_recipient(tidings, gateway):
    campaign = await draft(tidings, "id,email,coupon\na,a@example.com,\nb,b@example.com,B\nc,c@example.com,C\n")
    to = {"email": "me@example.com"}
    for recipient in (None, "c"):
        await tidings.read((await tidings.post(f"{campaign.path}/test", to=to, recipient=recipient))["id"])

    assert [(data["to"], data["user"]) for data in gateway.taken] == [("me@example.com", None)] * 2
    assert gateway.texts == ["Use B", "Use C"]
    assert await campaign.state() == ("draft", {"pending": 3})
    for request, cause in [
        ({"recipient": "a"}, "coupon"),
        ({"recipient": "x"}, "not in"),
        ({"to": {"sms": "+1"}}, "sms"),
    ]:
        assert cause in problem(await tidings.api.post(f"{campaign.path}/test", json={"to": to} | request), 422)
