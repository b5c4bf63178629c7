"""No URL that works only on this machine goes to a hosted provider, or into a message that leaves."""

import pytest

from tests.providers import test_twilio, test_vonage
from tests.reliability.support import items
from tests.support.smtp import SmtpServer
from tidings.config import ConfigError, parse_settings
from tidings.providers.conformance import sample_message
from tidings.service import check

PUBLIC = "https://notify.example.com"
LOCAL = ["http://127.0.0.1:8420", "http://localhost", "http://0.0.0.0:8420", "https://[::1]/n", "http://[::]:8420"]
REQUIRED = {name: {"consent": "none"} for name in ("default", "orders", "marketing")}


def check_mail(tmp_path, public_url=None, **smtp):
    document = {
        "server": {"public_url": public_url} if public_url else {},
        "providers": {"mail": {"type": "smtp", "from": "hello@example.com", **smtp}},
        "channels": {"email": {"providers": ["mail"]}},
    }
    check(parse_settings(document, tmp_path))


@pytest.mark.parametrize("url", LOCAL)
def test_a_local_public_url_will_not_do_for_mail_that_leaves(tmp_path, url):
    check_mail(tmp_path, PUBLIC, host="smtp.example.com")
    with pytest.raises(ConfigError, match=r"`server\.public_url`"):
        check_mail(tmp_path, url, host="smtp.example.com")


@pytest.mark.parametrize("relay", [{"port": 25}, {}, {"tls": "tls"}, {"port": 1025, "relays": True}])
def test_mail_through_a_relay_on_this_machine_leaves_it(tmp_path, relay):
    with pytest.raises(ConfigError, match=r"`server\.public_url`.*`relays = false`"):
        check_mail(tmp_path, host="localhost", **relay)


@pytest.mark.parametrize("catcher", [{"host": "127.0.0.1", "port": 1025}, {"host": "mailpit", "relays": False}])
def test_mail_that_is_only_caught_needs_no_public_url(tmp_path, catcher):
    check_mail(tmp_path, **catcher)


@pytest.mark.parametrize("url", LOCAL)
@pytest.mark.parametrize(
    ("kind", "options"),
    [("twilio", test_twilio.OPTIONS), ("vonage", test_vonage.OPTIONS | {"signature_secret": "made-up"})],
)
async def test_no_sms_provider_is_asked_to_call_a_local_url(provider, server, kind, options, url):
    sms = provider(kind, endpoint=server.address, **options)
    for base in (PUBLIC, url):
        await sms.send(sample_message("sms", "+12025550142", receipt_url=f"{base}/v1/receipts/sms"))

    assert [b"receipts" in each.body for each in server.requests] == [True, False]


async def test_a_message_that_prints_a_local_link_is_kept_until_there_is_a_public_one(world):
    relay = await world.stack.enter_async_context(SmtpServer())
    sections = {
        "providers": {"mail": relay.options | {"type": "smtp", "relays": True}},
        "channels": {"email": {"providers": ["mail"], "retry": ["1m"]}},
        "kinds": REQUIRED,
    }
    tidings = await world.start(**sections)
    await tidings.add_user()
    await tidings.add_template("linked", email={"subject": "Hi", "html": '<a href="{{ unsubscribe_url }}">Stop</a>'})
    linked = await tidings.send(user="ada", template="linked")
    plain = await tidings.send(user="ada", content={"email": {"subject": "Plain", "text": "Hi"}}, kind="login")
    await world.advance("2m")

    assert (await tidings.fate(plain), [each.subject for each in relay.mails]) == (("sent", None), ["Plain"])
    assert "`server.public_url`" in (await tidings.read(linked))["timeline"][-1]["detail"]

    await tidings.stop()
    tidings = await world.start(server={"public_url": PUBLIC}, **sections)
    [letter] = await items(tidings, "/v1/dead-letters")
    await tidings.post("/v1/dead-letters/replay", ids=[letter["id"]])
    assert await tidings.fate(linked) == ("sent", None)
    assert f"{PUBLIC}/u/" in relay.mails[-1].body("html")


@pytest.mark.parametrize("public_url", [None, "http://localhost:8420"])
async def test_a_gateway_that_relays_is_given_no_local_link(world, gateway, public_url):
    relay = {"main": {"relays": True}}
    tidings = await world.start(server={"public_url": public_url}, providers=relay, channels={"email": None})
    await tidings.add_user()
    await tidings.add_template("linked", sms={"text": "Sale! Stop: {{ unsubscribe_url }}"})

    assert await tidings.fate(await tidings.text("hello")) == ("sent", None)
    assert await tidings.fate(await tidings.send(user="ada", template="linked")) == ("retrying", None)
    assert [each.data["unsubscribe_url"] for each in gateway.calls] == [None]
