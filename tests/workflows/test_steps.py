"""What runs do, through the API and with a controlled clock."""

import pytest

from tests.support.gateway import HANG
from tests.support.harness import ok, problem
from tests.workflows.support import BELL, MAIL, by_channel, comment, read_bell, run_of, standing, start
from tidings.features.workflows import runner
from tidings.service import Duties

DIGEST = {"email": {"subject": "News", "text": "{{ items | map(attribute='data.text') | join(' ') }}"}}
TRIAL = [
    {"name": "welcome", "template": "comment", "channels": ["email"]},
    {"name": "tips", "template": "comment", "channels": ["sms"], "after": "3d"},
    {"name": "ending", "template": "comment", "channels": ["email"], "after": "9d"},
]


async def test_the_mail_goes_only_if_the_bell_was_not_read(tidings, world, gateway):
    seen, unseen = await comment(tidings, "seen"), await comment(tidings, "unseen")
    await read_bell(tidings, seen)
    await world.advance("14m")
    assert await standing(tidings, unseen) == ["running", "taken", "waiting"]
    assert (await run_of(tidings, unseen))["steps"][1]["due_at"] == "2027-01-13T12:15:00Z"
    assert gateway.taken == []

    await world.advance("1m")

    assert by_channel(gateway) == [("email", "unseen")]
    assert await standing(tidings, seen) == ["finished", "taken", "skipped condition"]
    assert await standing(tidings, unseen) == ["finished", "taken", "taken"]
    assert (await tidings.read((await run_of(tidings, unseen))["steps"][1]["notification"]))["run"] == unseen
    counts = (await tidings.get("/v1/workflows/comment"))["counts"]
    assert {name: count for name, count in counts["bell"].items() if count} == {
        "taken": 2,
        "sent": 2,
        "delivered": 2,
        "read": 1,
    }
    assert {name: count for name, count in counts["mail"].items() if count} == {"taken": 1, "sent": 1, "skipped": 1}


async def test_reading_during_quiet_hours_stops_the_mail_that_they_hold(tidings, world, gateway):
    await tidings.put("/v1/users/ada", quiet_hours={"start": "12:10", "end": "18:00"})
    seen, unseen = await comment(tidings, "seen"), await comment(tidings, "unseen")
    await world.advance("1h")
    mail = (await run_of(tidings, seen))["steps"][1]["notification"]
    assert await tidings.fate(mail) == ("scheduled", "quiet_hours")

    await read_bell(tidings, seen)
    await world.advance("6h")

    assert gateway.texts == ["unseen"]
    assert await tidings.fate(mail) == ("skipped", "condition")
    assert await standing(tidings, seen) == ["finished", "taken", "taken condition"]
    assert await standing(tidings, unseen) == ["finished", "taken", "taken"]


async def test_reading_stops_a_mail_that_is_waiting_in_its_lane(tidings, world, gateway):
    await tidings.post("/v1/lanes/email/default/pause")
    run = await comment(tidings)
    await world.advance("15m")
    await read_bell(tidings, run)
    await tidings.post("/v1/lanes/email/default/resume")

    assert await standing(tidings, run) == ["finished", "taken", "taken condition"]
    assert gateway.calls == []


@pytest.mark.parametrize(("read", "texts"), [("", ["a b c"]), ("b", ["a c"]), ("abc", [])])
async def test_reading_takes_an_item_out_of_its_digest(world, gateway, read, texts):
    tidings = await start(world, kinds={"orders": {"digest": {"template": "digest", "at": "18:00"}}})
    await tidings.add_template("digest", **DIGEST)
    runs = {text: await comment(tidings, text) for text in "abc"}
    await world.advance("1h")
    assert await standing(tidings, runs["a"]) == ["running", "taken", "taken"]

    for text in read:
        await read_bell(tidings, runs[text])
    await world.advance("5h")

    assert gateway.texts == texts
    for text, id in runs.items():
        run = await run_of(tidings, id)
        assert (run["status"], run["steps"][1]["sent"]) == ("finished", text not in read)


async def send_code(tidings, **request):
    return await tidings.send(user="ada", workflow="login", data={"code": "481516"}, **request)


async def test_a_code_that_is_mailed_is_not_texted_and_its_data_is_erased(tidings, world, gateway):
    run = await send_code(tidings)
    await world.advance("20s")

    assert by_channel(gateway) == [("email", "481516")]
    assert await standing(tidings, run) == ["finished", "taken", "skipped condition"]
    sql = "SELECT data FROM runs UNION ALL SELECT data FROM notifications"
    assert await tidings.service.runtime.db.read(lambda tx: tx.rows(sql)) == [(None,), (None,)]


