import random

import pytest

from tidings.model.time import HOUR, MINUTE, to_text

CHANNELS = ("email", "sms", "push")
ZONES = ("UTC", "Asia/Tokyo", "Europe/Paris", "America/Denver", "Australia/Lord_Howe")
TEXT = {"text": "{{ n }} for {{ user.id }}"}


async def test_explain_shows_the_decision_and_the_text_and_writes_nothing(tidings):
    await tidings.add_template("t", locales={"pt": {"sms": {"text": "Olá {{ user.name }} ✓"}}}, sms={"text": "Hi"})
    user = {"id": "bo", "name": "Bo", "phone": "+12025550143", "locale": "pt-BR"}

    [sms] = (await tidings.post("/v1/notifications/explain", user=user, template="t", idempotency_key="k"))[
        "deliveries"
    ]

    assert (sms["status"], sms["to"], sms["due_at"]) == ("queued", "+12025550143", "2027-01-13T12:00:00Z")
    assert (sms["locale"], sms["content"], sms["segments"]) == ("pt", {"text": "Olá Bo ✓"}, 1)
    assert (await tidings.api.get("/v1/users/bo")).status_code == 404
    assert (await tidings.get("/v1/notifications"))["items"] == []


async def test_explain_hands_out_no_working_unsubscribe_link(tidings):
    await tidings.add_template("t", sms={"text": "{{ unsubscribe_url }}"})

    [sms] = (await tidings.post("/v1/notifications/explain", user="ada", template="t"))["deliveries"]

    assert set(sms["content"]["text"].removeprefix(f"{tidings.url}/u/")) == {"x"}


def random_kind(rng):
    kind = {
        "priority": rng.choice(["transactional", "default", "default", "bulk"]),
        "consent": rng.choice(["opt_out"] * 3 + ["opt_in", "none"]),
    }
    if rng.random() < 0.35:
        kind["digest"] = {"template": "digest", **rng.choice([{"window": "2h"}, {"at": "02:30"}])}
    if rng.random() < 0.6:
        overflow = ["drop", "defer"] + ["digest"] * ("digest" in kind)
        kind["cap"] = {"limit": rng.randint(1, 2), "per": rng.choice(["day", "week"]), "over": rng.choice(overflow)}
    return kind


def random_user(rng, id, kinds):
    optional = ["*", *(name for name, kind in kinds.items() if kind["consent"] != "none")]
    choices = [
        {"kind": rng.choice(optional), "channel": rng.choice(["*", *CHANNELS]), "enabled": rng.random() < 0.7}
        for _ in range(3)
    ]
    return {
        "id": id,
        "email": f"{id}@example.com",
        "phone": rng.choice(["+12025550142", "+12025550143", None]),
        "timezone": rng.choice(ZONES),
        "quiet_hours": rng.choice([None, {"start": f"{rng.randrange(24)}:00", "end": f"{rng.randrange(24)}:30"}]),
        "preferences": choices,
        "devices": [{"token": f"{id}-{n}", "platform": "fcm"} for n in range(rng.randrange(3))],
    }


def random_request(rng, kinds, now):
    extras = {"send_at": to_text(now + rng.randint(-2, 5) * HOUR), "expires_in": "1h", "collapse_key": "k"}
    request = {
        "user": rng.choice("abc"),
        "template": "t",
        "kind": rng.choice(list(kinds)),
        "data": {"n": rng.randrange(99)},
    }
    return request | {name: value for name, value in extras.items() if rng.random() < 0.2}


@pytest.mark.parametrize("seed", range(6))
async def test_explain_predicts_exactly_what_routing_then_does(world, gateway, seed):
    rng = random.Random(seed)
    kinds = {f"kind{n}": random_kind(rng) for n in range(4)}
    world.clock.set(rng.choice(["2027-03-26T12:00:00Z", "2027-10-29T12:00:00Z"]))
    tidings = await world.start(kinds=kinds)
    await tidings.add_template("t", email={"subject": "s", **TEXT}, sms=TEXT, push={"title": "t", **TEXT})
    await tidings.add_template("digest", sms={"text": "{{ count }}"}, push={"title": "t", "text": "{{ count }}"})
    await tidings.post("/v1/users/batch", users=[random_user(rng, id, kinds) for id in "abc"])
    await tidings.post("/v1/suppressions", channel="sms", address="+12025550143", scope=rng.choice(["all", "optional"]))
    reasons = set()

    for _ in range(40):
        await world.go_to(world.clock.now() + rng.choice([0, MINUTE // 2, 50 * MINUTE, 7 * HOUR]))
        request = random_request(rng, kinds, world.clock.now())
        predictions = (await tidings.post("/v1/notifications/explain", **request))["deliveries"]
        notification = await tidings.read(await tidings.send(**request))

        for predicted, real in zip(predictions, notification["deliveries"], strict=True):
            decision = next(entry for entry in notification["timeline"] if entry["delivery"] == real["id"])
            assert (decision["event"], decision["detail"]) == (predicted["status"], predicted["detail"])
            assert all(real[field] == predicted[field] for field in ("channel", "to", "reason"))
            assert predicted["due_at"] in (real["due_at"], None)
            left = [data["content"] for data in gateway.taken if data["id"] == real["id"]]
            assert left == [predicted["content"]] * (predicted["status"] == "queued")
            reasons.add(predicted["reason"])

    assert len(reasons) >= 4, "the generator should reach many of the rules"
