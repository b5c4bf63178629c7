"""Whatever is done in other tenants, each sees just what it would have seen alone.

The same user, topics and keys are used in all of them. Each tenant's steps are then played again for a fresh user and
tenant with nobody else at work, and everything that can be observed must be the same.
"""

import random

import pytest

from tests.consent.support import click, path_of
from tests.enduser.support import client_for, inbox_of, stream_of
from tests.receipts.support import post, signed
from tests.reliability.support import items
from tests.support.harness import ok
from tests.topics.support import subscribe

KINDS = {
    "activity": {"digest": {"template": "digest", "window": "10m"}},
    "tips": {"cap": {"limit": 2, "per": "day"}},
}
OPTIONAL = ("orders", "activity", "tips")
STEPS = ["send"] * 5 + ["broadcast"] * 2 + ["follow", "leave", "mute", "choose", "cancel", "read", "click", "receipt"]
STEPS += ["reach across"]


class Workspace:
    def __init__(self, node, me, user, tenant):
        self.node, self.me, self.user, self.tenant = node, me, user, tenant
        self.others = []

    @classmethod
    async def open(cls, node, user, tenant):
        await node.add_user(user, email=f"{user}@example.com")
        if tenant:
            await node.put(f"/v1/tenants/{tenant}")
        return cls(node, await client_for(node, user, tenant=tenant, expires_in="1d"), user, tenant)

    @property
    def mails(self):
        """By their words, since those that leave together arrive in any order."""
        taken = sorted(self.node.world.gateways[0].taken, key=lambda each: each["content"]["text"])
        return [each for each in taken if (each["user"], each.get("tenant")) == (self.user, self.tenant)]

    async def take(self, step, seed):
        node, dice, topic = self.node, random.Random(seed), f"{self.user}-topic"
        match step:
            case "send" | "broadcast":
                whom = {"user": self.user, "about": [topic]} if step == "send" else {"topics": [topic]}
                manner = dice.choice([{}, {"collapse_key": "k"}, {"cancel_key": self.user, "replace": True}])
                words = {"template": "note", "data": {"words": str(seed)}, "kind": dice.choice(OPTIONAL)}
                await node.send(tenant=self.tenant, **whom, **manner, **words)
            case "follow" | "leave":
                await subscribe(
                    node, topic, tenant=self.tenant, **{"add" if step == "follow" else "remove": [self.user]}
                )
            case "mute":
                ok(await self.me.put(f"/v1/me/topics/{topic}", json={"muted": dice.random() < 0.3}))
            case "choose" if self.tenant:  # A choice with no tenant is meant to hold in all of them.
                choice = {"kind": dice.choice(OPTIONAL), "channel": "*", "enabled": dice.random() < 0.6}
                ok(await self.me.put("/v1/me/preferences", json={"preferences": [choice]}))
            case "click" if self.tenant and self.mails:
                await click(node, path_of(dice.choice(self.mails)["unsubscribe_url"]))
            case "cancel":
                await node.post("/v1/notifications/cancel", cancel_key=self.user, tenant=self.tenant)
            case "read" if found := (await inbox_of(self.me))["items"]:
                ok(await self.me.post("/v1/me/inbox/read", json={"up_to": found[0]["id"]}))
            case "receipt" if self.mails:
                event = dice.choice(["delivered", "unsubscribed"] if self.tenant else ["delivered"])
                ok(await post(node, signed(node, event, id=dice.choice(self.mails)["id"])))
            case "reach across":
                for other in self.others:
                    await self._reach_into(other, dice.choice(["read", "unread", "archive"]))
        await node.world.settle()

    async def _reach_into(self, other, mark):
        theirs = (await inbox_of(other.me))["items"]
        ok(await self.me.post(f"/v1/me/inbox/{mark}", json={"ids": [each["id"] for each in theirs]}))
        for each in theirs[:1]:
            assert (await self.me.post(f"/v1/me/notifications/{each['notification']}/read")).status_code == 404

    async def observe(self):
        inbox = await inbox_of(self.me, limit=1000)
        async with stream_of(self.me, last_id="0") as stream:
            streamed = await stream.titles(len(inbox["items"]))
        listed = await items(self.node, "/v1/notifications", user=self.user, limit=1000)
        choices = ok(await self.me.get("/v1/me/preferences"))["preferences"]
        return {
            "mails": [each["content"]["text"] for each in self.mails],
            "items": sorted((each["title"], each["read"]) for each in inbox["items"]),
            "unread": inbox["unread"],
            "streamed": sorted(streamed),
            "choices": sorted((each["kind"], each["channel"], each["enabled"]) for each in choices),
            "topics": [each["muted"] for each in ok(await self.me.get("/v1/me/topics"))["items"]],
            "fates": sorted(
                sorted((each["channel"], each["status"], each["reason"] or "") for each in notification["deliveries"])
                for notification in listed
                if notification["tenant"] == self.tenant
            ),
        }


async def play(world, workspaces, script):
    """Mail waits for part of each round, so that there is something to collapse, replace and cancel."""
    node = next(iter(workspaces.values())).node
    for steps in script:
        await node.post("/v1/lanes/email/default/pause")
        for name, step, seed in steps:
            if name in workspaces:
                await workspaces[name].take(step, seed)
        await node.post("/v1/lanes/email/default/resume")
        await world.advance("20m", step="10m")
    return {name: await each.observe() for name, each in workspaces.items()}


@pytest.mark.parametrize("seed", range(3))
async def test_nothing_crosses_from_one_tenant_to_another(world, seed):
    node = await world.start(channels={"inbox": {}}, kinds=KINDS)
    listing = "{% for item in items %}{{ item.data.words }} {% endfor %}"
    await node.add_template("digest", email={"subject": "s", "text": listing}, inbox={"title": listing})
    await node.add_template("note", email={"subject": "s", "text": "{{ words }}"}, inbox={"title": "{{ words }}"})
    dice, names = random.Random(seed), ["a", "b", None]
    script = [[(name, step, dice.randrange(10**6)) for step in ("follow", "send", "broadcast") for name in names]]
    script += [[(dice.choice(names), dice.choice(STEPS), dice.randrange(10**6)) for _ in range(20)] for _ in range(3)]

    shared = {name: await Workspace.open(node, "ada", name) for name in names}
    for each in shared.values():
        each.others = [other for other in shared.values() if other is not each]
    together = await play(world, shared, script)

    assert all(each["mails"] and each["items"] for each in together.values())
    for name in names:
        alone = await Workspace.open(node, f"alone-{name}", name and f"alone-{name}")
        assert await play(world, {name: alone}, script) == {name: together[name]}
