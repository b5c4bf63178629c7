import pytest

from tidings.testing.outbox import open_outbox
from tidings.testing.sandbox import sandbox_settings

CONFIG = """
store.url = "${DATABASE_URL}"
server.public_url = "${PUBLIC_URL}"
defaults.quiet_hours = { start = "00:00", end = "23:59" }
channels.sms.providers = ["twilio"]
providers.twilio = { type = "twilio", auth_token = "${TWILIO_TOKEN}" }
kinds.likes.collapse_window = "10m"
"""


@pytest.fixture
def outbox(tmp_path):
    (tmp_path / "tidings.toml").write_text(CONFIG)
    with open_outbox(tmp_path / "tidings.toml") as outbox:
        outbox.client.put_user("ada", phone="+12025550142")
        outbox.client.put_template("liked", {"sms": {"text": "{{ count }} likes"}}, kind="likes")
        yield outbox


def test_what_is_held_leaves_when_the_clock_is_moved(outbox):
    outbox.client.send_batch([{"user": "ada", "template": "liked", "collapse_key": "post"}] * 3)
    assert outbox.sent() == []

    outbox.advance("10m")

    assert outbox.one("sms", user="ada").content.text == "3 likes"
    outbox.clear()
    assert outbox.sent() == []


def test_a_sequence_is_followed_through_its_days_and_stopped_by_reading(outbox):
    outbox.client.put_template("tip", {"sms": {"text": "A tip"}})
    later = {"template": "tip", "after": "2d", "unless": "one.read"}
    steps = [{"name": "one", "template": "tip"}, *({"name": name} | later for name in ("two", "three", "four"))]
    outbox.client.put_workflow("tips", steps)
    run = outbox.client.send(user="ada", workflow="tips")

    outbox.advance("5d")
    first, _, _ = outbox.sent()
    outbox.mark_read(first)
    outbox.advance("5d")

    assert [step.status for step in outbox.client.get_run(run.id).steps] == ["taken"] * 3 + ["skipped"]


def test_each_occurrence_of_a_schedule_is_sent_as_the_clock_passes_it(outbox):
    outbox.client.put_schedule("daily", "@daily", {"user": "ada", "content": {"sms": {"text": "Morning"}}})

    outbox.advance("3d")
    assert len(outbox.sent()) == 3
    assert outbox.client.set_schedule_paused("daily", True).upcoming == []
    outbox.client.delete_schedule("daily")
    assert list(outbox.client.list_schedules()) == []


async def test_a_missing_message_is_explained(outbox):
    outbox.client.suppress("sms", "+12025550142")
    outbox.client.send(user="ada", template="liked")

    with pytest.raises(AssertionError, match=r"liked: sms to \+12025550142: skipped suppressed"):
        outbox.one()


def test_the_sandbox_takes_no_real_requests_from_a_topic_or_a_spool(tmp_path):
    (config := tmp_path / "tidings.toml").write_text('requests.url = "kafka://127.0.0.1:1"\nstore.when_down = "send"')
    settings = sandbox_settings(config, scratch := tmp_path / "scratch")

    assert (settings.requests.url, settings.spool_path.parent) == (None, scratch.resolve())
