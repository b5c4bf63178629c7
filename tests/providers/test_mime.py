"""Whatever goes into a mail, the stdlib's parser reads the same back out."""

import email
import email.policy
import re
from email.header import decode_header, make_header

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tidings.model.mailboxes import Mailbox, check_header, one_line, parse_mailbox
from tidings.model.messages import Attachment, Message
from tidings.model.problems import Invalid
from tidings.model.templates import Content
from tidings.providers.email.mail import Composer
from tidings.providers.email.mime import assemble

COMPOSER = Composer(sender="Shop <hello@example.com>", reply_to="help@example.com")
HEADERS = ["From", "To", "Reply-To", "Subject", "Date", "Message-ID", "Auto-Submitted", "MIME-Version"]
AWKWARD = [
    "\r\n",
    "\n",
    "\r",
    "\nBcc: eve@example.com",
    "\n.\n",
    ".",
    "." * 80,
    ">",
    " ",
    "\t",
    "=",
    '"',
    "\\",
    "<",
    ",",
    "\x00",
]
AWKWARD += [
    "=?utf-8?q?x?=",
    "\n--=_tidings_alternative--\n",
    "é",
    "注文",
    "😀",
    "שלום",
    "x" * 75,
    "word " * 250,
]

quick = settings(max_examples=120, derandomize=True, deadline=None, database=None)
texts = st.lists(st.sampled_from(AWKWARD) | st.text(max_size=20), max_size=8).map("".join)


def build(to="ada@example.com", name=None, attachments=(), unsubscribe_url=None, now=1_800_000_000_000, **content):
    message = Message(
        id="dlv_1",
        notification="ntf_1",
        channel="email",
        to=to,
        name=name,
        content=Content(**content),
        attachments=list(attachments),
        unsubscribe_url=unsubscribe_url,
    )
    raw = assemble(COMPOSER.compose(message), now)
    *lines, rest = raw.split(b"\r\n")
    assert rest == b""
    assert all(len(line) <= 998 and not re.search(rb"[\r\n\x00]", line) for line in lines)
    assert not [line for line in lines if line.startswith(b".")]
    assert raw.isascii() or not to.isascii()
    parsed = email.message_from_string(raw.decode(), policy=email.policy.default)
    assert not [part.defects for part in parsed.walk() if part.defects]
    return raw, parsed


def lines_of(text):
    return re.split(r"\r\n|\r|\n", text)


def names_in(parsed):
    return [name for name in parsed if not name.startswith("Content-")]


@quick
@given(texts)
def test_any_subject_comes_back_as_one_line_and_adds_no_header(subject):
    _, parsed = build(subject=subject, text="Hi")
    assert parsed["Subject"] == one_line(subject)
    assert names_in(parsed) == HEADERS


@quick
@given(texts)
def test_any_name_stays_a_name(name):
    raw, parsed = build(name=name, text="Hi")
    [recipient] = parsed["To"].addresses
    assert recipient.addr_spec == "ada@example.com"
    assert names_in(parsed) == HEADERS
    header = email.message_from_bytes(raw)["To"]
    # The newer parser keeps the space between two encoded words of a name, against RFC 2047 section 6.2.
    encoded = header.startswith("=?")
    read = str(make_header(decode_header(header.rpartition("\r\n")[0]))) if encoded else recipient.display_name
    assert read == one_line(name)[:255].strip()


@quick
@given(texts, texts)
@example("x" * 1500, "<p>" + "é" * 1500)
@example("trailing \nspace ", "")
def test_any_text_and_html_come_back_the_same(text, html):
    _, parsed = build(text=text, html=html)
    bodies = {part.get_content_type(): part.get_content() for part in parsed.walk() if not part.is_multipart()}
    expected = {kind: body for kind, body in [("text/plain", text), ("text/html", html)] if body}
    assert [(kind, lines_of(body)) for kind, body in bodies.items()] == [
        (kind, lines_of(body)) for kind, body in (expected or {"text/plain": ""}).items()
    ]


@quick
@given(st.lists(texts, min_size=2, max_size=6), st.lists(texts, min_size=4, max_size=4))
def test_mails_that_share_most_of_their_text_each_keep_their_own(shared, values):
    for value in values:
        html = value.join(f"<p>{'Dear reader. ' * 30}{each}</p>" for each in shared)
        assert lines_of(build(html=html)[1].get_content()) == lines_of(html)


@pytest.mark.parametrize("end", ["x", "=", "é", ".", " "])
def test_a_minified_page_makes_no_line_over_76(end):
    for length in range(300, 380):
        html = f"{'x' * length}>{'y' * length}{end}"
        raw, parsed = build(html=html)
        assert max(map(len, raw.split(b"\r\n"))) <= 76
        assert parsed.get_content() == html


