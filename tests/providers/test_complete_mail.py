"""Copies, headers, threads and inline images, on each adapter."""

import email
import email.policy
from base64 import b64decode

import pytest
from botocore.session import Session
from botocore.validate import validate_parameters
from hypothesis import given
from msgspec.structs import replace
from sendgrid.helpers import mail as sdk

from tests.providers import test_postmark, test_sendgrid, test_ses
from tests.providers.test_mime import HEADERS, build, names_in, quick, texts
from tests.providers.test_smtp import UNVERIFIED, connected, either_way
from tidings.model.mailboxes import one_line
from tidings.model.messages import Attachment
from tidings.model.problems import Invalid
from tidings.model.templates import Content
from tidings.providers.conformance import Answer, sample_message

aws_config = test_ses.aws_config

PNG = b64decode("iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP4z8DwHwAFAAH/VscvDQAAAABJRU5ErkJggg==")
LOGO, INVOICE = Attachment("l.png", PNG, "image/png", "logo"), Attachment("1042.pdf", b"%PDF", "application/pdf")
COPIES = ["zoe@example.com", "bob@example.com", "Books@example.com"]
CONTENT = Content(
    subject="Invoice 1042",
    text="Attached.",
    html='<img src="cid:logo">',
    cc=["Zoë Roe <zoe@example.com>", "", "ADA@example.com", "bob@example.com"],
    bcc=["Books@example.com", "Bob <bob@example.com>"],
    headers={"X-Order": "1042", "X-Shop": "Café", "X-Empty": " "},
    thread="order 1042",
)
INVOICED = sample_message("email", "ada@example.com", content=CONTENT, attachments=[LOGO, INVOICE])


def shape(parsed):
    return [part.get_content_type() for part in parsed.walk()]


def check_whole(parsed):
    assert parsed["Cc"] == "Zoë Roe <zoe@example.com>, bob@example.com"
    assert "books@" not in parsed.as_string().lower()
    assert (parsed["X-Order"], parsed["X-Shop"], parsed["X-Empty"]) == ("1042", "Café", None)
    assert parsed["References"] == parsed["In-Reply-To"] == build(thread=CONTENT.thread)[1]["References"]
    alternative = ["multipart/alternative", "text/plain", "multipart/related", "text/html", "image/png"]
    assert shape(parsed) == ["multipart/mixed", *alternative, "application/pdf"]
    *_, logo, _ = parsed.walk()
    assert (logo["Content-ID"], logo.get_content_disposition(), logo.get_content()) == ("<logo>", "inline", PNG)


def asked_headers():
    first = str(build(thread=CONTENT.thread)[1]["References"])
    return {"X-Order": "1042", "X-Shop": "=?utf-8?b?Q2Fmw6k=?=", "References": first, "In-Reply-To": first}


@quick
@given(texts, texts, texts)
def test_any_header_thread_and_copys_name_stay_in_their_places(value, thread, name):
    name = one_line(name)[:200].replace("@", "")
    _, parsed = build(headers={"X-Note": value}, thread=thread, cc=[f"{name} <zoe@example.com>"])
    assert (parsed["X-Note"] or "") == one_line(value)
    assert [each.addr_spec for each in parsed["Cc"].addresses] == ["zoe@example.com"]
    assert set(names_in(parsed)) <= {*HEADERS, "Cc", "X-Note", "References", "In-Reply-To"}


def test_mails_share_a_reference_exactly_where_they_share_a_thread():
    contents = [{"thread": "task 9"}, {"thread": "task 9", "sender": "a@tea.example"}, {"thread": "task 10"}, {}]
    first, again, other, none = (build(**each)[1]["References"] for each in contents)
    assert first == again != other
    assert none is None


def test_the_id_of_a_list_stays_readable_after_a_name_with_accents():
    raw, parsed = build(headers={"List-Id": "Nouveautés <news.example.com>"})
    assert b"<news.example.com>" in raw
    assert parsed["List-Id"] == "Nouveautés <news.example.com>"


