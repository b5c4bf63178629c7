import pytest

from tidings.cli.arguments import channel_and_address, variables
from tidings.model.problems import Invalid

HOSTILE = "[red]Eve[/red] \x1b]0;owned\x07 \x9b2J \u202e\nnext"


async def test_send_then_status_tells_the_story(cli, tidings, gateway):
    await tidings.add_template("shipped", sms={"text": "{{ order }}: {{ count_of + 1 }}"})
    line = "send shipped --user ada -d order=007 -d count_of:=2 --idempotency-key k"

    [id] = (await cli(line)).ok.split()
    await tidings.read(id)

    assert gateway.texts == ["007: 3"]
    assert (await cli(f"{line} --json")).json == {"id": id, "status": "sent", "duplicate": True}
    assert ["sms", "+12025550142", "sent"] in [row.split()[1:4] for row in (await cli(f"status {id}")).ok.splitlines()]
    assert [each["id"] for each in (await cli("status --to +12025550142 --json")).json] == [id]
    assert "`order`" in (await cli("send shipped --user ada")).error


async def test_explain_and_wait_say_why_a_message_does_not_go(cli, gateway):
    message = "--user ada --channel sms --text Hello --kind orders"
    assert "  | Hello" in (await cli(f"explain {message}")).ok
    assert (await cli("users prefer ada off --kind orders --json")).json[0]["enabled"] is False

    assert "sms to +12025550142: skipped (opted_out)" in (await cli(f"explain {message}")).ok
    waited = await cli(f"send {message} --wait")
    assert (waited.code, "opted_out" in waited.out, gateway.calls) == (1, True, [])


async def test_a_run_is_explained_started_shown_and_cancelled(cli, tidings):
    await tidings.add_template("tip", sms={"text": "A tip"})
    later = {"name": "later", "template": "tip", "after": "1d", "unless": "now.read"}
    await tidings.put("/v1/workflows/tips", steps=[{"name": "now", "template": "tip"}, later])
    await tidings.put("/v1/schedules/weekly", cron="@weekly", send={"user": "ada", "workflow": "tips"})

    assert "It is stopped if `now.read`." in (await cli("explain --workflow tips --user ada")).ok
    [id] = (await cli("send --workflow tips --user ada --cancel-key trial")).ok.split()
    assert ["later", "waiting"] in [row.split()[:2] for row in (await cli(f"status {id}")).ok.splitlines()]
    assert "tips" in (await cli("workflows")).ok
    assert (await cli("cancel --key trial")).ok == "Cancelled 1.\n"
    assert "cancelled" in (await cli("runs --user ada")).ok
    assert (await cli("schedules pause weekly --json")).json["paused"] is True
    assert "0 0 * * sun" in (await cli("schedules list")).ok


async def test_users_text_stays_text(cli, tidings):
    await tidings.add_user("eve", name="[red]Eve[/red]", attributes={"note": HOSTILE})

    shown, as_json = await cli("users show eve"), await cli("users show eve --json")

    assert r"[red]Eve[/red] \x1b]0;owned\x07 \x9b2J \u202e\nnext" in shown.ok
    assert as_json.out.isascii()
    assert as_json.json["attributes"]["note"] == HOSTILE
    assert "[red]Eve[/red]" in (await cli("users list")).ok


async def test_users_are_set_and_cleared(cli):
    user = (await cli("users set ada --phone '' --quiet-hours 22:00-07:00 --attribute seats:=3 --json")).json

    assert (user["name"], user["phone"], user["attributes"]) == ("Ada", None, {"seats": 3})
    assert user["quiet_hours"] == {"start": "22:00", "end": "07:00"}
    assert "Aborted" in (await cli("users delete ada")).error


async def test_suppressions_are_added_listed_and_lifted(cli):
    assert "Suppressed" in (await cli("suppressions add ada@example.com --reason bounced")).ok
    assert "bounced" in (await cli("suppressions list")).ok
    assert "Lifted" in (await cli("suppressions remove ADA@example.com")).ok
    assert "is not suppressed" in (await cli("suppressions remove ada@example.com")).error


async def test_lanes_and_providers_pause_and_resume(cli, tidings, gateway):
    assert [each["paused"] for each in (await cli("lanes pause sms --json")).json] == [True] * 3
    id = await tidings.text("Hello")
    await tidings.read(id)
    assert ["sms", "default", "1"] in [line.split()[:3] for line in (await cli("lanes list")).ok.splitlines()]

    assert (await cli("lanes pause --provider main --json")).json[0]["paused"]
    assert (await cli("lanes resume sms default")).ok
    assert await tidings.fate(id) == ("queued", None)
    assert (await cli("lanes resume --provider main")).ok
    await tidings.world.advance("1s")
    assert gateway.texts == ["Hello"]


async def test_dead_letters_are_listed_shown_and_replayed(local, world, gateway):
    tidings = await world.start(channels={"sms": {"retry": []}})
    service = {"TIDINGS_URL": tidings.url, "TIDINGS_API_KEY": tidings.key}
    await tidings.add_user()
    gateway.answer = 500
    assert await tidings.fate(await tidings.text("Hello")) == ("dead", None)
    gateway.answer = 200

    [letter] = (await local("dead-letters list --json", **service)).json
    assert "500" in (await local(f"dead-letters show {letter['id']}", **service)).ok
    assert "--all" in (await local("dead-letters replay", **service)).error
    assert (await local("dead-letters replay --channel sms --dry-run", **service)).ok == "Would replay 1 delivery.\n"
    assert (await local(f"dead-letters replay {letter['id']}", **service)).ok == "Replayed 1 delivery.\n"
    await world.settle()
    assert gateway.texts == ["Hello"]


def test_arguments_are_read_as_typed():
    assert channel_and_address("a+b@example.com") == ("email", "a+b@example.com")
    assert channel_and_address("chat=https://u@example.com/?a=b") == ("chat", "https://u@example.com/?a=b")
    assert variables(["a=19.90", "b:=[1]", '{"c": "x=y"}', "d="], "--data") == {
        "a": "19.90",
        "b": [1],
        "c": "x=y",
        "d": "",
    }
    with pytest.raises(Invalid, match="NAME=TEXT"):
        variables(["order"], "--data")
