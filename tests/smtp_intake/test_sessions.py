"""Logins, repeats, overload and limits."""

import asyncio
from contextlib import closing
from threading import Event

import pytest
from aiosmtplib import SMTPAuthenticationError, SMTPResponseException

from tests.smtp_intake.support import Site, log_in
from tests.support.clock import until
from tidings.config import parse_settings
from tidings.model.problems import Invalid
from tidings.service import check

sqlite = pytest.mark.store("sqlite")

BARE = b"Subject: Backup failed\r\n\r\nDisk full\r\n"
ENVELOPE = b"MAIL FROM:<wiki@example.com> AUTH=<>\r\nRCPT TO:<ada@example.com>\r\nDATA\r\n"


def multipart(boundary="first-boundary", date="09:00:00", text="Hello"):
    head = f"Message-ID: <1@wiki.example>\r\nDate: Wed, 13 Jan 2027 {date} +0000\r\n"
    kind = f'Content-Type: multipart/mixed; boundary="{boundary}"\r\n'
    return f"{head}{kind}\r\n--{boundary}\r\n\r\n{text}\r\n--{boundary}--\r\n".encode()


async def refusal(sending):
    with pytest.raises(SMTPResponseException) as raised:
        await sending
    return raised.value.code


@pytest.fixture
async def site(world):
    return await Site.start(world)


@sqlite
async def test_nothing_is_taken_without_a_key_that_may_send(site):
    async with site.client(username=None, password=None) as client:
        assert await refusal(client.sendmail("wiki@example.com", ["ada@example.com"], BARE)) == 530
        for password in ("wrong", await site.node.create_key("read")):
            with pytest.raises(SMTPAuthenticationError, match="535"):
                await client.login("anyone", password)
        assert await refusal(client.mail("wiki@example.com")) == 530

        await client.auth_login("anyone", site.key)
        [key] = [each for each in (await site.node.get("/v1/keys"))["items"] if each["scope"] == "send"]
        assert (await site.node.api.delete(f"/v1/keys/{key['id']}")).is_success
        assert await refusal(client.sendmail("wiki@example.com", ["ada@example.com"], BARE)) == 530

    assert await site.arrived() == []


async def test_a_repeat_is_sent_once_and_another_mail_with_the_same_id_is_sent_too(site):
    _, first = await site.send(multipart())
    _, again = await site.send(multipart())
    await site.send(multipart("second-boundary", "09:00:07"), "ada@example.com", "bo@example.com")
    await site.send(multipart(text="Other"))

    assert first == again
    assert (await site.node.read(first.split()[-1]))["kind"] == "login"
    assert sorted((each.to, b"Other" in each.raw) for each in await site.arrived()) == [
        ("ada@example.com", False),
        ("ada@example.com", True),
        ("bo@example.com", False),
    ]


@sqlite
async def test_a_mail_with_no_id_or_date_is_a_repeat_only_if_the_first_went_unanswered(site):
    db, intake = site.node.service.runtime.db, site.node.service.intake
    release = Event()
    busy = asyncio.ensure_future(db.write(lambda tx: release.wait(90)))
    reader, writer = await log_in(site.port, site.key)
    writer.write(ENVELOPE)
    await reader.readuntil(b"354 ")
    writer.write(BARE + b".\r\n")
    await until(lambda: not intake._queues["transactional"].is_idle)
    writer.close()
    await until(lambda: not intake.bodies.used)
    release.set()
    await busy

    await site.send(BARE)
    assert len(await site.arrived()) == 1
    await site.send(BARE)
    assert len(await site.arrived()) == 2


@sqlite
async def test_a_full_lane_is_a_passing_refusal_and_the_repeat_goes_only_to_the_rest(world):
    site = await Site.start(world, queue={"refuse_bulk_at": 1})
    offer, both = b"X-Tidings-Kind: marketing\r\n" + BARE, ["ada@example.com", "bo@example.com"]

    assert await refusal(site.send(offer, *both)) == 451
    assert len(await site.arrived()) == 1
    await site.send(offer, *both)

    assert [each.to for each in await site.arrived()] == both


@sqlite
async def test_suppressions_and_retries_apply(site, world):
    await site.node.post("/v1/suppressions", channel="email", address="gone@example.com")
    site.smtp.script("message", "451 4.3.0 Try later")

    await site.send(BARE, "gone@example.com", "ada@example.com")
    assert await site.arrived() == []
    await world.advance("10s")

    assert [each.to for each in await site.arrived()] == ["ada@example.com"]


@sqlite
async def test_each_limit_has_its_reply_and_the_connection_goes_on(site):
    async with site.client() as client:
        assert (
            await refusal(client.sendmail("a@example.com", ["ada@example.com"], "X-Tidings-Kind: nö".encode())) == 554
        )
        await client.mail("wiki@example.com")
        assert await refusal(client.rcpt("root")) == 553
        for number in range(100):
            await client.rcpt(f"user{number}@example.com")
        assert await refusal(client.rcpt("ada@example.com")) == 452
        assert await refusal(client.data((b"x" * 2**20 + b"\r\n") * 10)) == 552
        await client.sendmail("wiki@example.com", ["ada@example.com"], BARE)

    assert [each.to for each in await site.arrived()] == ["ada@example.com"]
    await until(lambda: site.node.service.intake.bodies.used == 0)


@sqlite
async def test_lines_that_end_in_lf_alone_cannot_end_the_mail(site):
    reader, writer = await log_in(site.port, site.key)
    with closing(writer):
        writer.write(ENVELOPE + b"Subject: Old\n\n" + b"A line\n" * 500 + b".\nQUIT\n\r\n.\r\n")
        await reader.readuntil(b"Queued")

    [mail] = await site.arrived()
    assert mail.body() == "A line\n" * 500 + ".\nQUIT\n\n"


@sqlite
async def test_too_many_connections_too_many_bytes_and_a_stop_are_passing_refusals(site, monkeypatch):
    monkeypatch.setattr("tidings.features.smtp_intake.listening.MAX_CONNECTIONS", 2)
    monkeypatch.setattr("tidings.pipeline.accept.bodies.CEILINGS", (2**20, 2**10, 2**10))
    idle, large = [await log_in(site.port, site.key) for _ in range(2)]

    third = await asyncio.open_connection("127.0.0.1", site.port)
    assert (await third[0].readline()).startswith(b"421 4.3.2 Too many connections")
    large[1].write(ENVELOPE + b"x" * 17_000)
    await large[0].readuntil(b"421 4.3.2 Too many large")
    await site.node.stop()
    assert (await idle[0].readline()).startswith(b"421 4.3.2 Tidings is stopping")
    for _, writer in (idle, large, third):
        writer.close()


@pytest.mark.parametrize(
    ("intake", "words"),
    [
        ({"port": 2525}, "`smtp_intake.kind` is missing"),
        ({"kind": "defualt"}, "Did you mean `default`"),
        ({"kind": "default", "host": "0.0.0.0"}, "keys need TLS"),
        ({"kind": "default", "cert_file": "missing.pem"}, "cannot be used: No such file"),
        ({"kind": "default", "key_file": "key.pem"}, "Set `cert_file`"),
    ],
)
def test_settings_that_cannot_work_are_refused(intake, words, tmp_path):
    email = {"providers": {"main": {"type": "capture"}}, "channels": {"email": {"providers": ["main"]}}}

    with pytest.raises(Invalid, match=words):
        check(parse_settings(email | {"smtp_intake": intake}, tmp_path))
