"""Mail arrives as it was written, whether it came by SMTP or as `mime_base64`."""

import json
from base64 import b64decode, b64encode
from email.message import EmailMessage
from email.policy import SMTP

import pytest

from tests.providers.test_dkim import BOTH, verified
from tests.smtp_intake.support import Site
from tests.support.harness import problem

pytestmark = pytest.mark.store("sqlite")

PUBLIC = {"server": {"public_url": "https://notify.example.com"}}
ADA = {"email": "ada@example.com"}


def whole_mail():
    mail = EmailMessage(SMTP)
    mail["From"], mail["Reply-To"] = "Zoë's Wiki <wiki@example.com>", "help@example.com"
    mail["To"], mail["Cc"] = '"Lovelace, Ada" <ada@example.com>, bo@example.com', "cy@example.com"
    mail["Subject"], mail["Date"] = "Grüße", "Wed, 13 Jan 2027 09:00:00 +0100"
    mail["Message-ID"], mail["In-Reply-To"] = "<2@wiki.example>", "<1@wiki.example>"
    mail["References"], mail["X-Page"] = "<0@wiki.example> <1@wiki.example>", "7"
    mail.set_content("Grüße\n.\n..two dots\nFrom here\n", cte="8bit")
    mail.add_alternative('<form><img src="cid:logo@wiki"></form>', subtype="html", charset="latin-1")
    mail.get_payload()[1].add_related(b"\x89PNG", "image", "png", cid="<logo@wiki>")
    mail.add_attachment(b"%PDF\x00", "application", "pdf", filename="Übersicht.pdf")
    mail.add_attachment("BEGIN:VCALENDAR\n", subtype="calendar", params={"method": "REQUEST"})
    return b"Keywords: folded\r\n\twith a tab\r\n" + mail.as_bytes()


def written(data, **fields):
    return {"to": ADA, "mime_base64": b64encode(data).decode(), **fields}


async def test_each_recipient_gets_every_byte_but_what_must_stay_hidden(world):
    site, data = await Site.start(world), whole_mail()
    everyone = ["ada@example.com", "audit@example.com", "bo@example.com", "cy@example.com"]

    await site.send(
        b"BCC: Audit\r\n <audit@example.com>\r\nX-Tidings-Kind: login\r\n" + data, *everyone, "ADA@example.com"
    )

    mails = await site.arrived()
    assert sorted((each.to.lower(), each.copies, each.raw) for each in mails) == [(to, [], data) for to in everyone]
    assert all(each.sender == "wiki@example.com" and "BODY=8BITMIME" in each.options for each in mails)


async def test_it_is_signed_and_gains_a_way_to_unsubscribe_where_its_kind_has_one(world):
    world.clock.set("2026-06-01T12:00:00Z")  # dkimpy refuses a signature from the future.
    site, data = await Site.start(world, provider={"dkim": BOTH}), whole_mail()

    await site.send(b"X-Tidings-Kind: orders\r\n" + data)

    [mail] = await site.arrived()
    assert mail.raw.endswith(data)
    assert len(verified(mail.raw)) == 2
    assert "/u/" in mail.parsed["List-Unsubscribe"]


@pytest.mark.parametrize(
    ("data", "subject"),
    [
        (b"Subject: Backup failed\n\n.\nDisk full", "Backup failed"),
        (b"From root Wed Jan 13\nFrom: root (Cron Daemon)\rsubject : Backup failed\n.\nDisk full\n", None),
        (b"\n.\nDisk full", None),
    ],
)
async def test_what_an_old_program_leaves_out_is_added(world, data, subject):
    site = await Site.start(world)

    await site.node.send(**written(data, kind="login"))

    [mail] = await site.arrived()
    assert mail.raw.endswith(b"\r\n\r\n.\r\nDisk full\r\n")
    assert mail.parsed.get_all("From") == ["Shop <hello@example.com>"]
    assert mail.parsed["Date"]
    assert mail.parsed["Message-ID"].startswith("<dlv_")
    assert mail.parsed["Subject"] == subject


