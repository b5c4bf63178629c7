"""Audiences and campaigns as a caller makes them."""

import csv
import io

from tests.support.harness import ok

OFFER = {"email": {"subject": "An offer", "text": "Use {{ coupon }}"}}


def people(count, prefix="u"):
    rows = (f"{prefix}{n:04},{prefix}{n:04}@example.com,for-{prefix}{n:04}\n" for n in range(count))
    return "id,email,coupon\n" + "".join(rows)


async def post_file(node, content, route="/v1/audiences", **params):
    return await node.api.post(route, content=content, headers={"Content-Type": "text/csv"}, params=params)


async def upload(node, content, route="/v1/audiences", **params):
    return ok(await post_file(node, content, route, **params))


def tallies(audience):
    return audience["size"], audience["duplicates"], audience["invalid"]


class Campaign:
    def __init__(self, node, id):
        self.node, self.id, self.path = node, id, f"/v1/campaigns/{id}"

    async def act(self, action):
        return await self.node.post(f"{self.path}/{action}")

    async def look(self):
        view = await self.node.get(self.path)
        assert sum(view["counts"].values()) == view["size"], view
        assert min(view["counts"].values()) >= 0, view
        return view

    async def state(self):
        """Its status and the counts that are not zero, once things have settled."""
        await self.node.world.settle()
        view = await self.look()
        return view["status"], {status: count for status, count in view["counts"].items() if count}

    async def results(self):
        reply = await self.node.api.get(f"{self.path}/results")
        assert reply.headers["content-type"].startswith("text/csv")
        return list(csv.DictReader(io.StringIO(reply.content.decode("utf-8-sig"))))


async def draft(node, content, template=OFFER, kind="marketing", **options):
    await node.add_template("offer", kind, **template)
    audience = await upload(node, content)
    return Campaign(
        node, (await node.post("/v1/campaigns", audience=audience["id"], template="offer", **options))["id"]
    )


async def started(node, content, **options):
    campaign = await draft(node, content, **options)
    await campaign.act("start")
    return campaign


async def depth(node):
    await node.world.settle()
    return sum(lane["depth"] for lane in (await node.get("/v1/lanes"))["items"])
