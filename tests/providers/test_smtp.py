"""The SMTP provider against a strict server."""

import asyncio
import base64
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from tests.support.smtp import DROP, HANG, SmtpServer
from tidings.config import ConfigError, ProviderSettings
from tidings.model.messages import Attachment, Message
from tidings.model.templates import Content
from tidings.model.time import Clock, Duration
from tidings.providers.base import Context
from tidings.providers.conformance import Subject, sample_message
from tidings.providers.registry import build_provider

LOGIN = ("shop", "c0rrect+horse/battery")
UNVERIFIED = "554 Message rejected: Email address is not verified. The following identities failed the check:"

either_way = pytest.mark.parametrize("pipelining", [True, False], ids=["pipelined", "in turn"])


class FarSide(SmtpServer):
    @property
    def address(self):
        return str(self.port)

    def play(self, case, echo):
        step, reply = {
            "accepted": ("message", "250 2.0.0 Queued"),
            "gone": ("RCPT", "550 5.1.1 No such user"),
            "rejected": ("message", "554 5.6.0 Bad content"),
            "throttled": ("MAIL", "454 Throttling failure: Maximum sending rate exceeded"),
            "bad_credentials": ("AUTH", "535 5.7.8 Credentials invalid"),
            "server_error": ("message", "451 4.3.0 Local error"),
            "unknown_error": ("RCPT", "599 5.9.9 Never heard of it"),
            "echo": ("AUTH", f"535 {echo}"),
            "no_answer": ("message", HANG),
            "hang_up": ("message", DROP),
            "garbage": ("message", "\x00\x16 this is not SMTP"),
            "garbled_success": ("message", "250 \xff\x00["),
            "oversized": ("message", "250 " + "x" * 4_000_000),
        }[case]
        self.recover()
        self.script(step, reply, times=None)


SUBJECT = Subject(
    type="smtp",
    far_side=lambda: FarSide(login=LOGIN),
    options=lambda port: SmtpServer(login=LOGIN, port=int(port)).options,
    message=sample_message("email", "ada@example.com"),
    credentials=[LOGIN[1]],
)


def make(options, *, concurrency=128, timeout=10_000, clock=None):
    options = {"from": "hello@example.com"} | options
    settings = ProviderSettings("smtp", concurrency=concurrency, timeout=Duration(timeout), options=options)
    return build_provider(
        Context(name="main", settings=settings, clock=clock or Clock(), directory=Path(), allow_private=[])
    )


@asynccontextmanager
async def connected(options=None, settings=None, **server_options):
    async with SmtpServer(**server_options) as server:
        smtp = make(server.options | (options or {}), **(settings or {}))
        try:
            yield smtp, server
        finally:
            await smtp.close()


def mail(number=0, to=None, subject="Shipped", text="On its way.", html=None, **fields):
    content = Content(subject=subject, text=text, html=html)
    to = to or f"user{number}@example.com"
    return Message(id=f"dlv_{number}", notification="ntf_1", channel="email", to=to, content=content, **fields)


async def verdicts(smtp, numbers):
    return [outcome.verdict for outcome in await asyncio.gather(*(smtp.send(mail(n)) for n in numbers))]


@pytest.mark.parametrize("case", SUBJECT.cases)
async def test_conforms(case):
    await SUBJECT.check(case)


@pytest.mark.parametrize("tls", ["none", "starttls", "tls"])
async def test_a_mail_arrives_whole(tls):
    async with connected(tls=tls, login=LOGIN) as (smtp, server):
        text = ".hidden\n.\n..\nend"
        files = [Attachment("reçu.pdf", bytes(range(256)), "application/pdf")]
        outcome = await smtp.send(mail(name="Zoë Roe", subject="注文", text=text, html="<p>é", attachments=files))
    [got] = server.mails
    assert (outcome.verdict, outcome.reference) == ("accepted", None)
    assert (got.sender, got.to, got.encrypted) == ("hello@example.com", "user0@example.com", tls != "none")
    assert (got.parsed["To"], got.subject) == ("Zoë Roe <user0@example.com>", "注文")
    assert (got.body(), got.body("html")) == (text, "<p>é")
    assert [part.get_content() for part in got.parsed.iter_attachments()] == [bytes(range(256))]


