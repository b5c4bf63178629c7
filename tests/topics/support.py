"""Topics with subscribers, and what reaches them."""

from collections import defaultdict

from tests.support.harness import ok

SMS = {"sms": {"text": "news"}}


async def add_people(node, count, prefix="u"):
    ids = [f"{prefix}{number:04}" for number in range(count)]
    people = [
        {"id": id, "name": id.upper(), "email": f"{id}@example.com", "phone": f"+1202555{number:04}"}
        for number, id in enumerate(ids)
    ]
    for start in range(0, count, 1000):
        await node.post("/v1/users/batch", users=people[start : start + 1000])
    return ids


async def subscribe(node, topic, add=(), remove=(), tenant=None):
    params = {"tenant": tenant} if tenant else {}
    body = {"add": list(add), "remove": list(remove)}
    return ok(await node.api.post(f"/v1/topics/{topic}/subscribers", params=params, json=body))


async def followed_by(node, topic, count):
    ids = await add_people(node, count)
    for start in range(0, count, 1000):
        await subscribe(node, topic, ids[start : start + 1000])
    return ids


async def state(node, id):
    """Its status, and those of its counts that are not zero."""
    await node.world.settle()
    found = await node.get(f"/v1/broadcasts/{id}")
    assert sum(found["counts"].values()) == found["size"]
    return found["status"], {name: count for name, count in found["counts"].items() if count}


async def set_lane(node, action, channel="sms", priority="default"):
    await node.post(f"/v1/lanes/{channel}/{priority}/{action}")


def texts_by_user(gateway):
    found = defaultdict(list)
    for data in gateway.taken:
        found[data["user"]].append(data["content"]["text"])
    return dict(found)
