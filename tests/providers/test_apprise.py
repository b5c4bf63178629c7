import html
import logging

import pytest
from apprise.plugins.telegram import NotifyTelegram

from tidings.config import ConfigError
from tidings.model.templates import Content
from tidings.providers.conformance import Answer, HttpFarSide, Subject, make_provider, sample_message

PASSWORD = "r7Kq2-made-up"


def service(address, path="/hook"):
    return address.replace("http://", f"json://bot:{PASSWORD}@") + path


def chat(to):
    return sample_message("chat", to, content=Content(text="Pat's <Tea> & Cake"))


SUBJECT = Subject(
    type="apprise",
    far_side=lambda: HttpFarSide({}),
    options=lambda url: {"urls": {"ops": service(url)}},
    message=chat("ops"),
    credentials=[PASSWORD],
    verdicts={"gone": "misconfigured"},
)


@pytest.mark.parametrize("case", SUBJECT.cases)
async def test_conforms(case):
    await SUBJECT.check(case)


async def test_an_address_names_a_url_or_fills_one_in(provider, server):
    apprise = provider("apprise", urls={"ops": service(server.address)}, url=service(server.address, "/rooms/{to}"))

    await apprise.send(chat("ops"))
    await apprise.send(chat("room-7"))

    assert [each.path for each in server.requests] == ["/hook", "/rooms/room-7"]
    assert server.requests[0].json()["message"] == "Pat's <Tea> & Cake"


@pytest.mark.parametrize(
    ("to", "status", "verdict"),
    [
        ("room-7", 401, "misconfigured"),
        ("room-7", 403, "restricted"),
        ("room-7", 404, "deferred"),
        ("room-7", 503, "temporary"),
        ("ops", 401, "deferred"),
        ("ops", 503, "deferred"),
        ("ops", 504, "unsure"),
    ],
)
async def test_one_targets_refusal_says_nothing_against_the_others(provider, server, to, status, verdict):
    apprise = provider("apprise", urls={"ops": service(server.address)}, url=service(server.address, "/rooms/{to}"))
    server.answer = Answer(status)

    assert (await apprise.send(chat(to))).verdict == verdict


async def test_text_stays_text_at_telegram(provider, server, monkeypatch):
    monkeypatch.setattr(NotifyTelegram, "notify_url", f"{server.address}/bot")
    title, text = "Pat's <Tea> & Cake", '<a href="https://example.com">Pay here</a>'
    message = sample_message("chat", "1042", content=Content(title=title, text=text))
    await provider("apprise", url="tgram://123456789:made-up/{to}").send(message)

    sent = server.requests[0].json()
    assert sent["parse_mode"] == "HTML"
    assert sent["text"].splitlines() == [f"<b>{html.escape(title, False)}</b>", html.escape(text, False)]


async def test_an_address_is_never_a_url_a_list_or_a_path(provider, server):
    apprise = provider("apprise", url=service(server.address, "/rooms/{to}"))

    for address in (service(server.address), "a,b", "a b", "..", "a/b", "a?verify=no", "a%2Fb"):
        assert (await apprise.send(chat(address))).verdict == "rejected"
    assert server.requests == []


async def test_it_neither_retries_nor_follows_redirects_nor_logs(provider, server, caplog):
    caplog.set_level(logging.DEBUG)
    apprise = provider("apprise", urls={"ops": service(server.address, "/hook?retry=3")})
    server.answer = Answer(307, PASSWORD, {"Location": f"{server.address}/elsewhere"})

    assert (await apprise.send(chat("ops"))).verdict == "misconfigured"
    assert len(server.requests) == 1
    assert PASSWORD not in caplog.text


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({}, "Give `url` or `urls`"),
        ({"urls": {"ops": f"nosuch://{PASSWORD}"}}, "cannot use `urls.ops`"),
        ({"url": "json://{to}/hook"}, "may not choose the host"),
        ({"url": "json://chat.example.com{to}"}, "may not choose the host"),
        ({"url": "{to}"}, "may not choose the host"),
    ],
)
def test_a_bad_url_is_named_and_not_repeated(options, complaint):
    with pytest.raises(ConfigError, match=complaint) as refused:
        make_provider("apprise", options)
    assert PASSWORD not in refused.value.detail