@pytest.mark.parametrize(
    ("content", "cause"),
    [({"headers": {"bcc": "eve@example.com"}}, "Use `bcc`"), ({"cc": ["Accounts"]}, "`cc` is not an email address")],
)
def test_what_cannot_be_sent_is_refused_by_name(content, cause):
    with pytest.raises(Invalid, match=cause):
        build(**content)


@pytest.mark.parametrize(
    ("filename", "content_id", "html"),
    [
        ("logo.png", None, '<img src="cid:logo.png">'),
        ("logo.png", None, "<IMG SRC=CID:logo.png>"),
        ("logo.png", None, '<td style="background:url(cid:logo.png)">'),
        ("logo.png", None, '<td style="background:url(&quot;cid:logo.png&quot;)">'),
        ("Thé & co.png", None, "<img src='cid:Thé &amp; co.png'>"),
        ("Thé & co.png", None, '<img src="cid:Th%C3%A9%20%26%20co.png">'),
        ("logo.png", "<a1@shop>", '<img src="cid:a1@shop">'),
        ("logo.png", "a1", '<img src="cid:a1"><img src="cid:logo.png">'),
    ],
)
def test_an_image_is_found_by_its_id_or_its_name(filename, content_id, html):
    _, parsed = build(html=html, attachments=[Attachment(filename, PNG, "image/png", content_id)])
    assert shape(parsed) == ["multipart/related", "text/html", "image/png"]
    page, image = parsed.iter_parts()
    assert page.get_content().count(f"cid:{image['Content-ID'].strip('<>')}") == html.lower().count("cid:")
    assert image.get_filename() == filename


@pytest.mark.parametrize("html", [None, "<p>Lucid:logo, cid:logo", '<img src="cid:logo2">'])
def test_an_image_that_is_not_shown_is_attached(html):
    _, parsed = build(text="Hi", html=html, attachments=[LOGO])
    [image] = parsed.iter_attachments()
    assert (image.get_content_disposition(), image["Content-ID"]) == ("attachment", None)


@either_way
async def test_smtp_carries_it_all(pipelining):
    async with connected(pipelining=pipelining) as (smtp, server):
        outcome = await smtp.send(INVOICED)
    [got] = server.mails
    assert (outcome.verdict, outcome.detail, got.to, got.copies) == ("accepted", None, "ada@example.com", COPIES)
    check_whole(got.parsed)


@either_way
async def test_a_refused_copy_does_not_fail_the_mail(pipelining):
    async with connected(pipelining=pipelining) as (smtp, server):
        server.script("RCPT", "550 5.1.1 Unknown", to="Books@example.com")
        server.script("RCPT", "452 4.2.2 Full", to="zoe@example.com")
        outcome = await smtp.send(INVOICED)
    assert (outcome.verdict, outcome.gone_copies) == ("accepted", ("books@example.com",))
    assert "zoe@example.com was refused with 452 4.2.2 Full" in outcome.detail
    assert [got.copies for got in server.mails] == [["bob@example.com"]]


@either_way
async def test_copies_wait_for_the_recipient_so_that_they_get_it_once(pipelining):
    async with connected(pipelining=pipelining) as (smtp, server):
        server.script("RCPT", "450 4.2.0 Greylisted", to="ada@example.com")
        assert [(await smtp.send(INVOICED)).verdict for _ in range(2)] == ["deferred", "accepted"]
    assert [(got.to, got.copies) for got in server.mails] == [("ada@example.com", COPIES)]


async def test_a_gone_copy_is_reported_though_the_mail_then_fails():
    async with connected() as (smtp, server):
        server.script("RCPT", "550 5.1.1 Unknown", to="bob@example.com")
        server.script("message", "451 4.3.0 Later")
        outcome = await smtp.send(INVOICED)
    assert (outcome.verdict, outcome.gone_copies) == ("temporary", ("bob@example.com",))


async def test_a_copy_outside_a_sandbox_is_no_fault_of_the_account():
    async with connected() as (smtp, server):
        server.script("message", f"{UNVERIFIED} bob@example.com")
        assert (await smtp.send(INVOICED)).verdict == "restricted"


