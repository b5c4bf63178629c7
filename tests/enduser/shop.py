"""An app on an origin of its own, with the one route that the element needs from it."""

import asyncio

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as AppServer

PAGE = """<!doctype html><html {html}><title>Shop</title><meta name="viewport" content="width=device-width">
<script type="module" src="{url}/tidings-inbox.js"></script>
<script>errors = []; addEventListener("tidings-error", (event) => errors.push(event.detail.message))</script>
<main><h1>Shop</h1>{bell}</main></html>"""


class Shop:
    html = 'lang="en"'
    frame = "{}"  # The markup around the element.
    user = "ada"  # Who is signed in.
    instead = None  # A function that answers the token route in its place.
    tokens = 0

    async def page(self, request):
        element = self.frame.format('<tidings-inbox token-url="/token"></tidings-inbox>')
        page = PAGE.format(html=self.html, url=self.tidings.url, bell=element)
        return web.Response(text=page, content_type="text/html")

    async def token(self, request):
        """As in the manual, it passes on whatever Tidings answers."""
        self.tokens += 1
        if self.instead:
            return await self.instead()
        return web.json_response((await self.tidings.api.post(f"/v1/users/{self.user}/tokens")).json())

    async def hang(self):
        await self.closing.wait()
        return web.Response(status=504)

    @property
    def streams(self):
        return len(self.tidings.service.inbox_watch.followers)


@pytest.fixture
async def shop(world):
    shop, app = Shop(), web.Application()
    app.add_routes([web.get("/token", shop.token), web.get("/{page:.*}", shop.page)])
    async with AppServer(app) as server:
        shop.url, shop.closing = f"http://127.0.0.1:{server.port}", asyncio.Event()
        shop.settings = {"channels": {"inbox": {}}, "server": {"cors_origins": [shop.url]}}
        shop.tidings = await world.start(**shop.settings)
        await shop.tidings.add_user()
        yield shop
        shop.closing.set()


def bell(page):
    return page.locator("#bell")