@pytest.mark.parametrize("tls", ["none", "starttls", "tls"])
@either_way
async def test_commands_go_together_only_where_the_server_offers_it(tls, pipelining):
    async with connected(tls=tls, pipelining=pipelining) as (smtp, server):
        assert await verdicts(smtp, [0]) == ["accepted"]
    [packet] = [each for each in server.packets if each.startswith(b"MAIL")]
    assert [line[:4] for line in packet.splitlines()] == ([b"MAIL", b"RCPT", b"DATA"] if pipelining else [b"MAIL"])


async def test_replies_are_read_however_they_are_cut_up():
    async with connected() as (smtp, server):
        await smtp.send(mail(0))
        [session] = server.sessions

        async def trickle(status):
            for byte in f"{status[:3]}-First line\r\n{status}\r\n".encode():
                session.transport.write(bytes([byte]))
                await asyncio.sleep(0)

        session.push = trickle
        server.script("RCPT", "550 5.1.1 Unknown", to="user2@example.com")
        outcomes = [await smtp.send(mail(n)) for n in (1, 2, 3)]
    assert [each.verdict for each in outcomes] == ["accepted", "rejected", "accepted"]
    assert outcomes[1].detail.endswith("550 First line 5.1.1 Unknown")
    assert server.connections == 1


async def test_a_server_that_asks_for_a_refused_mail_does_not_get_it():
    async with connected() as (smtp, server):
        server.script("RCPT", "550 5.1.1 Unknown")
        server.script("DATA", "354 Go ahead")
        assert [(await smtp.send(mail(n))).verdict for n in range(2)] == ["gone", "accepted"]
    assert [(got.to, got.connection) for got in server.mails] == [("user1@example.com", 2)]


async def test_a_long_unsubscribe_link_stays_plain_and_unbroken():
    url = "https://notify.example.com/u/" + "t" * 120
    async with connected() as (smtp, server):
        await smtp.send(mail(unsubscribe_url=url))
        await smtp.send(mail())
    optional, required = server.mails
    assert f"\r\nList-Unsubscribe: <{url}>\r\n".encode() in optional.raw
    assert optional.parsed["List-Unsubscribe-Post"] == "List-Unsubscribe=One-Click"
    assert b"List-Unsubscribe" not in required.raw


@pytest.mark.parametrize("letter", ["x", "é", "語"])
async def test_a_long_paragraph_makes_no_long_line(letter):
    async with connected() as (smtp, server):
        await smtp.send(mail(text=letter * 1500))
    [got] = server.mails
    assert max(map(len, got.raw.split(b"\r\n"))) <= 998
    assert got.body() == letter * 1500


async def test_a_line_break_in_the_subject_adds_no_header():
    async with connected() as (smtp, server):
        await smtp.send(mail(subject="Hi\r\nBcc: eve@example.com"))
    [got] = server.mails
    assert got.parsed.get_all("Subject") == ["Hi Bcc: eve@example.com"]
    assert "Bcc" not in got.parsed


async def test_an_international_address_goes_as_it_is_with_smtputf8():
    async with connected() as (smtp, server):
        await smtp.send(mail(to="zoë@example.com"))
    [got] = server.mails
    assert got.to == "zoë@example.com"
    assert "SMTPUTF8" in got.options
    assert "\r\nTo: zoë@example.com\r\n".encode() in got.raw


async def test_without_smtputf8_only_an_international_local_part_is_rejected():
    async with connected(smtputf8=False) as (smtp, server):
        outcome = await smtp.send(mail(to="zoë@example.com"))
        await smtp.send(mail(to="zoe@bücher.de"))
    assert outcome.verdict == "rejected"
    assert "SMTPUTF8" in outcome.detail
    assert [got.to for got in server.mails] == ["zoe@xn--bcher-kva.de"]


async def test_an_address_cannot_carry_a_command():
    async with connected() as (smtp, server):
        outcome = await smtp.send(mail(to="a@example.com>\r\nRCPT TO:<eve@example.com"))
    assert (outcome.verdict, server.connections) == ("rejected", 0)