async def test_a_code_falls_back_at_once_when_its_mail_fails(tidings, gateway):
    gateway.answer = lambda data: 410 if data["channel"] == "email" else 200

    assert await standing(tidings, await send_code(tidings)) == ["finished", "taken recipient_gone", "taken"]
    assert by_channel(gateway) == [("sms", "481516")]


async def test_a_code_falls_back_at_once_for_a_user_without_an_address(tidings, gateway):
    await tidings.put("/v1/users/ada", email=None)

    assert await standing(tidings, await send_code(tidings)) == ["finished", "taken no_address", "taken"]
    assert by_channel(gateway) == [("sms", "481516")]


async def test_a_code_falls_back_after_20_seconds_when_its_mail_hangs(world, gateway):
    tidings = await start(world, providers={"main": {"timeout": "5m"}})
    gateway.answer = lambda data: HANG if data["channel"] == "email" else 200
    await send_code(tidings)
    await world.advance("19s", step="1s")
    assert gateway.taken == []

    await world.advance("1s")

    assert by_channel(gateway) == [("sms", "481516")]


async def test_a_code_never_falls_back_after_it_has_expired(world, gateway):
    tidings = await start(world)
    await tidings.post("/v1/lanes/email/transactional/pause")
    run = await send_code(tidings)
    await world.settle()
    await tidings.stop()
    world.clock.advance("5m")
    tidings = await start(world)

    assert await standing(tidings, run) == ["finished", "taken expired", "skipped expired"]
    assert gateway.calls == []


async def test_a_lifetime_counts_from_the_steps_turn_unless_it_is_transactional(tidings, world, gateway):
    await comment(tidings, expires_in="1m")
    await world.advance("15m")

    assert gateway.texts == ["hi"]


async def test_a_step_of_a_sensitive_run_keeps_no_data_whatever_its_own_kind(tidings, world, gateway):
    await tidings.put("/v1/workflows/mixed", steps=[{"name": "code", "template": "code"}, MAIL | {"unless": None}])
    await tidings.send(user="ada", workflow="mixed", data={"code": "481516", "text": "Was it you?"})
    assert "481516" not in (await tidings.api.get("/v1/users/ada/export")).text
    await world.advance("15m")

    assert gateway.texts[-1] == "Was it you?"
    assert await tidings.service.runtime.db.read(lambda tx: tx.value("SELECT count(data) FROM notifications")) == 0


async def test_a_trial_sequence_is_stopped_by_its_key(tidings, world, gateway):
    await tidings.add_user("bo", email="bo@example.com", phone="+12025550143")
    await tidings.put("/v1/workflows/trial", steps=TRIAL)
    runs = {user: await comment(tidings, user, user, workflow="trial", cancel_key="trial") for user in ("ada", "bo")}
    await world.advance("4d", step="1d")

    assert await tidings.post("/v1/notifications/cancel", cancel_key="trial", user="ada") == {"cancelled": 1}
    assert await tidings.post("/v1/notifications/cancel", cancel_key="trial", user="ada") == {"cancelled": 0}
    await world.advance("9d", step="1d")

    assert sorted(gateway.texts) == ["ada", "ada", "bo", "bo", "bo"]
    assert await standing(tidings, runs["ada"]) == ["cancelled", "taken", "taken", "cancelled"]
    assert [each["id"] for each in (await tidings.get("/v1/runs", status="finished"))["items"]] == [runs["bo"]]
    assert [each["id"] for each in (await tidings.get("/v1/runs", user="ada", workflow="trial"))["items"]] == [
        runs["ada"]
    ]


async def test_cancelling_a_run_reaches_what_its_steps_have_left_waiting(tidings, world, gateway):
    await tidings.post("/v1/lanes/email/default/pause")
    run = await comment(tidings)
    await world.advance("15m")

    assert (await tidings.post(f"/v1/runs/{run}/cancel"))["status"] == "cancelled"
    await tidings.post("/v1/lanes/email/default/resume")

    assert await standing(tidings, run) == ["cancelled", "taken", "taken cancelled"]
    assert gateway.calls == []


async def test_steps_keep_to_the_users_mornings_across_a_change_of_the_clocks(tidings, world, gateway):
    await world.go_to("2027-03-26T12:00:00Z")
    await tidings.put("/v1/users/ada", timezone="Europe/Paris")
    day = {"template": "comment", "channels": ["sms"], "at": "09:00"}
    steps = [day | {"name": "a"}, day | {"name": "b", "after": "1d"}, day | {"name": "c", "at": "Wed 09:00"}]
    await tidings.put("/v1/workflows/days", steps=steps)
    run = await comment(tidings, workflow="days")
    await world.advance("6d", step="4h")

    assert len(gateway.taken) == 3
    # A step that is late says when it had its turn, and the clock moves four hours at a time.
    turns = [step["due_at"] for step in (await run_of(tidings, run))["steps"]]
    assert turns == ["2027-03-27T08:00:00Z", "2027-03-28T08:00:00Z", "2027-03-31T08:00:00Z"]


