"""Return paths, and what is read in the mails that come back to them."""

import pytest

from tests.providers.test_smtp import connected, mail, make
from tests.support.reports import bounce, complaint, letter, recipient, report
from tidings.config import ConfigError
from tidings.model.problems import Unauthorized
from tidings.providers import Callback
from tidings.providers.conformance import make_provider

SECRET = "0123456789abcdef-for-bounces"
OPTIONS = {"host": "127.0.0.1", "envelope_from": "bounces@back.example.com", "bounce_secret": SECRET}
SMTP = make(OPTIONS)
PATH = SMTP.pack(mail("0123456789abcd01", attempt=2)).envelope.sender
ADA, BOB = "ada@example.com", "bob@example.com"

EXIM = """This message was created automatically by mail delivery software.

A message that you sent could not be delivered to one or more of its
recipients. This is a permanent error. The following address(es) failed:

  ada@example.com
    host mx.example.com [192.5.1.1]
    SMTP error from remote mail server after RCPT TO:<ada@example.com>:
    552 5.2.2 Over quota
  bob@example.com
    550 User unknown

------ This is a copy of the message, including all the headers. ------
"""
QMAIL = """Hi. This is the qmail-send program at mx.example.com.
This is a permanent error; I've given up.

<ada@example.com>:
No mailbox here by that name. (#5.1.1)

--- Below this line is a copy of the message.
"""
DELAY = """This message was created automatically by mail delivery software.
A message that you sent has not yet been delivered to one or more of its recipients.

The address to which the message has not yet been delivered is:

  ada@example.com
    450 4.1.1 User unknown

No action is required on your part.
"""


async def receipts(text, query="", smtp=SMTP):
    body = text.encode() if isinstance(text, str) else text
    return await smtp.receipts(Callback(url=f"http://localhost/v1/receipts/main{query}", headers={}, body=body))


async def events(text):
    return [(each.event, each.address) for each in await receipts(text)]


async def test_an_envelope_sender_of_its_own_leaves_from_alone():
    async with connected({"envelope_from": "bounces@back.example.com"}) as (smtp, server):
        await smtp.send(mail())
    assert [(got.sender, got.parsed["From"]) for got in server.mails] == [
        ("bounces@back.example.com", "Shop <hello@example.com>")
    ]


@pytest.mark.parametrize("spelt", [str, str.upper])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
async def test_a_bounce_names_its_delivery_and_attempt(spelt, line_end):
    piped = "From MAILER-DAEMON  Tue Jan  1 09:00:00 2030\n" + bounce(spelt(PATH))
    [got] = await receipts(piped.replace("\n", line_end))
    assert (got.event, got.delivery, got.attempt, got.address) == ("bounced", "dlv_0123456789abcd01", 2, ADA)
    assert got.detail == "smtp; 550 5.1.1 No such user"


async def test_the_return_path_may_come_beside_the_mail():
    assert len(await receipts(bounce("bounces@back.example.com"), f"?to={PATH.replace('+', '%2B')}")) == 1


@pytest.mark.parametrize(
    "path",
    [
        "bounces@back.example.com",
        PATH.replace("abcd01", "abcd02"),
        PATH.replace("-2-", "-1-"),
        make(OPTIONS | {"bounce_secret": "another-secret-altogether"}).pack(mail()).envelope.sender,
        make_provider("smtp", OPTIONS | {"from": "a@example.com"}).pack(mail()).envelope.sender,
    ],
    ids=["bare", "other delivery", "other attempt", "other secret", "other provider"],
)
async def test_a_return_path_that_we_did_not_make_is_refused(path):
    with pytest.raises(Unauthorized, match="no return path"):
        await receipts(bounce(path))


async def test_an_older_secret_still_verifies_and_none_verifies_nothing():
    rotated = make(OPTIONS | {"bounce_secret": ["the-secret-that-signs-now", SECRET]})
    assert len(await receipts(bounce(PATH), smtp=rotated)) == 1
    with pytest.raises(Unauthorized, match="bounce_secret` to take receipts"):
        await receipts(bounce(PATH), smtp=make({"host": "127.0.0.1"}))


