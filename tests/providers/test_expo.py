import pytest

from tidings.model.messages import Outcome, Receipt
from tidings.model.templates import Content
from tidings.model.time import MINUTE
from tidings.providers.conformance import Answer, HttpFarSide, Subject, sample_message

ACCESS, TOKEN = "an-access-t0ken-for-expo", "ExponentPushToken[Qk3vN8sLw2Yd7TfHa1ZcXe]"
SEND, RECEIPTS = "/--/api/v2/push/send", "/--/api/v2/push/getReceipts"
TAKEN = Answer(200, {"data": [{"status": "ok", "id": "ticket-1"}]})


def push(**fields):
    return sample_message("push", TOKEN, platform="expo", **fields)


def fault(code, message="It went wrong.", **details):
    """A ticket or a receipt."""
    return {"status": "error", "message": message, "details": {"error": code, **details}}


def ticket(code):
    return Answer(200, {"data": [fault(code, expoPushToken=TOKEN)]})


def refusal(status, code):
    return Answer(status, {"errors": [{"code": code, "message": "No.", "isTransient": False}]})


SUBJECT = Subject(
    type="expo",
    far_side=lambda: HttpFarSide(
        {
            "accepted": TAKEN,
            "gone": ticket("DeviceNotRegistered"),
            "rejected": ticket("MessageTooBig"),
            "throttled": refusal(429, "TOO_MANY_REQUESTS"),
            "bad_credentials": refusal(403, "UNAUTHORIZED"),
            "unknown_error": ticket("SomethingNew"),
        }
    ),
    options=lambda url: {"endpoint": url, "access_token": ACCESS},
    message=push(),
    credentials=[ACCESS],
)


@pytest.fixture
def expo(provider, server):
    server.answer = TAKEN
    return provider("expo", endpoint=server.address, access_token=ACCESS)


@pytest.mark.parametrize("case", SUBJECT.cases)
async def test_conforms(case):
    await SUBJECT.check(case)


async def test_a_send_gives_its_ticket_as_the_reference(expo, server, still_clock):
    outcome = await expo.send(push(expires_at=still_clock.now() + MINUTE, collapse_key="order", priority="bulk"))

    [request] = server.requests
    assert outcome == Outcome("accepted", reference="ticket-1")
    assert (request.path, request.headers["authorization"]) == (SEND, f"Bearer {ACCESS}")
    words = {"title": "Order 1042", "body": "Your order has shipped."}
    assert request.json() == [
        {"to": TOKEN, **words, "priority": "normal", "ttl": 60, "collapseId": "order", "tag": "order"}
    ]


async def test_data_alone_wakes_the_app_and_long_text_is_shortened(expo, server):
    await expo.send(push(content=Content(data={"sync": 1})))
    await expo.send(push(content=Content(text="é" * 4000)))

    silent, long = server.requests
    assert silent.json() == [{"to": TOKEN, "data": {"sync": 1}, "priority": "normal", "_contentAvailable": True}]
    assert (long.json()[0]["body"][-2:], len(long.body) <= 3700) == ("é…", True)


@pytest.mark.parametrize(
    ("answer", "verdict"),
    [
        (ticket("InvalidCredentials"), "restricted"),
        (ticket("MessageRateExceeded"), "deferred"),
        (ticket("ExpoError"), "temporary"),
        (Answer(200, {"data": [{"status": "error", "message": "No details."}]}), "rejected"),
        (refusal(400, "VALIDATION_ERROR"), "rejected"),
        (refusal(200, "INTERNAL_SERVER_ERROR"), "temporary"),
        (Answer(200, {"data": []}), "unsure"),
    ],
)
async def test_each_error_is_put_down_to_whom_it_concerns(expo, server, answer, verdict):
    server.answer = answer

    assert (await expo.send(push())).verdict == verdict


async def test_a_poll_gives_the_receipts_that_are_ready(expo, server):
    apple = {"apns": {"reason": "Unregistered", "statusCode": 410}, "sentAt": 1800000000}
    ready = {
        "a": {"status": "ok", "__debug": {}},
        "b": fault("DeviceNotRegistered", f"Gone, {ACCESS}", **apple),
        "c": fault("MismatchSenderId"),
        "d": fault("SomethingNew"),
    }
    server.answer = Answer(200, {"data": ready})

    found = await expo.poll([*ready, "e"])

    assert (server.requests[0].path, server.requests[0].json()) == (RECEIPTS, {"ids": list("abcde")})
    assert found["b"] == Receipt(event="bounced", detail="DeviceNotRegistered. Gone, [hidden]")
    events = {id: each and each.event for id, each in found.items()}
    assert events == {"a": None, "b": "bounced", "c": "deferred", "d": "failed"}


async def test_a_batch_of_long_errors_is_read_whole(expo, server):
    error = fault("DeviceNotRegistered", "Gone. " * 100)
    server.answer = lambda request: Answer(200, {"data": dict.fromkeys(request.json()["ids"], error)})

    assert list(await expo.poll(ids := [f"ticket-{n}" for n in range(300)])) == ids
