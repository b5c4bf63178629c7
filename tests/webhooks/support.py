"""Making events happen, and seeing how their webhook is doing."""

from tests.reliability.support import items, listen

OFF = [{"kind": "marketing", "channel": "email", "enabled": False}]


async def start(world, **settings):
    """A service, and the backend that it tells of deliveries and preferences."""
    backend, webhooks = await listen(world, "delivery.*", "preference.changed", **settings)
    return await world.start(webhooks=webhooks), backend


async def import_users(node, count):
    """Each with a choice, and so with a bulk event."""
    await node.post("/v1/users/batch", users=[{"id": f"i{n}", "preferences": OFF} for n in range(count)])
    await node.world.settle()


async def unsubscribe(node, user="ada"):
    await node.add_user(user, name=user)
    await node.put(f"/v1/users/{user}/preferences", preferences=OFF)
    await node.world.settle()


def users_heard_of(backend):
    return [data["user"] for data in backend.taken]


async def state(node):
    [webhook] = await items(node, "/v1/webhooks")
    return webhook


async def with_dead_events(world, *users):
    """An event for each user, a minute apart, that the backend refused. It takes them from now on."""
    node, backend = await start(world, retry=[])
    backend.answer = 422
    for user in users:
        await unsubscribe(node, user)
        await world.advance("1m")
    backend.answer = 200
    return node, backend