@quick
@given(st.lists(st.tuples(texts, st.binary(max_size=300)), min_size=1, max_size=3))
@example([("😀" * 255, b"\r\n\n\r")])
def test_any_attachment_keeps_its_bytes_and_its_name(files):
    _, parsed = build(text="Hi", html="<p>Hi", attachments=[Attachment(name[:255], data) for name, data in files])
    shape = [part.get_content_type() for part in parsed.walk()]
    assert shape[:4] == ["multipart/mixed", "multipart/alternative", "text/plain", "text/html"]
    read = [(part["Content-Disposition"].params["filename"], part.get_content()) for part in parsed.iter_attachments()]
    assert read == [(one_line(name[:255]) or "attachment", data) for name, data in files]


@pytest.mark.parametrize(
    ("given_type", "sent"),
    [
        ("text/csv; charset=utf-8", "text/csv"),
        ("application/pdf\n", "application/pdf"),
        ("multipart/mixed; boundary=x", "application/octet-stream"),
        ("tëxt/plain", "application/octet-stream"),
    ],
)
def test_an_attachments_type_cannot_reshape_the_mail(given_type, sent):
    _, parsed = build(text="Hi", attachments=[Attachment("a", b"1,2", given_type)])
    [part] = parsed.iter_attachments()
    assert (part.get_content_type(), part.get_payload(decode=True)) == (sent, b"1,2")


def test_lines_with_encoded_words_fit_76_characters():
    raw, _ = build(subject="注文" * 100, name="Zoë " * 40, text="Hi")
    assert max(len(line) for line in raw.split(b"\r\n") if b"=?" in line) <= 76


def test_the_message_id_depends_on_the_delivery_and_not_on_the_time():
    (_, first), (_, second) = build(now=0), build(now=90_000_000)
    assert first["Message-ID"] == second["Message-ID"] == "<dlv_1@example.com>"
    assert second["Date"] == "Fri, 02 Jan 1970 01:00:00 +0000"


def test_the_contents_sender_and_reply_to_replace_the_configured_ones():
    _, parsed = build(sender="Thé, Inc. <tea@tea.example>", reply_to="pat@tea.example")
    [sender] = parsed["From"].addresses
    assert (sender.display_name, sender.addr_spec) == ("Thé, Inc.", "tea@tea.example")
    assert parsed["Reply-To"] == "pat@tea.example"
    _, parsed = build(sender=" ", reply_to="")
    assert (parsed["From"], parsed["Reply-To"]) == ("Shop <hello@example.com>", "help@example.com")


def test_an_unsubscribe_link_cannot_leave_its_header():
    _, parsed = build(unsubscribe_url="https://example.com/u/é>\r\nBcc: eve@example.com")
    assert parsed["List-Unsubscribe"] == "<https://example.com/u/%C3%A9%3E%0D%0ABcc:%20eve@example.com>"
    with pytest.raises(Invalid, match="public_url"):
        build(unsubscribe_url="https://example.com/" + "x" * 1000)


@pytest.mark.parametrize(
    ("typed", "mailbox"),
    [
        (" tidings@localhost ", Mailbox("tidings@localhost")),
        ("<a@example.com>", Mailbox("a@example.com")),
        ('"Tea, \\"Inc.\\"" <a@example.com>', Mailbox("a@example.com", 'Tea, "Inc."')),
        ("Pat <3 <a@example.com>", Mailbox("a@example.com", "Pat <3")),
        ("a@straße.de", Mailbox("a@xn--strae-oqa.de")),
    ],
)
def test_a_sender_is_read_as_people_type_it(typed, mailbox):
    assert parse_mailbox(typed, "from") == mailbox


@pytest.mark.parametrize(
    "typed",
    ["Shop", "a@b.example, c@d.example", "A <a@b.example>, C <c@d.example>", "a@b.example\nBcc: c@d.example"],
)
def test_anything_but_one_address_is_refused_by_name(typed):
    with pytest.raises(Invalid, match="`reply_to`"):
        build(reply_to=typed)


@pytest.mark.parametrize("name", ["", "X Order", "X-Order:", "X-A\n", "X-A\r\nBcc", "Größe", "X" * 77])
def test_a_malformed_header_name_is_refused(name):
    with pytest.raises(Invalid, match=r"`email\.headers`.* is not a header's name"):
        check_header(name, "email.headers")


def test_every_header_that_we_set_is_refused_in_any_case():
    _, parsed = build(text="Hi", unsubscribe_url="https://example.com/u/1")
    for name in [*parsed, "Bcc", "Return-Path", "DKIM-Signature"]:
        with pytest.raises(Invalid, match=f"{name.swapcase()}, which Tidings sets itself"):
            check_header(name.swapcase(), "email.headers")
    check_header("List-Id", "email.headers")
