"""Mail servers' faults, from the request to the final status."""

from base64 import b64encode

import pytest
from structlog.testing import capture_logs

from tests.providers import test_ses
from tests.reliability.support import delivery, items, mail, statuses, to_each
from tests.support.smtp import HANG, SmtpServer
from tidings.providers.conformance.http_server import Answer, HttpServer

LOGIN = ("shop", "right-horse-battery")


@pytest.fixture
async def server(world):
    return await world.stack.enter_async_context(SmtpServer(tls="starttls", login=LOGIN))


async def start(world, server, **options):
    providers = {"smtp": {"type": "smtp", **server.options, **options}}
    return await world.start(providers=providers, channels={"email": {"providers": ["smtp"]}, "inbox": {}})


@pytest.mark.parametrize(("kind", "third"), [("orders", "sent"), ("marketing", "uncertain")])
async def test_of_five_mails_only_the_unanswered_one_is_resent_or_uncertain(world, server, kind, third):
    tidings = await start(world, server, timeout="3s")
    server.script("message", HANG, to="u2@example.com")
    ids = await to_each(tidings, range(5), kind, mail)
    await world.advance("1m")

    assert await statuses(tidings, ids) == ["sent", "sent", third, "sent", "sent"]
    assert len({each.to for each in server.mails}) == len(server.mails)
    resent = [each.parsed["Message-ID"] for each in server.mails if each.to == "u2@example.com"]
    assert resent == [server.unanswered[0].parsed["Message-ID"]] * (third == "sent")


async def test_sms_and_inbox_do_not_wait_for_a_mail_that_fails_twice(world, server, gateway):
    tidings = await start(world, server)
    await tidings.add_user()
    server.script("message", "451 4.3.0 Try again", times=2)
    content = {"sms": {"text": "hi"}, "inbox": {"title": "hi", "text": "hi"}, "email": {"subject": "hi", "text": "hi"}}
    id = await tidings.send(user="ada", content=content)
    now = {each["channel"]: each["status"] for each in (await tidings.read(id))["deliveries"]}
    assert now == {"sms": "sent", "inbox": "delivered", "email": "retrying"}

    await world.advance("20s", step="10s")
    attempts = {each["channel"]: each["attempts"] for each in (await tidings.read(id))["deliveries"]}
    assert attempts == {"sms": 1, "inbox": 1, "email": 3}
    assert (len(server.mails), len(gateway.calls)) == (1, 1)


async def test_connections_closed_while_idle_cost_no_try(world, server):
    tidings = await start(world, server, concurrency=2)
    await to_each(tidings, range(2), "login", mail)
    await server.hang_up()
    ids = await to_each(tidings, range(5), "login", mail)

    assert [(await delivery(tidings, id))["attempts"] for id in ids] == [1] * 5
    assert len(server.mails) == 7


async def test_busy_recipients_get_their_mail_later_and_say_nothing_against_the_server(world, server):
    tidings = await start(world, server, breaker={"failures": 2})
    for user in range(4):
        server.script("RCPT", "450 4.2.0 Greylisted", to=f"u{user}@example.com", times=3)
    ids = await to_each(tidings, range(10), "orders", mail)
    await world.advance("3m", step="1m")

    assert await statuses(tidings, ids) == ["sent"] * 10
    assert len(server.mails) == 10
    assert await items(tidings, "/v1/suppressions") == await items(tidings, "/v1/alerts") == []


async def test_only_an_unknown_user_is_suppressed_and_a_blocked_sender_alerts(world, server):
    tidings = await start(world, server)
    ids = []
    for user, reply in enumerate(["550 5.1.1 No such user", "452 4.2.2 Mailbox full", "550 5.7.1 Sender blocked"]):
        server.script("RCPT", reply, to=f"u{user}@example.com")
        ids += await to_each(tidings, [user], "orders", mail)

    assert await statuses(tidings, ids) == ["failed", "retrying", "retrying"]
    assert [each["address"] for each in await items(tidings, "/v1/suppressions")] == ["u0@example.com"]
    assert [each["type"] for each in await items(tidings, "/v1/alerts")] == ["alert.provider_misconfigured"]


async def test_a_wrong_password_is_named_everywhere_and_shown_nowhere(world, server):
    wrong = "wrong-horse-battery"
    spellings = [wrong, b64encode(wrong.encode()).decode(), b64encode(f"\0shop\0{wrong}".encode()).decode()]
    server.script("AUTH", f"535 5.7.8 Bad login {' '.join(spellings)}", times=None)
    with capture_logs() as logs:
        tidings = await start(world, server, password=wrong)
        [id] = await to_each(tidings, [1], "orders", mail)
    [alert] = await items(tidings, "/v1/alerts")

    assert "'smtp'" in alert["detail"]
    assert "535" in alert["detail"]
    assert logs
    shown = str([logs, alert, await tidings.read(id), await items(tidings, "/v1/providers")])
    assert [each for each in spellings if each in shown] == []


async def test_failing_over_from_ses_to_smtp_in_mid_stream_delivers_each_mail_once(world, server):
    through_ses = []

    def answer(request):
        if len(through_ses) == 25:
            return Answer(503, {"message": "Service unavailable"})
        through_ses.extend(request.json()["Destination"]["ToAddresses"])
        return test_ses.SENT

    ses = await world.stack.enter_async_context(HttpServer(answer))
    providers = {
        "ses": {"type": "ses", "concurrency": 8, **test_ses.SUBJECT.options(ses.address)},
        "smtp": {"type": "smtp", **server.options},
    }
    tidings = await world.start(providers=providers, channels={"email": {"providers": ["ses", "smtp"]}})
    ids = await to_each(tidings, range(60), "marketing", mail)
    await world.advance("1s")

    assert await statuses(tidings, ids) == ["sent"] * 60
    assert len(server.mails) == 35
    assert sorted(through_ses + [each.to for each in server.mails]) == sorted(f"u{n}@example.com" for n in range(60))
    assert len(ses.requests) <= 25 + 5 + 8
