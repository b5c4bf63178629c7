"""dkimpy, which we did not write, verifies our signatures."""

from base64 import b64encode

import dkim
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, ed25519
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat
from hypothesis import example, given, settings
from msgspec.structs import replace

from tests.providers import test_fcm
from tests.providers.test_complete_mail import CONTENT, INVOICED
from tests.providers.test_mime import quick, texts
from tests.providers.test_smtp import connected, mail, make
from tidings.config import ConfigError

RSA, ED25519 = test_fcm.KEY, ed25519.Ed25519PrivateKey.generate()
PUBLISHED = {
    b"rsa": b"k=rsa; p=" + b64encode(RSA.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)),
    b"ed": b"k=ed25519; p=" + b64encode(ED25519.public_key().public_bytes_raw()),
}


def pem(key):
    return key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode()


BOTH = [{"selector": "rsa", "key": pem(RSA)}, {"selector": "ed", "key": pem(ED25519)}]
SIGNING = make({"host": "127.0.0.1", "dkim": BOTH})


def verified(raw):
    """The name in DNS of each signature that holds."""
    asked, good = [], []

    def look_up(name, timeout):
        asked.append(name.decode())
        return b"v=DKIM1; " + PUBLISHED[name.partition(b".")[0]]

    for index in range(raw.count(b"DKIM-Signature: v=1")):
        try:
            good += asked[-1:] if dkim.DKIM(raw).verify(index, look_up) else []
        except dkim.ValidationError:
            continue
    return good


async def test_what_arrives_bears_both_signatures():
    async with connected({"dkim": BOTH}) as (smtp, server):
        await smtp.send(replace(INVOICED, name="Zoë", unsubscribe_url="https://n.example/u/" + "t" * 120))
    [got] = server.mails
    assert verified(got.raw) == ["rsa._domainkey.example.com.", "ed._domainkey.example.com."]


async def test_one_key_may_be_a_table_and_a_file(tmp_path):
    (tmp_path / "dkim.pem").write_text(pem(RSA))
    async with connected({"dkim": {"selector": "rsa", "key_file": str(tmp_path / "dkim.pem")}}) as (smtp, server):
        await smtp.send(mail(to="zoë@example.com"))
    assert verified(server.mails[0].raw) == ["rsa._domainkey.example.com."]


@settings(quick, max_examples=40)
@given(texts, texts, texts)
@example("", "", "")
@example("a  b", "\n\n", "text\n\n\n")
def test_any_mail_is_signed_well(subject, note, text):
    message = mail(subject=subject, text=text, name=note)
    message.content.headers = {"Keywords": note, "keywords": subject, **{f"Note-{n}": "x" for n in range(20)}}
    assert len(verified(SIGNING.pack(message).data)) == 2


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"Attached.", b"Pay here."),
        (b"Invoice 1042", b"Invoice 1043"),
        (b"/u/1>", b"/u/2>"),
        (b"List-Unsubscribe=One-Click", b"None"),
        (b"\r\nFrom:", b"\r\nSubject: Pay\r\nFrom:"),
        (b"\r\nFrom:", b"\r\nReply-To: eve@example.net\r\nFrom:"),
    ],
)
def test_a_change_breaks_them(old, new):
    raw = SIGNING.pack(replace(INVOICED, unsubscribe_url="https://n.example/u/1")).data
    assert (len(verified(raw)), verified(raw.replace(old, new))) == (2, [])


def test_what_relays_do_to_headers_does_not():
    raw = SIGNING.pack(INVOICED).data
    relayed = raw.replace(b"X-Order: 1042\r\n", b"").replace(b"Subject: Invoice ", b"subject:  Invoice\r\n\t")
    assert len(verified(b"Received: by relay\r\n" + relayed)) == 2


@pytest.mark.parametrize(
    ("sender", "domain"),
    [("a@tea.example", "tea.example"), ("a@news.Tea.example", "tea.example"), ("a@nottea.example", "example.com")],
)
def test_the_key_of_the_senders_domain_signs(sender, domain):
    smtp = make({"host": "127.0.0.1", "dkim": [BOTH[1], BOTH[1] | {"domain": "tea.example"}]})
    raw = smtp.pack(replace(INVOICED, content=replace(CONTENT, sender=sender))).data
    assert verified(raw) == [f"ed._domainkey.{domain}."]


@pytest.mark.parametrize(
    ("table", "named"),
    [
        ({"selector": "s"}, "`dkim.key_file`"),
        ({"selector": "s", "key": "v=DKIM1; p=MIIB"}, "private RSA or Ed25519 key"),
        ({"selector": "s", "key": pem(ec.generate_private_key(ec.SECP256R1()))}, "private RSA or Ed25519 key"),
        ({"selector": "s; d=other.example", "key": pem(ED25519)}, "selector"),
    ],
    ids=["no key", "public key", "P-256", "selector"],
)
def test_a_bad_key_is_named(table, named):
    with pytest.raises(ConfigError, match=named):
        make({"host": "127.0.0.1", "dkim": table})
