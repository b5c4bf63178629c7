"""Bounces and complaints that come back by mail, through the route and through the command."""

import os

import pytest

from tests.cli.support import TIDINGS, run
from tests.providers.test_bounces import SECRET
from tests.receipts.support import post, suppressions
from tests.receipts.test_attempts import MAIL, NEW, OLD
from tests.support.programs import free_port
from tests.support.reports import bounce, complaint, letter, recipient
from tests.support.smtp import DROP, SmtpServer


@pytest.fixture
async def server(world):
    return await world.stack.enter_async_context(SmtpServer())


@pytest.fixture
async def tidings(world, gateway, server):
    smtp = {"type": "smtp", **server.options, "envelope_from": "bounces@example.com", "bounce_secret": SECRET}
    node = await world.start(providers={"smtp": smtp}, channels={"email": {"providers": ["smtp"]}})
    await node.add_user()
    return node


@pytest.fixture
async def sent(tidings, server):
    """A notification, and its mail's return path."""
    id = await tidings.send(**MAIL)
    await tidings.world.settle()
    return id, server.mails[0].sender


async def comes_back(tidings, text):
    assert (await post(tidings, {"content": text}, "smtp")).is_success


async def test_a_bounce_fails_the_delivery_once_and_suppresses_its_address(tidings, sent):
    id, path = sent
    for address in (OLD, OLD.upper()):
        await comes_back(tidings, bounce(path, recipient(address)))

    assert await tidings.fate(id) == ("failed", "bounced")
    assert await suppressions(tidings) == [("email", OLD, "bounced", "all")]
    assert [each["event"] for each in (await tidings.read(id))["timeline"]].count("receipt.bounced") == 1


async def test_a_report_cannot_choose_whom_it_suppresses(tidings, sent):
    await comes_back(tidings, bounce(sent[1], recipient("someone.else@example.net")))
    assert await suppressions(tidings) == [("email", OLD, "bounced", "all")]


async def test_a_complaint_stops_optional_mail(tidings, sent):
    id, path = sent
    await comes_back(tidings, complaint(path))

    assert await tidings.fate(id) == ("delivered", None)
    assert await suppressions(tidings) == [("email", OLD, "complained", "optional")]


async def test_an_auto_reply_and_a_delay_change_nothing(tidings, sent):
    id, path = sent
    before = await tidings.read(id)
    await comes_back(tidings, letter(path, "I am away.", OLD))
    await comes_back(tidings, bounce(path, recipient(action="delayed", status="4.4.1")))

    assert (await tidings.read(id), await suppressions(tidings)) == (before, [])


async def test_the_return_path_tells_which_attempt_bounced(world, tidings, server):
    server.script("message", DROP)
    id = await tidings.send(**MAIL)
    await world.settle()
    await tidings.add_user(email=NEW)
    await world.advance("5s")
    assert [got.to for got in server.unanswered + server.mails] == [OLD, NEW]
    await comes_back(tidings, bounce(server.unanswered[0].sender, recipient("home@example.net")))

    assert await suppressions(tidings) == [("email", OLD, "bounced", "all")]
    assert await tidings.fate(id) == ("sent", None)


async def test_the_command_tells_a_mail_server_to_try_again_only_where_that_can_help(tidings, sent, tmp_path):
    id, path = sent
    large = bounce("bounces@example.com") + "An attachment, sent back.\n" * 200_000

    async def pipe(text, *arguments, url=tidings.url):
        return await run(TIDINGS, "bounce", *arguments, "--url", url, cwd=tmp_path, stdin=text)

    down = await pipe(bounce(path), "smtp", url=f"http://127.0.0.1:{free_port()}")
    not_set_up = await pipe(bounce(path), "mial")
    spam = await pipe(letter("bounces@example.com", "Buy now"), "smtp")
    assert [each.code for each in (down, not_set_up, spam)] == [os.EX_TEMPFAIL, os.EX_TEMPFAIL, 0]
    assert ("No answer" in down.error, "no provider" in not_set_up.error, "Ignored" in spam.err) == (True,) * 3
    assert await tidings.fate(id) == ("sent", None)

    assert (await pipe(large, "smtp", "--to", path)).ok == ""
    assert await tidings.fate(id) == ("failed", "bounced")