async def test_ses_carries_it_all(provider, server):
    server.answer = test_ses.SENT
    await provider("ses", **test_ses.OPTIONS | test_ses.KEYS, endpoint=server.address).send(INVOICED)
    sent = server.requests[0].json()
    validate_parameters(sent, Session().get_service_model("sesv2").operation_model("SendEmail").input_shape)
    assert sent["Destination"] == {"ToAddresses": [INVOICED.to], "CcAddresses": COPIES[:2], "BccAddresses": COPIES[2:]}
    check_whole(email.message_from_bytes(b64decode(sent["Content"]["Raw"]["Data"]), policy=email.policy.default))


async def test_sendgrid_is_asked_as_its_sdk_would_ask(provider, server):
    server.answer = Answer(202)
    await provider("sendgrid", **test_sendgrid.OPTIONS, endpoint=server.address).send(INVOICED)

    theirs = sdk.Mail("hello@example.com", INVOICED.to)
    theirs.cc, theirs.bcc = [sdk.Cc(COPIES[0], "Zoë Roe"), sdk.Cc(COPIES[1])], sdk.Bcc(COPIES[2])
    sent = server.requests[0].json()
    assert sent["personalizations"] == theirs.get()["personalizations"]
    logo, invoice = sent["attachments"]
    assert logo == sdk.Attachment(logo["content"], "l.png", "image/png", "inline", "logo").get()
    assert invoice == sdk.Attachment("JVBERg==", "1042.pdf", "application/pdf").get()
    assert sent["headers"].items() >= asked_headers().items()


async def test_postmark_carries_it_all(provider, server):
    server.answer = test_postmark.SENT
    await provider("postmark", **test_postmark.OPTIONS, endpoint=server.address).send(INVOICED)
    sent = server.requests[0].json()
    assert (sent["Cc"], sent["Bcc"]) == ('"Zoë Roe" <zoe@example.com>, bob@example.com', "Books@example.com")
    assert [each.get("ContentID") for each in sent["Attachments"]] == ["cid:logo", None]
    assert {each["Name"]: each["Value"] for each in sent["Headers"]}.items() >= asked_headers().items()


@pytest.mark.parametrize(
    ("inactive", "verdict", "suppress"),
    [("bob@example.com", "accepted", None), ("bob@example.com, ada@example.com", "rejected", "unsubscribed")],
)
async def test_an_inactive_copy_at_postmark_is_not_held_against_the_recipient(
    provider, server, inactive, verdict, suppress
):
    server.answer = test_postmark.error(
        0, f"Message OK, but will not deliver to these inactive addresses: {inactive}.", 200
    )
    outcome = await provider("postmark", **test_postmark.OPTIONS, endpoint=server.address).send(INVOICED)
    assert (outcome.verdict, outcome.suppress, outcome.gone_copies) == (verdict, suppress, ())


async def test_a_gateway_gets_the_fields_as_they_are(provider, server):
    await provider("http", url=server.address).send(INVOICED)
    sent = server.requests[0].json()["data"]
    asked = {name: getattr(CONTENT, name) for name in ("cc", "bcc", "headers", "thread")}
    assert sent["content"].items() >= asked.items()
    assert [each.get("content_id", "absent") for each in sent["attachments"]] == ["logo", "absent"]


@pytest.mark.parametrize("field", ["cc", "bcc", "headers", "thread", "content_id"])
async def test_an_adapter_that_cannot_carry_one_refuses_the_mail(provider, server, field):
    content = Content(text="Hi", html=CONTENT.html)
    files = [LOGO] if field == "content_id" else []
    content = content if files else replace(content, **{field: getattr(CONTENT, field)})
    apprise = provider("apprise", url=server.address.replace("http", "json") + "/{to}")
    outcome = await apprise.send(replace(INVOICED, content=content, attachments=files))
    assert (outcome.verdict, server.requests) == ("rejected", [])
    assert f"cannot carry `{field}`" in outcome.detail


async def test_apprise_does_not_drop_an_attachment_in_silence(provider, server):
    apprise = provider("apprise", url=server.address.replace("http", "json") + "/{to}")
    outcome = await apprise.send(sample_message("email", "ada@example.com", attachments=[INVOICE]))
    assert (outcome.verdict, server.requests) == ("rejected", [])
