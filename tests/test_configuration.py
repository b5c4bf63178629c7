import re

import pytest

from tidings.config import ConfigError, load_settings
from tidings.model.time import HOUR
from tidings.service import check

HTTP = '[providers.main]\ntype = "http"\nurl = "http://127.0.0.1:1/"\n'
SMTP = '[providers.main]\ntype = "smtp"\nhost = "smtp.example.com"\nfrom = "a@example.com"\n'
SIGN_IN = '[sign_in]\nclient_id = "a"\nclient_secret = "b"\n'
HOOK = '[webhooks.a]\nurl = "http://127.0.0.1:1/"\nsecret = "whsec_dGlkaW5ncy10ZXN0LXNlY3JldC0wMTIzNDU2Nzg5"\n'


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "tidings.toml").write_bytes(text.encode())
        settings = load_settings(tmp_path / "tidings.toml")
        check(settings)
        return settings

    return load


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[sever]", "`sever`. Did you mean `server`?"),
        ("[server]\nprot = 1", "`server.prot`. Did you mean `port`?"),
        ('[server]\nport = "many"', "`server.port`"),
        ("[kinds.a]\ncap = { limt = 3 }", "`kinds.a.cap.limt`. Did you mean `limit`?"),
        (HTTP + "concurency = 3", "Did you mean `concurrency`?"),
        (HTTP + "concurrency = 0", "`providers.main.concurrency`"),
        (HTTP + 'rate = "fast"', "`providers.main.rate`: 'fast' is not a rate"),
        (HTTP + 'secret = "${NOT_SET_ANYWHERE}"', "`providers.main.secret` reads the environment variable NOT_SET"),
        (HTTP + '[channels.sms]\nproviders = ["mian"]', "Did you mean `main`?"),
        (SMTP + '[channels.sms]\nproviders = ["main"]', "carries only email"),
        (SMTP + '[channels.email]\nproviders = ["main"]', "`server.public_url`"),
        ('[providers.a]\ntype = "smpt"', "Did you mean `smtp`?"),
        ("[channels.sms]", "`channels.sms.providers` is empty"),
        ("[store]\nretention = 30", "`store.retention`: '30' is not a duration"),
        ('[defaults]\ntimezone = "Paris"', "`defaults.timezone`"),
        ('[defaults]\nphone_region = "UK"', "`defaults.phone_region`"),
        ('[kinds.login]\npriority = "transactional"', "must state `consent`"),
        ('[kinds.a]\nsensitive = true\ndigest = { template = "d", window = "1h" }', "sensitive"),
        ('[kinds.a]\ndigest = { template = "d" }', "`kinds.a`: Give `digest` either `window`"),
        ('[kinds.a]\ncap = { limit = 1, over = "digest" }', "needs a `digest`"),
        (HOOK + 'events = ["delivery.faild"]', "Did you mean `delivery.failed`?"),
        (SIGN_IN + 'issuer = "http://id.example.com"\ngroups.a = "read"', "`issuer` must start with https://"),
        (SIGN_IN + 'issuer = "https://id.example.com"\ngroups = {}', "nobody could sign in"),
        (SIGN_IN + 'issuer = "https://id.example.com"\ngroups.a = "send"', "`sign_in.groups"),
        ("[server", "not valid TOML"),
    ],
)
def test_what_is_wrong_is_named_with_its_fix(load, text, words):
    with pytest.raises(ConfigError, match=re.escape(words)):
        load(text)


def test_an_empty_file_is_a_working_configuration(load):
    settings = load("")

    assert (settings.public_url, list(settings.kinds)) == ("http://127.0.0.1:8420", ["default"])
    assert all(sum(settings.retry_waits(channel)) > HOUR for channel in ("email", "sms", "push", "pager"))


def test_a_file_saved_on_windows_reads_the_environment_like_any_other(load, monkeypatch):
    monkeypatch.setenv("HOST", "notify.example.com")

    settings = load('\ufeff[server]\r\npublic_url = "https://${HOST}/"\r\n')

    assert settings.public_url == "https://notify.example.com"


def test_a_missing_file_points_to_init(tmp_path):
    with pytest.raises(ConfigError, match="tidings init"):
        load_settings(tmp_path / "tidings.toml")
