"""Messages about topics that wait in a digest or a collapse."""

import pytest

from tests.topics.support import state, subscribe

KINDS = {
    "digested": {"digest": {"template": "listing", "window": "1h"}},
    "collapsed": {"collapse_window": "1h"},
}


@pytest.fixture
async def tidings(world):
    node = await world.start(kinds=KINDS)
    await node.add_user()
    await node.add_template("listing", sms={"text": "{% for item in items %}{{ item.data.words }};{% endfor %}"})
    for topic in "ab":
        await subscribe(node, topic, ["ada"])
    return node


async def send(node, kind, words, **request):
    key = {"collapse_key": "k"} if kind == "collapsed" else {}
    id = await node.send(template="listing", kind=kind, data={"words": words}, **key, **request)
    await node.world.settle()
    return id


@pytest.fixture(params=KINDS)
def kind(request):
    return request.param


async def test_a_cancel_takes_a_broadcast_out(world, tidings, gateway, kind):
    id = await send(tidings, kind, "old", topics=["a"], cancel_key="k")
    await send(tidings, kind, "new", topics=["a"])

    assert await tidings.post("/v1/notifications/cancel", cancel_key="k") == {"cancelled": 1}
    await world.advance("1h")

    assert gateway.texts == ["new;"]
    assert await state(tidings, id) == ("cancelled", {"cancelled": 1})


@pytest.mark.parametrize(("stopped", "left"), ["ab", "ba"])
@pytest.mark.parametrize("how", ["mute a send", "mute a broadcast", "leave"])
async def test_muting_or_leaving_a_topic_stops_its_own_items_alone(world, tidings, gateway, kind, how, stopped, left):
    for topic in "ab":
        whom = {"user": "ada", "about": [topic]} if how == "mute a send" else {"topics": [topic]}
        await send(tidings, kind, topic, **whom)

    if how == "leave":
        await subscribe(tidings, stopped, remove=["ada"])
    else:
        await tidings.put("/v1/users/ada/preferences", preferences=[{"topic": stopped, "enabled": False}])
    await world.advance("1h")

    assert gateway.texts == [f"{left};"]


async def test_a_broadcast_that_was_asked_for_earlier_never_replaces_a_newer_one(world, tidings, gateway):
    await send(tidings, "collapsed", "old", topics=["a"], send_at="2027-01-13T12:30:00Z")
    await send(tidings, "collapsed", "new", topics=["a"])
    await world.advance("1h", step="30m")

    assert gateway.texts == ["old;new;"]
