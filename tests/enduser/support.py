import json
from contextlib import asynccontextmanager

from tests.support.harness import ok


async def token_for(node, user="ada", **options):
    return (await node.post(f"/v1/users/{user}/tokens", **options))["token"]


async def client_for(node, user="ada", **options):
    return await node.client(await token_for(node, user, **options))


async def notify(node, title, user="ada", **content):
    await node.send(user=user, content={"inbox": {"title": title, **content}})
    await node.world.settle()


async def inbox_of(client, **params):
    return ok(await client.get("/v1/me/inbox", params=params))


class Stream:
    def __init__(self, response):
        self._lines = response.aiter_lines()
        self.last_id = None

    async def block(self):
        """The fields of the next event, or None once the stream has ended."""
        fields = {}
        async for line in self._lines:
            if not line:
                self.last_id = fields.get("id", self.last_id)
                return fields
            name, _, value = line.partition(": ")
            fields[name] = value
        return None

    async def next(self, event=None):
        while (fields := await self.block()) is not None:
            if "data" in fields and fields.get("event") == event:
                return json.loads(fields["data"])
        return None

    async def titles(self, count):
        return [(await self.next())["title"] for _ in range(count)]


@asynccontextmanager
async def stream_of(client, last_id=None, **params):
    headers = {"Last-Event-ID": last_id} if last_id else {}
    async with client.stream("GET", "/v1/me/inbox/stream", headers=headers, params=params) as response:
        assert response.headers["content-type"].startswith("text/event-stream")
        stream = Stream(response)
        await stream.block()
        yield stream
