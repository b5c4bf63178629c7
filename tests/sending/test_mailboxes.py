"""`Name <address>` is taken wherever an email address is."""

import msgspec
import pytest

from tests.receipts.support import suppressions
from tests.support.harness import problem
from tests.support.smtp import SmtpServer
from tidings.model.messages import Attachment

HI = {"email": {"subject": "Hi", "text": "Hi"}}


@pytest.mark.parametrize("typed", ["Lovelace, Ada <ada@example.com>", ' "Lovelace, Ada" <ada@EXAMPLE.com> '])
async def test_the_name_in_to_reaches_the_to_header(world, gateway, typed):
    server = await world.stack.enter_async_context(SmtpServer())
    smtp = {"smtp": {"type": "smtp", **server.options}}
    tidings = await world.start(providers=smtp, channels={"email": {"providers": ["smtp"]}})
    id = await tidings.send(to={"email": typed}, content=HI)

    assert [each["to"] for each in (await tidings.read(id))["deliveries"]] == ["ada@example.com"]
    assert [(got.to, got.parsed["To"]) for got in server.mails] == [
        ("ada@example.com", '"Lovelace, Ada" <ada@example.com>')
    ]


async def test_that_name_is_in_the_users_export(tidings):
    await tidings.add_user()
    await tidings.read(await tidings.send(user="ada", to={"email": "Countess <c@example.com>"}, content=HI))
    [exported] = (await tidings.get("/v1/users/ada/export"))["notifications"]
    assert exported["to"] == {"email": "Countess <c@example.com>"}


async def test_a_user_and_a_suppression_keep_the_address(tidings):
    user = await tidings.add_user(name="Ada", email="A. Lovelace <ada@example.com>")
    await tidings.post("/v1/suppressions", channel="email", address="Ada <ADA@example.com>")

    assert (user["name"], user["email"]) == ("Ada", "ada@example.com")
    assert [address.lower() for _, address, _, _ in await suppressions(tidings)] == ["ada@example.com"]
    assert await tidings.fate(await tidings.send(user="ada", content=HI)) == ("skipped", "suppressed")


@pytest.mark.parametrize(
    ("typed", "cause"),
    [("A <a@example.com>, B <b@example.com>", "several addresses"), ("Ada <ada>", "not an email address")],
)
async def test_anything_but_one_mailbox_is_refused(tidings, typed, cause):
    reply = await tidings.api.post("/v1/notifications", json={"to": {"email": typed}, "content": HI})
    assert cause in problem(reply, 422)


async def test_an_attachments_content_id_reaches_the_provider(tidings, gateway):
    files = [{"filename": "l.png", "content_base64": "AA==", "content_type": "image/png", "content_id": "logo"}]
    await tidings.read(await tidings.send(to={"email": "ada@example.com"}, content=HI, attachments=files))
    assert gateway.calls[0].data["attachments"] == files


def test_an_attachment_without_one_is_fingerprinted_as_the_first_release_did():
    encoded = b'{"filename":"a","content_base64":"AA==","content_type":"application/octet-stream"}'
    assert msgspec.json.encode(Attachment("a", b"\0")) == encoded