async def test_only_the_unanswered_mail_is_unsure_and_its_resend_has_the_same_message_id():
    async with connected(settings={"timeout": 1000}) as (smtp, server):
        server.script("message", HANG, to="user2@example.com")
        assert await verdicts(smtp, range(5)) == ["accepted", "accepted", "unsure", "accepted", "accepted"]
        assert await verdicts(smtp, [2]) == ["accepted"]
    [first] = server.unanswered
    assert len(server.mails) == 5
    assert first.parsed["Message-ID"] == server.mails[-1].parsed["Message-ID"]


@pytest.mark.parametrize("fault", [HANG, DROP, "garbage", "250 " + "x" * 50_000], ids=lambda fault: fault[:7])
@pytest.mark.parametrize("step", ["connect", "MAIL", "RCPT", "DATA", "message"])
@either_way
async def test_no_sensible_answer_is_unsure_only_after_the_final_dot(step, fault, pipelining):
    settings = {"timeout": 1000 if fault == HANG else 10_000}
    async with connected(settings=settings, pipelining=pipelining) as (smtp, server):
        server.script(step, fault)
        assert await verdicts(smtp, [0]) == ["unsure" if step == "message" else "unreachable"]


async def test_a_mail_cut_off_after_its_dot_on_a_reused_connection_is_not_sent_again():
    async with connected() as (smtp, server):
        await smtp.send(mail(0))
        server.script("message", DROP)
        assert await verdicts(smtp, [1]) == ["unsure"]
    assert (len(server.mails), len(server.unanswered)) == (1, 1)


async def test_a_mail_that_the_server_stopped_reading_is_not_unsure():
    async with connected(settings={"timeout": 1000}) as (smtp, server):
        await smtp.send(mail())
        [session] = server.sessions
        push = session.push

        async def stop_reading(status):
            await push(status)
            if status.startswith("354"):
                session.transport.pause_reading()

        session.push = stop_reading
        outcome = await smtp.send(mail(attachments=[Attachment("big", bytes(10_000_000))]))
    assert outcome.verdict == "unreachable"


async def test_two_temporary_failures_then_one_mail():
    async with connected() as (smtp, server):
        server.script("message", "451 4.3.0 Try again", times=2)
        assert [(await smtp.send(mail())).verdict for _ in range(3)] == ["temporary", "temporary", "accepted"]
    assert len(server.mails) == 1


