"""`tidings serve` as a real process, on the real clock, with its log in a file."""

import sys
from contextlib import asynccontextmanager

import httpx

from tests.cli.support import run
from tests.support.clock import until
from tests.support.harness import ok
from tidings.drill.site import open_site


class Process:
    def __init__(self, site, node, api):
        self.site, self.node, self.api = site, node, api

    async def text(self, text, **request):
        request = {"to": {"sms": "+12025550142"}, "content": {"sms": {"text": text}}} | request
        return ok(await self.api.post("/v1/notifications", json=request))["id"]

    async def reaches(self, id, status):
        async def reached():
            return ok(await self.api.get(f"/v1/notifications/{id}"))["status"] == status

        await until(reached)

    async def command(self, *arguments):
        return await run(
            sys.executable, "-c", "from tidings.cli import main; main()", *arguments, cwd=self.site.config.parent
        )

    async def start_again(self, *arguments):
        self.node = await self.site.add_node(*arguments)
        self.api.base_url = self.node.url


@asynccontextmanager
async def process(world, **sections):
    async with open_site(world.directory, world.configuration(**sections)) as site:
        node, headers = await site.add_node(), {"authorization": f"Bearer {site.key}"}
        async with httpx.AsyncClient(base_url=node.url, headers=headers, trust_env=False, timeout=60) as api:
            yield Process(site, node, api)
