from tests.support.harness import merged, ok

BELL = {"name": "bell", "template": "comment", "channels": ["inbox"]}
MAIL = {"name": "mail", "template": "comment", "channels": ["email"], "after": "15m", "unless": "bell.read"}
LOGIN = [
    {"name": "mail", "template": "code", "channels": ["email"]},
    {
        "name": "text",
        "template": "code",
        "channels": ["sms"],
        "after": "20s",
        "sooner_if": "mail.failed",
        "unless": "mail.sent",
    },
]
SECTIONS = {"channels": {"inbox": {}}, "kinds": {"login": {"expires_in": "5m", "sensitive": True}}}


async def start(world, **sections):
    """With `ada`, the workflows `comment` and `login`, and their templates."""
    node = await world.start(**merged(SECTIONS, sections))
    await node.add_user()
    words = {"text": "{{ text }}"}
    await node.add_template(
        "comment", "orders", inbox=words | {"title": "New"}, email=words | {"subject": "New"}, sms=words
    )
    await node.add_template(
        "code", "login", email={"subject": "Code", "text": "{{ code }}"}, sms={"text": "{{ code }}"}
    )
    await node.put("/v1/workflows/comment", steps=[BELL, MAIL])
    await node.put("/v1/workflows/login", steps=LOGIN)
    return node


async def comment(node, text="hi", user="ada", **request):
    return await node.send(**{"user": user, "workflow": "comment", "data": {"text": text}} | request)


async def run_of(node, id):
    await node.world.settle()
    return await node.get(f"/v1/runs/{id}")


async def standing(node, id):
    """The run's status, and then each step's with its reason."""
    run = await run_of(node, id)
    return [run["status"], *(" ".join(filter(None, [step["status"], step["reason"]])) for step in run["steps"])]


async def as_user(node, user="ada"):
    return await node.client((await node.post(f"/v1/users/{user}/tokens"))["token"])


async def read_bell(node, id, user="ada"):
    """Marks the item of a run's first step read, as the bell does."""
    notification, me = (await run_of(node, id))["steps"][0]["notification"], await as_user(node, user)
    [item] = [each for each in ok(await me.get("/v1/me/inbox"))["items"] if each["notification"] == notification]
    ok(await me.post("/v1/me/inbox/read", json={"ids": [item["id"]]}))


def by_channel(gateway):
    return [(data["channel"], data["content"]["text"]) for data in gateway.taken]
