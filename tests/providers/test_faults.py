"""What becomes of a message, and of the next one, after a hosted provider's error."""

import pytest

from tests.providers.test_twilio import CREATED, OPTIONS, error
from tests.reliability.support import sms
from tidings.providers.conformance import Answer


@pytest.fixture
async def tidings(world, server):
    twilio = OPTIONS | {"type": "twilio", "endpoint": server.address}
    node = await world.start(providers={"twilio": twilio}, channels={"sms": {"providers": ["twilio"]}})
    await node.add_user()
    return node


@pytest.mark.parametrize(("code", "fate"), [(21408, ("failed", "rejected")), (21703, ("retrying", None))])
async def test_texts_that_cannot_go_to_one_country_hold_up_no_other(world, tidings, server, code, fate):
    server.answer = lambda request: error(code) if b"Body=abroad" in request.body else CREATED
    abroad = await tidings.send_batch(sms("abroad", user) for user in range(30))
    await world.settle()

    assert await tidings.fate(await tidings.text("at home")) == ("sent", None)
    assert {await tidings.fate(id) for id in abroad} == {fate}
    assert (len(server.requests), (await tidings.get("/v1/suppressions"))["items"]) == (31, [])


async def test_a_text_waits_until_the_account_is_put_right(world, tidings, server):
    server.answer = error(21704)
    id = await tidings.text("hello")
    await world.advance("3h", "1h")
    server.answer = CREATED
    await world.advance("1h")

    assert await tidings.fate(id) == ("sent", None)


async def test_a_bulk_text_that_met_a_gateway_timeout_is_not_sent_again(world, tidings, server):
    server.answer = Answer(504)
    id = await tidings.text("sale", kind="marketing")
    await world.advance("10m", "2m")

    assert (await tidings.fate(id), len(server.requests)) == (("uncertain", None), 1)