@pytest.mark.parametrize(
    ("status", "words", "event"),
    [
        ("5.1.1", "", "bounced"),
        ("5.1.10", "550 5.1.10 RESOLVER.ADR.RecipientNotFound", "bounced"),
        ("5.0.0", "550-5.1.1 The account that you tried to reach\n 550 5.1.1 does not exist", "bounced"),
        ("5.0.0", "550 No such user here", "bounced"),
        ("5.2.2", "552 5.2.2 Mailbox full", "soft_bounced"),
        ("4.4.1", "connect to mx.example.com[192.5.1.1]:25: Connection timed out", "soft_bounced"),
        ("5.4.4", "Host or domain name not found", "soft_bounced"),
        ("5.5.0", "550 5.5.0 Requested action not taken: mailbox unavailable", "soft_bounced"),
        ("4.1.1", "450 4.1.1 User unknown", "failed"),
        ("5.7.1", "550 5.7.1 Looks like spam", "failed"),
        ("5.7.26", "550 5.7.26 Unauthenticated mail", "failed"),
        ("5.1.1", "550 5.1.1 <hello@example.com>: Sender address rejected: User unknown", "failed"),
        ("5.0.0", "550 Blocked 5.1.1.9", "failed"),
    ],
)
async def test_only_a_missing_mailbox_is_a_hard_bounce(status, words, event):
    assert await events(bounce(PATH, recipient(status=status, words=words))) == [(event, ADA)]


async def test_each_recipient_of_a_report_is_read_by_its_original_address():
    forwarded = recipient("home@example.net", more=f"Original-Recipient: rfc822;<{BOB}>\n")
    late = recipient("zoe@example.com", "4.4.1", "", "delayed")
    assert await events(bounce(PATH, recipient(status="5.2.2", words=""), late, forwarded)) == [
        ("soft_bounced", ADA),
        ("bounced", BOB),
    ]


async def test_an_international_report_is_read_too():
    text = bounce(PATH, recipient("zoë@example.com").replace("rfc822", "utf-8"), kind="global-delivery-status")
    assert await events(text) == [("bounced", "zoë@example.com")]


async def test_a_bounce_in_prose_is_read_by_its_servers_layout():
    exim = letter(PATH, EXIM, headers=f"X-Failed-Recipients: {ADA}, {BOB}\n")
    assert await events(exim) == [("soft_bounced", ADA), ("bounced", BOB)]
    assert await events(letter(PATH, QMAIL, "MAILER-DAEMON@mx.example.com", "failure notice")) == [("bounced", ADA)]


async def test_a_complaint_is_found_by_the_mail_that_it_encloses():
    assert await events(complaint(PATH)) == [("complained", None)]
    assert await events(complaint(PATH, more=f"\nOriginal-Rcpt-To: <{BOB}>")) == [("complained", BOB)]


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(letter(PATH, "I am away until Monday.", ADA, "Automatic reply: Hi"), id="auto-reply"),
        pytest.param(letter(PATH, QMAIL, ADA, "Out of office"), id="auto-reply that reads like a bounce"),
        pytest.param(letter(PATH, f"{ADA} has left. No such user.", "postmaster@example.com"), id="postmaster's reply"),
        pytest.param(bounce(PATH, recipient(action="delayed", status="4.1.1")), id="delay"),
        pytest.param(letter(PATH, DELAY, subject="Warning: message delayed 24 hours"), id="delay in prose"),
        pytest.param(letter(PATH, DELAY, subject="Notice"), id="delay in prose, untitled"),
        pytest.param(bounce(PATH, recipient(action="relayed", status="2.0.0")), id="relayed"),
        pytest.param(report(PATH, "disposition-notification", "Disposition: displayed", sender=ADA), id="read"),
        pytest.param(letter(PATH, bounce(PATH), ADA, headers="Content-Type: message/rfc822\n"), id="forwarded bounce"),
        pytest.param(complaint(PATH, "not-spam"), id="not spam"),
        pytest.param(complaint(PATH, "auth-failure"), id="DMARC report"),
        pytest.param(PATH.encode() + bytes(range(256)), id="not mail"),
        pytest.param(f"To: {PATH}\n" + "Content-Type: message/rfc822\n\n" * 3000, id="nested without end"),
    ],
)
async def test_anything_else_is_no_bounce(text):
    assert await events(text) == []


async def test_a_return_path_is_not_repeated_in_the_timeline():
    [got] = await receipts(bounce(PATH, recipient(words=f"550 <{PATH}> is blocked")))
    async with connected(OPTIONS) as (smtp, server):
        server.script("MAIL", f"553 <{PATH}> is not yours")
        outcome = await smtp.send(mail())
    assert all("<bounces+[hidden]@back.example.com>" in each.detail for each in (got, outcome))


def test_the_longest_return_path_fits_an_address():
    smtp = make(OPTIONS | {"envelope_from": "b" * 20 + "@example.com"})
    assert smtp.pack(mail("f" * 16, attempt=99_999)).envelope.sender.index("@") == 64


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"envelope_from": None}, "needs an `envelope_from`"),
        ({"envelope_from": "b" * 21 + "@example.com"}, "at most 20"),
        ({"envelope_from": "bounces"}, "`envelope_from` is not an email address"),
        ({"envelope_from": "zoë@example.com"}, "ASCII"),
        ({"bounce_secret": "short"}, "16 characters"),
    ],
)
def test_a_bad_option_is_named(options, named):
    with pytest.raises(ConfigError, match=named):
        make(OPTIONS | options)
