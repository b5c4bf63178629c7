"""A receipt about a copy acts on the copy's address, and leaves the delivery and its recipient alone."""

import pytest

from tests.providers import test_ses, test_sns
from tests.receipts.support import post, report, suppressions
from tests.receipts.test_attempts import MAIL
from tests.reliability.support import delivery
from tidings.model.time import to_text
from tidings.providers.conformance import HttpServer

aws_config = test_ses.aws_config

ADA, BOB, ZOE = "ada@example.com", "bob@example.com", "zoe@xn--bcher-kva.de"


COPIED = MAIL | {"content": {"email": MAIL["content"]["email"] | {"cc": [BOB], "bcc": [ZOE]}}}


@pytest.fixture
async def sent(tidings):
    await tidings.add_user()
    id = await tidings.send(**COPIED, kind="marketing")
    return id, (await delivery(tidings, id))["id"]


@pytest.mark.parametrize(
    ("event", "suppressed"),
    [
        ("bounced", [("email", BOB, "bounced", "all")]),
        ("complained", [("email", BOB, "complained", "optional")]),
        ("unsubscribed", [("email", BOB, "unsubscribed", "optional")]),
        *((event, []) for event in ("delivered", "failed", "soft_bounced", "deferred")),
    ],
)
async def test_it_suppresses_the_copy_alone_and_moves_no_status(tidings, gateway, sent, event, suppressed):
    id, dlv = sent
    await report(tidings, event, id=dlv, to="Bob@Example.com")

    assert await suppressions(tidings) == suppressed
    assert await tidings.fate(id) == ("sent", None)
    assert (await tidings.read(id))["timeline"][-1]["detail"] == f"It is about the copy to {BOB}."
    assert await tidings.fate(await tidings.send(**MAIL, kind="marketing")) == ("sent", None)


async def test_each_reader_can_bounce_once(tidings, sent):
    id, dlv = sent
    for address in (BOB, BOB, ZOE, ADA):
        await tidings.world.advance("1s")
        await report(tidings, "bounced", id=dlv, to=address)

    assert sorted(address for _, address, _, _ in await suppressions(tidings)) == [ADA, BOB, "zoe@bücher.de"]
    assert await tidings.fate(id) == ("failed", "bounced")
    assert [each["event"] for each in (await tidings.read(id))["timeline"]].count("receipt.bounced") == 3


async def test_a_complaint_that_names_nobody_holds_for_every_reader(tidings, sent):
    id, dlv = sent
    await report(tidings, "complained", id=dlv)

    assert sorted(each[1:] for each in await suppressions(tidings)) == [
        (address, "complained", "optional") for address in (ADA, BOB, "zoe@bücher.de")
    ]
    assert await tidings.fate(id) == ("sent", None)


@pytest.mark.parametrize("named", ["home@example.net", None])
async def test_a_bounce_that_names_none_of_the_readers_suppresses_nobody(tidings, sent, named):
    id, dlv = sent
    await report(tidings, "bounced", id=dlv, to=named)

    assert (await suppressions(tidings), await tidings.fate(id)) == ([], ("sent", None))
    assert "may be about a copy" in (await tidings.read(id))["timeline"][-1]["detail"]


async def test_a_copys_bounce_that_outruns_its_reference_spares_the_recipient(world, gateway):
    amazon = await world.stack.enter_async_context(HttpServer(test_ses.SENT))
    amazon.routes[test_sns.CERTIFICATE] = test_sns.Answer(200, test_sns.AMAZON.cert_pem.bytes())
    ses = test_sns.OPTIONS | {"type": "ses", "endpoint": amazon.address, "topic_arn": test_sns.TOPIC}
    settings = {"providers": {"ses": ses}, "channels": {"email": {"providers": ["ses"]}}}
    tidings = await world.start(**settings, server={"allow_private": ["127.0.0.1"]})
    await tidings.add_user()
    await tidings.post("/v1/providers/ses/pause")
    id = await tidings.send(**COPIED)
    event = test_sns.bounce("Permanent", emailAddress=BOB) | {
        "mail": {"messageId": "0102-abc", "destination": [ADA, BOB]}
    }
    callback = test_sns.notification(amazon, event, Timestamp=to_text(world.clock.now()))
    assert (await post(tidings, {"content": callback.body}, "ses")).is_success
    await tidings.post("/v1/providers/ses/resume")

    assert await tidings.fate(id) == ("sent", None)
    assert await suppressions(tidings) == [("email", BOB, "bounced", "all")]
