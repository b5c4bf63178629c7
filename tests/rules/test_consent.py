import pytest

from tests.support.harness import problem

OUT, SENT = ("skipped", "opted_out"), ("sent", None)


async def choose(tidings, kind, channel, enabled, **more):
    return await tidings.put(
        "/v1/users/ada/preferences", preferences=[{"kind": kind, "channel": channel, "enabled": enabled, **more}]
    )


async def fate_of(tidings, kind):
    return await tidings.fate(await tidings.text("hi", kind=kind))


async def test_the_latest_choice_wins_so_everything_off_always_works(tidings):
    await choose(tidings, "orders", "sms", True)
    await choose(tidings, "*", "*", False)
    assert [await fate_of(tidings, kind) for kind in ("orders", "marketing", "login")] == [OUT, OUT, SENT]

    await choose(tidings, "orders", "*", True)

    assert [await fate_of(tidings, kind) for kind in ("orders", "marketing")] == [SENT, OUT]


async def test_in_a_tie_the_more_specific_wins_and_then_off(tidings):
    choices = [("*", "*", False), ("orders", "sms", True), ("marketing", "*", True), ("*", "sms", False)]
    preferences = [dict(zip(("kind", "channel", "enabled"), each, strict=True)) for each in choices]

    await tidings.put("/v1/users/ada/preferences", preferences=preferences)

    assert [await fate_of(tidings, kind) for kind in ("orders", "marketing")] == [SENT, OUT]


async def test_an_opt_in_kind_needs_a_yes_that_names_it(world):
    tidings = await world.start(kinds={"news": {"consent": "opt_in"}})
    await tidings.add_user()
    fates = []

    for kind, enabled in [("*", True), ("news", True), ("*", False), ("*", True), ("news", True)]:
        await choose(tidings, kind, "*", enabled)
        fates.append((await fate_of(tidings, "news"))[1])

    assert fates == ["no_consent", None, "opted_out", "opted_out", None]


async def test_an_import_keeps_its_own_date_and_cannot_undo_a_later_choice(tidings):
    await choose(tidings, "orders", "sms", False, source="settings page")

    shown = await choose(tidings, "orders", "sms", True, source="old system", set_at="2020-05-01T10:00:00+02:00")

    assert await fate_of(tidings, "orders") == OUT
    assert [each["source"] for each in shown["preferences"]] == ["settings page"]
    assert [(each["source"], each["set_at"]) for each in shown["history"]] == [
        ("settings page", "2027-01-13T12:00:00Z"),
        ("old system", "2020-05-01T08:00:00Z"),
    ]


@pytest.mark.parametrize(
    ("choice", "words"),
    [
        ({"kind": "order"}, "no kind 'order'"),
        ({"channel": "mail"}, "Did you mean `email`?"),
        ({"kind": "login"}, 'login cannot be turned off, because its consent is "none"'),
        ({"set_at": "2020-05-01T10:00:00"}, "`preferences[1].set_at` has no offset"),
        ({"set_at": "2030-05-01T10:00:00Z"}, "`preferences[1].set_at`"),
    ],
)
async def test_a_bad_choice_is_refused_by_name_and_none_beside_it_is_kept(tidings, choice, words):
    good = {"kind": "orders", "channel": "sms", "enabled": False}

    reply = await tidings.api.put("/v1/users/ada/preferences", json={"preferences": [good, good | choice]})

    assert words in problem(reply, 422)
    assert await tidings.get("/v1/users/ada/preferences") == {"preferences": [], "history": []}


async def test_a_suppression_stops_all_or_only_what_is_optional_until_it_is_lifted(tidings):
    suppressed, address = ("skipped", "suppressed"), {"channel": "sms", "address": "+1 202 555 0142"}
    await tidings.post("/v1/suppressions", **address, reason="complained", scope="optional")
    assert [await fate_of(tidings, kind) for kind in ("orders", "login")] == [suppressed, SENT]
    await tidings.post("/v1/suppressions", **address, reason="bounced")
    kept = await tidings.post("/v1/suppressions", **address, reason="manual", scope="optional")
    assert (kept["reason"], await fate_of(tidings, "login")) == ("bounced", suppressed)
    assert (await tidings.get("/v1/users/ada"))["suppressions"] == [kept]
    assert (await tidings.get("/v1/suppressions?address=+12025550142"))["items"] == [kept]

    await tidings.api.delete(f"/v1/suppressions/{kept['id']}")

    assert await fate_of(tidings, "orders") == SENT


async def test_importing_users_again_changes_their_names_and_unblocks_neither(tidings):
    await choose(tidings, "*", "*", False)
    await tidings.add_user("bo", email="bo@example.com")
    await tidings.post("/v1/suppressions", channel="email", address="BO@example.com", reason="bounced")

    await tidings.post(
        "/v1/users/batch", users=[{"id": "ada", "name": "A"}, {"id": "bo", "name": "B", "email": "Bo@example.com"}]
    )

    mail = {"email": {"subject": "s", "text": "t"}}
    fates = [await tidings.fate(await tidings.send(user=user, content=mail)) for user in ("ada", "bo")]
    assert fates == [OUT, ("skipped", "suppressed")]
    assert [user["name"] for user in (await tidings.get("/v1/users"))["items"]] == ["A", "B"]


async def test_the_staging_guard_lets_only_listed_addresses_through(world):
    tidings = await world.start(recipients={"allow": ["*@Example.com", "+1 202 555 0142"]})
    content = {"email": {"subject": "s", "text": "t"}, "sms": {"text": "t"}}
    addresses = [
        ("email", "A@example.com"),
        ("email", "a@example.com.au"),
        ("sms", "+12025550142"),
        ("sms", "+12025550143"),
    ]

    reasons = [(await tidings.fate(await tidings.send(to=dict([each]), content=content)))[1] for each in addresses]

    assert reasons == [None, "not_allowed", None, "not_allowed"]


async def test_an_offer_held_by_a_schedule_a_retry_or_a_digest_is_not_sent_after_an_opt_out(world, gateway):
    tidings = await world.start(kinds={"weekly": {"digest": {"template": "digest", "window": "1h"}}})
    await tidings.add_user()
    await tidings.add_template("digest", sms={"text": "{{ count }} offers"})
    gateway.answer = 503
    held = [
        await tidings.text("later", kind="marketing", send_at="2027-01-13T13:00:00Z"),
        await tidings.text("again", kind="marketing"),
    ]
    await tidings.read(await tidings.text("gathered", kind="weekly"))
    held.append((await tidings.get("/v1/notifications", status="scheduled", kind="weekly"))["items"][0]["id"])
    gateway.answer = 200

    await choose(tidings, "*", "*", False)
    await tidings.text("code", kind="login")
    await world.advance("2h")

    assert [await tidings.fate(id) for id in held] == [OUT] * 3
    assert gateway.texts == ["code"]
