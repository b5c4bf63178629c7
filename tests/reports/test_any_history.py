"""Whatever happens on two nodes, reports equal a count of the history. Pruning and erasure then leave them be."""

import asyncio
from itertools import combinations
from random import Random

import pytest

from tests.campaigns.support import upload
from tests.receipts.support import post, signed
from tests.reports.support import (
    KEYS,
    MEASURES,
    TRACKED,
    agree_with_history,
    counts,
    every_notification,
    links_in,
    unsubscribe,
)
from tests.support.gateway import DROP
from tests.support.harness import ok
from tidings.model.time import DAY, to_text

USERS = [f"u{n}" for n in range(12)]
TEXT = "See https://shop.example.com/a or leave at {{ unsubscribe_url }}"
CHANNELS = {"email": {"subject": "Hello", "text": TEXT}, "sms": {"text": "Hello"}, "inbox": {"title": "Hello"}}
RECEIPTS = ["delivered", "delivered", "failed", "deferred", "soft_bounced", "bounced", "complained"]


class Story:
    def __init__(self, world, seed):
        self.world, self.random, self.unsubscribed = world, Random(seed), set()

    @property
    def node(self):
        return self.random.choice(self.world.nodes)

    async def begin(self):
        second = await self.world.gateway()
        both = {"providers": ["main", "second"], "retry": ["40m", "9h"]}
        self.sections = {
            "store": {"retention": "150d"},
            "providers": {"second": second.provider()},
            "channels": {"email": both, "sms": {"retry": []}, "inbox": {}},
            "kinds": TRACKED,
        }
        for _ in range(2):
            node = await self.world.start(**self.sections)
        for number, id in enumerate(USERS):
            phone = {"phone": f"+120255501{number:02}"} if number % 4 else {}
            await node.add_user(id, email=f"{id}@example.com", **phone)
        for name, kind in (("order", "orders"), ("offer", "marketing")):
            await node.add_template(name, kind, **CHANNELS)
        for tenant in ("acme", "globex"):
            await node.put(f"/v1/tenants/{tenant}")
        await self.providers_change()

    async def send(self):
        await asyncio.gather(*(node.send_batch([self._request() for _ in range(3)]) for node in self.world.nodes))

    def _request(self):
        pick, later = self.random.choice, to_text(self.world.clock.now() + DAY)
        what = pick([{"template": "order"}, {"template": "offer"}, {"content": {"sms": {"text": "Hi"}}}])
        how = pick([{}, {}, {"send_at": later}, {"collapse_key": "same"}, {"expires_in": "10m"}])
        return {"user": pick(USERS), "tenant": pick([None, None, "acme", "globex"]), **what, **how}

    async def campaign(self):
        audience = await upload(self.node, "id\n" + "\n".join(self.random.sample(USERS, 3)))
        draft = await self.node.post("/v1/campaigns", audience=audience["id"], template="offer", channels=["email"])
        await self.node.post(f"/v1/campaigns/{draft['id']}/start")

    async def providers_change(self):
        for gateway in self.world.gateways:
            answers = self.random.choice([[200], [200, 200, 503, 422, DROP], [200, 503, 503]])
            gateway.answer = lambda _, answers=answers, own=Random(self.random.random()): own.choice(answers)  # noqa: B008

    async def time_passes(self):
        await self.world.advance(self.random.choice(["6s", "6s", "50m", "13h", "6d"]))

    async def receipts(self):
        for name, gateway in zip(("main", "second"), self.world.gateways, strict=True):
            for data in self._some(gateway.taken):
                request = signed(self.node, self.random.choice(RECEIPTS), id=data["id"])
                for reply in await asyncio.gather(*(post(node, request, name) for node in self.world.nodes)):
                    assert reply.is_success, reply.text

    async def replay(self):
        await self.node.post("/v1/dead-letters/replay", all=True, status=self.random.choice(["dead", "uncertain"]))

    async def readers(self):
        mails = [data for gateway in self.world.gateways for data in gateway.taken if data["channel"] == "email"]
        for data in self._some(mails):
            match self.random.choice(["read", "click", "click", "unsubscribe"]):
                case "read":
                    await self.node.post(f"/v1/notifications/{data['notification']}/read")
                case "click":
                    await asyncio.gather(*(node.api.get(links_in(data)[0]) for node in self.world.nodes))
                case "unsubscribe":
                    await unsubscribe(self.node.api, data)
                    self.unsubscribed.add(data["notification"])

    async def restart(self):
        await self.node.stop()
        await self.world.start(**self.sections)

    def _some(self, items):
        return self.random.sample(sorted(items, key=lambda data: data["id"]), min(len(items), 3))


async def every_report(node):
    return {by: await counts(node, ",".join(by), since="2027-01-01") for by in combinations(KEYS, 2)}


@pytest.mark.parametrize("seed", range(3))
async def test_reports_equal_a_count_of_the_history_and_outlive_it(world, seed):
    await (story := Story(world, seed)).begin()
    steps = [story.send, story.time_passes] * 3 + [story.receipts, story.readers] * 2
    steps += [story.campaign, story.providers_change, story.replay, story.restart]
    for _ in range(4):
        for step in story.random.sample(steps, len(steps)):
            await step()
            await world.settle()
        await agree_with_history(story.node, story.unsubscribed)
    await world.advance("4d", step="12h")
    await agree_with_history(node := story.node, story.unsubscribed)
    totals, before = (await node.get("/v1/reports", since="390d"))["totals"], await every_report(node)
    assert sum(totals[name] > 0 for name in MEASURES) >= 7, totals

    for path in ("/v1/tenants/acme", *(f"/v1/users/{id}" for id in USERS[::2])):
        ok(await node.api.delete(path))
    assert await every_report(node) == before
    assert await every_notification(node)
    await world.advance("200d", step="50d")
    assert await every_notification(node) == []
    assert await every_report(node) == before