async def test_a_provider_that_takes_fields_is_given_its_parts(tidings, gateway):
    await tidings.read(await tidings.send(**written(b"Bcc: audit@example.com\r\n" + whole_mail())))

    [sent] = gateway.taken
    assert sent["content"] == {
        "subject": "Grüße",
        "from": '"Zoë\'s Wiki" <wiki@example.com>',
        "reply_to": "help@example.com",
        "text": "Grüße\n.\n..two dots\nFrom here\n",
        "html": '<form><img src="cid:logo@wiki"></form>\n',
        "headers": {
            "Keywords": "folded with a tab",
            "Message-ID": "<2@wiki.example>",
            "In-Reply-To": "<1@wiki.example>",
            "References": "<0@wiki.example> <1@wiki.example>",
            "X-Page": "7",
        },
    }
    assert [(each["filename"], each["content_type"], each.get("content_id")) for each in sent["attachments"]] == [
        ("attachment.png", "image/png", "<logo@wiki>"),
        ("Übersicht.pdf", "application/pdf", None),
        ("attachment.ics", "text/calendar; charset=utf-8; method=REQUEST", None),
    ]
    assert b64decode(sent["attachments"][1]["content_base64"]) == b"%PDF\x00"
    assert b"audit" not in b64decode(sent["mime_base64"])


async def test_postmark_gets_the_threading_and_only_the_recipient_and_ses_the_whole_mail(world):
    far = await world.gateway()
    far.answer = (200, {}, '{"ErrorCode": 0, "MessageID": "1", "MessageId": "1"}')
    common = {"endpoint": far.url, "from": "hello@example.com"}
    postmark = {"type": "postmark", "server_token": "token-of-the-server", **common}
    ses = {"type": "ses", "region": "eu-west-1", "access_key_id": "AKIATEST", "secret_access_key": "s" * 40, **common}
    data = whole_mail()

    for provider in (postmark, ses):
        node = await world.start(
            providers={"hosted": provider}, channels={"email": {"providers": ["hosted"]}}, **PUBLIC
        )
        assert await node.fate(await node.send(**written(data, kind="login"))) == ("sent", None)
        await node.stop()

    by_postmark, by_ses = (json.loads(each.body) for each in far.calls)
    headers = {each["Name"]: each["Value"] for each in by_postmark["Headers"]}
    assert (by_postmark["To"], by_postmark.get("Cc")) == ('"Lovelace, Ada" <ada@example.com>', None)
    assert (headers["Message-ID"], headers["In-Reply-To"]) == ("<2@wiki.example>", "<1@wiki.example>")
    assert by_postmark["Attachments"][0]["ContentID"] == "cid:logo@wiki"
    assert by_ses["Destination"] == {"ToAddresses": ["ada@example.com"]}
    assert b64decode(by_ses["Content"]["Raw"]["Data"]) == data


async def test_a_mail_that_cannot_be_taken_apart_fails_with_the_cause(tidings):
    id = await tidings.send(**written(b"Content-Type: text/plain; charset=klingon\r\n\r\nHello"))

    assert "cannot be taken apart" in str(await tidings.read(id))
    assert await tidings.fate(id) == ("failed", "rejected")


async def test_a_sensitive_mail_is_erased_and_never_quoted(world):
    site = await Site.start(world, kinds={"login": {"sensitive": True}})
    site.smtp.script("message", "554 5.7.1 The text swordfish looks like spam")

    id = await site.node.send(**written(b"Subject: Your code\r\n\r\nIt is swordfish", kind="login"))

    told = str(await site.node.read(id))
    assert "looks like spam" in told
    assert "swordfish" not in told
    assert await site.node.service.runtime.db.read(lambda tx: tx.rows("SELECT * FROM attachments")) == []


async def test_explain_shows_its_subject(tidings, gateway):
    assert "Grüße" in str(await tidings.post("/v1/notifications/explain", **written(whole_mail())))
    assert gateway.calls == []


async def test_what_cannot_be_sent_is_refused_with_the_fix(world):
    node = await world.start(kinds={"daily": {"digest": {"template": "daily", "window": "1h"}}})
    await node.add_template("daily", email={"subject": "News", "text": "{{ count }}"})

    for request, status, words in [
        (written(b""), 422, "is empty"),
        (written(b"Hi", template="daily"), 422, "Leave out `template`"),
        (written(b"Hi", kind="daily"), 422, "cannot hold a whole mail"),
        (written(b"Hi", to={"sms": "+12025550142"}), 422, "No channel is left"),
        (written(b"H\0i"), 422, "NUL"),
        (written(b"X: y\r\n" * 11_000), 413, "headers are over 64 KB"),
    ]:
        assert words in problem(await node.api.post("/v1/notifications", json=request), status)
