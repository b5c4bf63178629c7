"""What the tests of a bad day share."""

from contextlib import contextmanager

from tests.support.gateway import SECRET
from tidings.model.problems import Unavailable
from tidings.model.time import SECOND


def sms(text, user, kind="orders", **request):
    """A request for the user with this number, who is made on the way."""
    return {
        "user": {"id": f"u{user}", "phone": f"+1202555{user:04}"},
        "kind": kind,
        "content": {"sms": {"text": text}},
        **request,
    }


def mail(text, user, kind="orders"):
    user = {"id": f"u{user}", "email": f"u{user}@example.com"}
    return {"user": user, "kind": kind, "content": {"email": {"subject": text, "text": text}}}


async def to_each(node, users, kind="orders", request=sms):
    """One message to each user, whose text is the name of its kind."""
    ids = await node.send_batch(request(kind, user, kind) for user in users)
    await node.world.settle()
    return ids


async def delivery(node, id):
    [only] = (await node.read(id))["deliveries"]
    return only


async def statuses(node, ids):
    return [(await delivery(node, id))["status"] for id in ids]


async def items(node, path, **params):
    await node.world.settle()
    return (await node.get(path, **params))["items"]


async def start_with_backup(world, main=None, backup=None, channel=None, **sections):
    """SMS goes through `main`, then `backup`. Returns the service and the backup's far side."""
    far_side = await world.gateway()
    node = await world.start(
        providers={"main": main or {}, "backup": far_side.provider(**backup or {})},
        channels={"sms": {"providers": ["main", "backup"], **(channel or {})}},
        **sections,
    )
    await node.add_user()
    return node, far_side


async def listen(world, *events, **settings):
    """A backend, and the `webhooks` section that tells it of these events."""
    backend = await world.gateway()
    return backend, {"backend": {"url": backend.url, "secret": SECRET, "events": list(events), **settings}}


def in_turn(*answers):
    """Gives these answers to the first calls, and 200 to the rest."""
    left = list(answers)
    return lambda _: left.pop(0) if left else 200


def text_of(data):
    return data["content"]["text"]


def within_rate(calls, rate):
    """In any t seconds at most rate * t + burst, the burst being a second's worth and at least one."""
    times = sorted(call.at for call in calls)
    return all(
        last - first + 1 <= rate * (times[last] - times[first]) / SECOND + max(1, rate) + 1e-9
        for first in range(len(times))
        for last in range(first, len(times))
    )


@contextmanager
def cut_off(node):
    """The node cannot write to the store. To every other, that is the same as its being dead or frozen."""

    async def refuse(*_):
        raise Unavailable("Cut off.")

    node.service.runtime.db.write = refuse
    try:
        yield
    finally:
        del node.service.runtime.db.write
