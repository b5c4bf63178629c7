import json
from dataclasses import replace

import pytest

from tests.providers import test_twilio
from tests.providers.test_twilio import CREATED, OPTIONS, PHONE, error, form, report, signed
from tidings.model.templates import Content
from tidings.providers.conformance import sample_message

SID = "HX" + "5e" * 16
APPROVED = Content(content_sid=SID, content_variables={"1": 'Zoë "Z"', "2": "two\n\tlines"}, text="Not this")
SUBJECT = replace(test_twilio.SUBJECT, message=sample_message("whatsapp", PHONE, content=APPROVED))


@pytest.fixture
def twilio(provider, server):
    server.answer = CREATED
    return provider("twilio", **OPTIONS, endpoint=server.address)


@pytest.mark.parametrize("case", SUBJECT.cases)
async def test_conforms(case):
    await SUBJECT.check(case)


async def test_an_approved_template_goes_in_place_of_the_text(twilio, server):
    await twilio.send(SUBJECT.message)
    await twilio.send(sample_message("whatsapp", PHONE, content=Content(text="Hi", sender="whatsapp:+12025550199")))

    approved, plain = map(form, server.requests)
    assert json.loads(approved.pop("ContentVariables")) == {"1": 'Zoë "Z"', "2": "two lines"}
    assert approved == {"To": f"whatsapp:{PHONE}", "From": "whatsapp:+12025550100", "ContentSid": SID}
    assert plain == {"To": f"whatsapp:{PHONE}", "From": "whatsapp:+12025550199", "Body": "Hi"}


@pytest.mark.parametrize(
    ("channel", "content", "answer", "verdict"),
    [
        ("whatsapp", APPROVED, error(21656), "rejected"),
        ("whatsapp", APPROVED, error(20404, 404), "deferred"),
        ("whatsapp", APPROVED, error(63007), "misconfigured"),
        ("sms", Content(text="Hi"), error(21212), "misconfigured"),
        ("sms", Content(text="Hi", sender="Tea"), error(21212), "deferred"),
    ],
)
async def test_one_templates_mistake_does_not_stop_the_others(twilio, server, channel, content, answer, verdict):
    server.answer = answer

    assert (await twilio.send(sample_message(channel, PHONE, content=content))).verdict == verdict


@pytest.mark.parametrize(
    ("status", "code", "meaning"),
    [
        ("read", "", ("delivered", None)),
        ("undelivered", 63024, ("soft_bounced", None)),
        ("failed", 63016, ("failed", None)),
        ("failed", 63018, ("deferred", None)),
        ("undelivered", 63050, ("failed", "unsubscribed")),
    ],
)
async def test_callbacks_become_receipts(twilio, status, code, meaning):
    fields = report(status, code) | {"To": f"whatsapp:{PHONE}", "ChannelPrefix": "whatsapp"}

    [found] = await twilio.receipts(signed(fields))

    assert (found.event, found.suppress, found.address) == (*meaning, PHONE)