async def test_conditions_read_the_data_and_the_user_as_they_are_now(tidings, world, gateway):
    steps = [MAIL | {"if": "data.total > 100 and user.attributes.plan != 'pro'", "unless": None}]
    await tidings.put("/v1/workflows/large", steps=steps)
    request = {"user": "ada", "workflow": "large", "data": {"text": "hi"}}
    assert "`data.total`" in problem(await tidings.api.post("/v1/notifications", json=request), 422)
    small, large = [await comment(tidings, workflow="large", data={"text": "hi", "total": n}) for n in (5, 500)]
    await world.advance("15m")
    upgraded = await comment(tidings, workflow="large", data={"text": "hi", "total": 500})
    await tidings.put("/v1/users/ada", attributes={"plan": "pro"})
    await world.advance("15m")

    assert [(await standing(tidings, each))[1] for each in (small, large, upgraded)] == [
        "skipped condition",
        "taken",
        "skipped condition",
    ]
    assert len(gateway.taken) == 1


async def test_a_step_that_cannot_be_rendered_ends_with_a_reason_and_the_run_goes_on(tidings, world, gateway):
    await tidings.add_template("named", sms={"text": "Hi {{ user.name }}"})
    steps = [{"name": "a", "template": "named", "after": "1m"}, MAIL | {"if": "a.failed", "unless": None}]
    await tidings.put("/v1/workflows/w", steps=steps)
    run = await comment(tidings, workflow="w")
    await tidings.put("/v1/users/ada", name=None)
    await world.advance("16m", step="1m")

    assert await standing(tidings, run) == ["finished", "taken template_error", "taken"]
    assert gateway.texts == ["hi"]


async def test_a_step_on_which_tidings_fails_ends_alone(tidings, world, gateway, monkeypatch):
    advance = runner.advance

    def failing(settings, workflow, run, *rest):
        assert not (run.data["text"] == "poison" and run.next_step == 1)
        return advance(settings, workflow, run, *rest)

    bad, good = await comment(tidings, "poison"), await comment(tidings, "fine")
    monkeypatch.setattr(runner, "advance", failing)
    await world.advance("15m")

    assert await standing(tidings, bad) == ["finished", "taken", "skipped internal_error"]
    assert await standing(tidings, good) == ["finished", "taken", "taken"]


async def test_a_run_keeps_its_versions_and_any_node_may_advance_it(world, gateway):
    tidings = await start(world)
    run = await comment(tidings)
    await tidings.put("/v1/workflows/comment", steps=[BELL])
    await tidings.add_template("comment", "orders", inbox={"title": "Other"}, email={"subject": "x", "text": "changed"})
    ok(await tidings.api.delete("/v1/workflows/comment"))
    await world.settle()
    await tidings.stop()
    await world.start(Duties(roles=["scheduler", "worker"]), channels={"inbox": {}})
    await world.advance("15m")

    assert gateway.texts == ["hi"]
    assert (await run_of(await world.start(), run))["workflow_version"] == 1


async def test_a_run_starts_at_send_at_goes_to_a_guest_and_is_narrowed_by_channels(tidings, world, gateway):
    request = {"to": {"sms": "+12025550199"}, "send_at": "2027-01-13T13:00:00Z", "data": {"code": "1"}}
    guest = await tidings.send(workflow="login", **request)
    narrowed = await comment(tidings, channels=["inbox"])
    await world.advance("59m")
    assert await standing(tidings, guest) == ["running", "waiting", "waiting"]
    await world.advance("1m")

    assert await standing(tidings, guest) == ["finished", "skipped no_channels", "taken"]
    assert await standing(tidings, narrowed) == ["finished", "taken", "skipped no_channels"]
    assert [data["to"] for data in gateway.taken] == ["+12025550199"]


async def test_a_first_step_keeps_its_place_in_a_batch(tidings, world, gateway):
    await tidings.put("/v1/workflows/now", steps=[{"name": "a", "template": "comment"}])
    ways = [{"workflow": "now"}, {"template": "comment"}]
    await tidings.send_batch(
        {"user": "ada", "channels": ["sms"], "data": {"text": str(n)}} | ways[n % 2] for n in range(8)
    )
    await world.settle()

    assert gateway.texts == list("01234567")