@pytest.mark.parametrize(
    ("step", "reply", "verdict"),
    [
        ("connect", "554 5.7.1 Client host blocked", "misconfigured"),
        ("connect", "421 4.7.0 Too many connections", "throttled"),
        ("connect", "421 4.3.2 Shutting down", "unreachable"),
        ("AUTH", "454 4.7.0 Temporary authentication failure", "unreachable"),
        ("AUTH", "451 Authentication failed: Maximum credits exceeded", "misconfigured"),
        ("MAIL", "550 5.1.1 Unknown", "misconfigured"),
        ("MAIL", "530 5.7.0 Must issue STARTTLS", "misconfigured"),
        ("MAIL", "552 5.3.4 Too big", "rejected"),
        ("MAIL", "452 4.3.1 Out of storage", "temporary"),
        ("MAIL", "454 Throttling failure: Maximum sending rate exceeded", "throttled"),
        ("MAIL", "421 4.7.0 Later", "throttled"),
        ("RCPT", "550 5.1.1 User unknown in relay recipient table", "gone"),
        ("RCPT", "550 5.1.2 No such domain", "gone"),
        ("RCPT", "501 5.1.3 Bad syntax", "gone"),
        ("RCPT", "551 5.1.6 Moved", "gone"),
        ("RCPT", "556 5.1.10 Null MX", "gone"),
        ("RCPT", "550 No", "rejected"),
        ("RCPT", "550 5.1.19 Unheard of", "rejected"),
        ("RCPT", "550 5.2.1 Disabled", "rejected"),
        ("RCPT", "552 5.2.2 Full", "rejected"),
        ("RCPT", "550 5.7.1 Blocked", "restricted"),
        ("RCPT", "554 5.7.1 <user0@example.com>: Recipient address rejected: Access denied", "restricted"),
        ("RCPT", "550 5.7.133 RESOLVER.RST.SenderNotAuthenticatedForGroup; authentication required", "restricted"),
        ("RCPT", "554 5.7.1 <user0@example.com>: Relay access denied", "misconfigured"),
        ("RCPT", "554 5.7.1 Service unavailable; Client host [192.0.2.1] blocked", "misconfigured"),
        ("RCPT", "554 5.7.1 Recipient address rejected: You have exceeded your quota", "misconfigured"),
        ("RCPT", "554 5.7.1 Rate limit exceeded", "throttled"),
        ("RCPT", "550 5.7.1 <throttle@example.com>: Access denied", "restricted"),
        ("RCPT", "552 5.2.2 Quota exceeded (mailbox for user is full)", "rejected"),
        ("RCPT", "553 5.1.8 Bad sender domain", "misconfigured"),
        ("RCPT", "550 5.1.1 <hello@example.com>: Sender address rejected: User unknown", "misconfigured"),
        ("RCPT", "550 relay not permitted", "misconfigured"),
        ("RCPT", "452 4.2.2 Full", "deferred"),
        ("RCPT", "450 4.2.1 This user is rate limited", "deferred"),
        ("RCPT", "451 4.7.1 Greylisted", "deferred"),
        ("RCPT", "450 Busy", "deferred"),
        ("RCPT", "451 4.3.0 Lookup failure", "temporary"),
        ("RCPT", "421 4.4.2 Closing", "temporary"),
        ("DATA", "554 5.7.1 Blocked", "misconfigured"),
        ("DATA", "451 Later", "temporary"),
        ("message", "550 5.7.1 Looks like spam", "rejected"),
        ("message", "550 5.1.1 Unknown", "rejected"),
        ("message", "554 5.6.0 Bad content", "rejected"),
        ("message", "550 5.7.26 Unauthenticated mail", "misconfigured"),
        ("message", "554 Message rejected: Email address is not verified.", "misconfigured"),
        ("message", f"{UNVERIFIED} user0@example.com", "restricted"),
        ("message", f"{UNVERIFIED} user0@example.com, hello@example.com", "misconfigured"),
        ("message", "554 5.2.0 STOREDRV.Submission.Exception:SubmissionQuotaExceededException", "misconfigured"),
        ("message", "554 5.2.0 STOREDRV.Submission.Exception:OutboundSpamException", "misconfigured"),
        ("message", "554 5.2.2 mailbox full; STOREDRV.Submission.Exception:QuotaExceededException", "misconfigured"),
        ("message", "554 5.2.2 mailbox full; STOREDRV.Deliver.Exception:QuotaExceededException", "rejected"),
        *(("message", f"550 5.2.{code} Sender throttled", "misconfigured") for code in range(251, 256)),
        ("message", "550 Daily sending limit reached", "misconfigured"),
        ("message", "550 Too many messages from this sender", "throttled"),
        ("message", "452 4.2.2 Full", "deferred"),
        ("message", "421 4.3.0 Closing", "temporary"),
    ],
)
@either_way
async def test_a_refusal_says_whose_fault_it_is(step, reply, verdict, pipelining):
    async with connected(login=LOGIN, pipelining=pipelining) as (smtp, server):
        server.script(step, reply, times=None)
        outcome = await smtp.send(mail())
        assert (outcome.verdict, server.mails) == (verdict, [])
        assert reply in outcome.detail
        server.recover()
        assert await verdicts(smtp, [1]) == ["accepted"]


async def test_a_mail_over_the_servers_size_is_rejected():
    async with connected(max_size=1000) as (smtp, _):
        assert (await smtp.send(mail(text="x" * 2000))).verdict == "rejected"


async def test_a_refused_recipient_leaves_the_connection_fit_for_the_next_mail():
    async with connected() as (smtp, server):
        server.script("RCPT", "550 5.1.1 Unknown")
        assert [(await smtp.send(mail(n))).verdict for n in range(2)] == ["gone", "accepted"]
    assert ([got.to for got in server.mails], server.connections) == (["user1@example.com"], 1)


