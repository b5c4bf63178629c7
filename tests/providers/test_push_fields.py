"""One push, as each platform's service is given it."""

import pytest

from tests.providers import test_apns, test_expo, test_fcm, test_webpush
from tidings.model.templates import Content
from tidings.providers.conformance import Answer

LINK, IMAGE = "https://shop.example.com/orders/7", "https://shop.example.com/7.jpg"
WORDS = {"title": "Shipped", "body": "It is on its way."}
PUSH = Content(
    title="Shipped",
    text="It is on its way.",
    subtitle="Order 7",
    url=LINK,
    image=IMAGE,
    sound="bell.wav",
    badge=3,
    android_channel="orders",
    actions=[{"action": "track", "title": "Track", "url": "/track/7"}, {"action": "later", "title": "Later"}],
    data={"order": 7, "aps": {"category": "ORDER"}},
)
APS = {
    "alert": WORDS | {"subtitle": "Order 7"},
    "badge": 3,
    "sound": "bell.wav",
    "mutable-content": 1,
    "category": "ORDER",
}
ID = test_apns.push().id


@pytest.fixture
def apns(provider, server):
    return provider("apns", endpoint=server.address, **test_apns.ACCOUNT)


async def test_at_apns(apns, server):
    await apns.send(test_apns.push(content=PUSH))

    assert server.requests[0].json() == {"aps": APS, "order": 7, "url": LINK, "image": IMAGE}


async def test_a_badge_of_zero_alone_clears_it(apns, server):
    await apns.send(test_apns.push(content=Content(badge=0)))

    [request] = server.requests
    assert (request.json(), request.headers["apns-push-type"]) == ({"aps": {"badge": 0}}, "alert")


async def test_at_fcm(provider, server):
    server.routes["/token"] = Answer(200, {"access_token": test_fcm.ACCESS})
    await provider("fcm", **test_fcm.account(server.address)).send(test_fcm.push(content=PUSH))

    sent = server.requests[0].json()["message"]
    android = {"tag": ID, "sound": "bell.wav", "channel_id": "orders", "notification_count": 3}
    assert (sent["notification"], sent["data"]) == (WORDS | {"image": IMAGE}, {"order": "7", "url": LINK})
    assert (sent["android"]["notification"], sent["apns"]["payload"]) == (android, {"aps": APS})
    assert sent["webpush"] == {"notification": {"tag": ID}, "fcm_options": {"link": LINK}}


async def test_in_a_browser(provider, server):
    await provider("webpush", **test_webpush.ACCOUNT).send(test_webpush.push(server.address, content=PUSH))

    assert test_webpush.opened(server.requests[0]) == WORDS | {
        "tag": ID,
        "image": IMAGE,
        "app_badge": 3,
        "actions": [{"action": "track", "title": "Track"}, {"action": "later", "title": "Later"}],
        "data": {"order": 7, "url": LINK, "action_urls": {"track": "/track/7"}},
    }


async def test_at_expo(provider, server):
    await provider("expo", endpoint=server.address).send(test_expo.push(content=PUSH))

    assert server.requests[0].json()[0] == WORDS | {
        "to": test_expo.TOKEN,
        "subtitle": "Order 7",
        "data": {"order": 7, "url": LINK},
        "sound": "bell.wav",
        "badge": 3,
        "channelId": "orders",
        "richContent": {"image": IMAGE},
        "mutableContent": True,
        "priority": "high",
        "tag": ID,
    }