async def test_a_repeat_gets_the_same_run_for_as_long_as_it_runs(tidings, world):
    await tidings.put("/v1/workflows/trial", steps=TRIAL)
    request = {"user": "ada", "workflow": "trial", "data": {"text": "hi"}, "idempotency_key": "k"}
    first = await tidings.post("/v1/notifications", **request)
    await world.advance("5d", step="1d")

    assert first == {"id": first["id"], "status": "running", "duplicate": False}
    assert first["id"].startswith("run_")
    assert await tidings.post("/v1/notifications", **request) == first | {"duplicate": True}


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"workflow": "coment"}, "Did you mean `comment`?"),
        ({"data": {}}, "Step `bell`: "),
        ({"template": "comment"}, "`template` cannot go with a `workflow`"),
        ({"collapse_key": "k"}, "`cancel_key` and `replace`"),
        ({"replace": True}, "needs a `cancel_key`"),
        ({"channels": ["sms"]}, "No channel is left"),
    ],
)
@pytest.mark.store("sqlite")
async def test_a_faulty_send_is_refused_and_leaves_nothing(tidings, fields, words):
    request = {"user": {"id": "new"}, "workflow": "comment", "data": {"text": "hi"}} | fields

    assert words in problem(await tidings.api.post("/v1/notifications", json=request), 422)
    assert (await tidings.get("/v1/runs"))["items"] == []
    problem(await tidings.api.get("/v1/users/new"), 404)


async def test_explain_shows_each_step_and_writes_nothing(tidings):
    await tidings.put("/v1/users/ada", quiet_hours={"start": "12:10", "end": "18:00"})
    body = {"user": "ada", "workflow": "comment", "data": {"text": "hi"}}
    bell, mail = (await tidings.post("/v1/notifications/explain", **body))["steps"]
    _, text = (await tidings.post("/v1/notifications/explain", user="ada", workflow="login", data={"code": "1"}))[
        "steps"
    ]

    assert (bell["due_at"], bell["deliveries"][0]["status"]) == ("2027-01-13T12:00:00Z", "queued")
    assert (mail["due_at"], mail["detail"]) == ("2027-01-13T12:15:00Z", "It is stopped if `bell.read`.")
    assert [(each["reason"], each["due_at"]) for each in mail["deliveries"]] == [
        ("quiet_hours", "2027-01-13T18:00:00Z")
    ]
    assert (text["status"], text["reason"], text["deliveries"]) == ("skipped", "condition", [])
    assert "sooner if `mail.failed`" in text["detail"]
    assert (await tidings.get("/v1/runs"))["items"] == (await tidings.get("/v1/notifications"))["items"] == []


async def test_runs_and_schedules_are_exported_and_erased_with_their_user(tidings, world, gateway):
    await comment(tidings, "private")
    await tidings.send(workflow="comment", to={"email": "Ada@example.com"}, data={"text": "as a guest"})
    send = {"template": "comment", "data": {"text": "daily"}}
    await tidings.put("/v1/schedules/own", cron="0 * * * *", send=send | {"user": "ada"})
    await tidings.put("/v1/schedules/guest", cron="0 * * * *", send=send | {"to": {"email": "Ada <ada@example.com>"}})
    export = await tidings.get("/v1/users/ada/export")
    assert ([each["data"] for each in export["runs"]], [each["name"] for each in export["schedules"]]) == (
        [{"text": "private"}],
        ["own"],
    )

    ok(await tidings.api.delete("/v1/users/ada"))
    await world.advance("2h")

    assert gateway.calls == []
    assert (await tidings.get("/v1/runs"))["items"] == (await tidings.get("/v1/schedules"))["items"] == []
    assert "tidings_runs_waiting 0" in (await tidings.api.get("/metrics")).text


async def test_a_run_outlasts_its_first_steps_history_and_is_pruned_after_it_ends(world, gateway):
    tidings = await start(world, store={"retention": "1d"})
    await tidings.put("/v1/workflows/comment", steps=[BELL, MAIL | {"after": "5d"}])
    run = await comment(tidings, cancel_key="k")
    await world.advance("3d", step="1d")
    assert (await tidings.get("/v1/notifications"))["items"] == []

    await read_bell(tidings, run)
    await world.advance("2d", step="1d")
    assert await standing(tidings, run) == ["finished", "taken", "skipped condition"]
    await world.advance("3d", step="1d")

    problem(await tidings.api.get(f"/v1/runs/{run}"), 404)
    assert await tidings.service.runtime.db.read(lambda tx: tx.value("SELECT count(*) FROM cancel_keys")) == 0