async def test_a_connection_that_cannot_be_reset_is_replaced():
    async with connected() as (smtp, server):
        server.script("RCPT", "550 5.1.1 Unknown")
        server.script("RSET", "502 Not implemented")
        assert [(await smtp.send(mail(n))).verdict for n in range(2)] == ["gone", "accepted"]
    assert server.connections == 2


async def test_recipients_that_are_busy_for_a_while_get_their_mail_later():
    async with connected() as (smtp, server):
        for number in range(4):
            server.script("RCPT", "450 4.2.0 Busy", to=f"user{number}@example.com")
        assert await verdicts(smtp, range(10)) == ["deferred"] * 4 + ["accepted"] * 6
        assert await verdicts(smtp, range(4)) == ["accepted"] * 4
    assert len({got.to for got in server.mails}) == len(server.mails) == 10


async def test_a_wrong_password_is_named_but_never_shown_and_seldom_tried():
    username, password = LOGIN
    forms = [
        password,
        *(base64.b64encode(each.encode()).decode() for each in (password, f"\0{username}\0{password}")),
    ]
    async with connected(tls="starttls", login=LOGIN) as (smtp, server):
        server.script("AUTH", f"535 5.7.8 Credentials invalid: {' '.join(forms)}", times=None)
        outcomes = await asyncio.gather(*(smtp.send(mail(n)) for n in range(50)))
    [outcome] = set(outcomes)
    assert outcome.verdict == "misconfigured"
    assert all(word in outcome.detail for word in ("'main'", "Credentials invalid", "`password`"))
    assert not [form for form in forms if form.rstrip("=") in outcome.detail]
    assert server.connections <= 4


@pytest.mark.parametrize(
    ("server_options", "options", "cause"),
    [
        ({"tls": "none"}, {"tls": "starttls"}, "STARTTLS"),
        ({"tls": "none"}, {"tls": "tls"}, "`tls`"),
        ({"tls": "starttls"}, {"tls": "none"}, "`tls`"),
        ({"tls": "starttls"}, {"ca_file": None}, "`ca_file`"),
        ({"tls": "tls"}, {"ca_file": None}, "`ca_file`"),
        ({"tls": "starttls", "certificate_for": "other.test"}, {}, "mismatch"),
    ],
)
async def test_nothing_is_sent_without_the_tls_that_was_asked_for(server_options, options, cause):
    async with connected(options, login=LOGIN, **server_options) as (smtp, server):
        outcome = await smtp.send(mail())
    assert (outcome.verdict, server.logins, server.mails) == ("misconfigured", 0, [])
    assert cause in outcome.detail


async def test_a_server_that_is_down_is_unreachable_until_it_is_back():
    async with SmtpServer() as server:
        smtp = make(server.options)
    assert await verdicts(smtp, range(10)) == ["unreachable"] * 10
    async with SmtpServer(port=server.port):
        assert await verdicts(smtp, range(10)) == ["accepted"] * 10
        await smtp.close()


@pytest.mark.parametrize(
    ("options", "security", "port"),
    [
        ({}, "starttls", 587),
        ({"tls": "tls"}, "tls", 465),
        ({"tls": "none"}, "none", 25),
        ({"port": 465}, "tls", 465),
    ],
)
def test_the_port_and_tls_follow_each_other(options, security, port):
    chosen = make({"host": "127.0.0.1"} | options).options
    assert (chosen.security, chosen.server_port) == (security, port)


@pytest.mark.parametrize(
    ("host", "leaves"),
    [("localhost", False), ("127.0.0.2", False), ("::1", False), ("smtp.example.com", True)],
)
def test_mail_to_a_catcher_on_loopback_stays_on_the_machine(host, leaves):
    assert make({"host": host, "port": 1025}).leaves_machine is leaves


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"from": "Shop"}, "`from`"),
        ({"username": "shop"}, "`password`"),
        ({"host": "localhost:587"}, "host"),
        ({"ca_file": "missing.pem"}, "`ca_file`"),
    ],
)
def test_a_bad_option_is_named(options, named):
    with pytest.raises(ConfigError, match=named):
        make({"host": "127.0.0.1"} | options)
