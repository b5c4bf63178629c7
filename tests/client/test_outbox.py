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


async def test_a_missing_message_is_explained(outbox):
    outbox.client.suppress("sms", "+12025550142")
    outbox.client.send(user="ada", template="liked")

    with pytest.raises(AssertionError, match=r"liked: sms to \+12025550142: skipped suppressed"):
        outbox.one()


def test_the_sandbox_takes_no_real_requests_from_a_topic_or_a_spool(tmp_path):
    (config := tmp_path / "tidings.toml").write_text('requests.url = "kafka://127.0.0.1:1"\nstore.when_down = "send"')
    settings = sandbox_settings(config, scratch := tmp_path / "scratch")

    assert (settings.requests.url, settings.spool_path.parent) == (None, scratch.resolve())
