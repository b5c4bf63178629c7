import asyncio
import html
import re
from contextlib import asynccontextmanager, suppress

from tests.support.clock import until
from tests.support.harness import ok

ORDER = {
    "email": {
        "subject": "Order {{ order }} has shipped",
        "html": '<h1 style="color: rgb(11, 107, 99)">On its way</h1><p>Hello {{ user.name }}, it is {{ order }}.</p>',
    },
    "sms": {"text": "Order {{ order }} has shipped"},
}


class Operator:
    """Someone signed in to the console, without a browser."""

    def __init__(self, client):
        self.client = client

    @classmethod
    async def sign_in(cls, node, key=None):
        operator = cls(await node.client())
        response = await operator.client.post("/console/sign-in", data={"key": key or node.key}, follow_redirects=True)
        operator.csrf = re.search(r'name="csrf" value="(\w+)"', response.text)[1]
        return operator

    async def read(self, path, **params):
        """The words on a page."""
        response = await self.client.get(path, params=params or None, follow_redirects=True)
        assert response.status_code == 200, words_of(response)
        return words_of(response)

    async def post(self, path, **form):
        return await self.client.post(path, data={"csrf": self.csrf, **form}, follow_redirects=True)

    async def says(self, path, **form):
        """The tone and words of the banner that an action leads to."""
        tone, text = re.search(
            r'id="news" class="notice (\w+)"[^>]*>(.*)</p>', (await self.post(path, **form)).text
        ).groups()
        return tone, html.unescape(re.sub(r"<[^>]*>", "", text))


class SlowLink:
    """Stands between a browser and a node. Requests pass at once, and replies wait for as long as a test says."""

    def __init__(self, node):
        self.key, self._port = node.key, node.service.runtime.settings.server.port
        self._open, self._held, self._pipes = asyncio.Event(), set(), set()
        self._open.set()

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._connect, "127.0.0.1")
        self.url = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self._server.close()
        for pipe in self._pipes:
            pipe.cancel()
        await asyncio.gather(*self._pipes, return_exceptions=True)

    @asynccontextmanager
    async def holding(self):
        self._open.clear()
        self._held.clear()
        try:
            yield
        finally:
            self._open.set()

    async def answered(self, count):
        """Wait until the node has done so many actions, whose redirects the browser has not seen."""
        await until(lambda: len(self._held) >= count)

    async def _connect(self, from_browser, to_browser):
        from_node, to_node = await asyncio.open_connection("127.0.0.1", self._port)
        for ends in ((from_browser, to_node, False), (from_node, to_browser, True)):
            self._pipes.add(asyncio.create_task(self._pipe(*ends)))

    async def _pipe(self, reader, writer, is_reply):
        try:
            with suppress(ConnectionError):
                while data := await reader.read(65536):
                    if is_reply and not self._open.is_set():
                        self._held |= {writer} if data.startswith(b"HTTP/1.1 303") else set()
                        await self._open.wait()
                    writer.write(data)
        finally:
            writer.close()


def link(page, name):
    return page.get_by_role("link", name=name, exact=True)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def news(page):
    return page.locator("#news")


async def middle_of(locator):
    await locator.scroll_into_view_if_needed()
    box = await locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


async def click_again_and_again(slow, page, locator):
    """As one does when nothing seems to happen. Each click reaches the node before any reply comes back."""
    place = await middle_of(locator)
    async with page.expect_event("load"), slow.holding():
        for count in (1, 2):
            await page.mouse.click(*place)
            await slow.answered(count)


def questions_of(page):
    """Gathers what the page asks to have confirmed."""
    asked = []
    page.on("dialog", lambda dialog: asked.append(dialog.message))
    return asked


async def recorded(node):
    """The rows of Activity, oldest first and without signing in."""
    response = await (await Operator.sign_in(node)).client.get("/console/activity")
    cells = re.findall(r"<tr>\s*<td>(.*?)</td>", response.text)
    rows = [" ".join(html.unescape(re.sub(r"<[^>]*>", " ", each)).split()) for each in reversed(cells)]
    return [each for each in rows if each != "Sign in"]


def words_of(response):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", response.text.partition("<main")[2])).split())


def field_of(response, name):
    return html.unescape(re.search(rf'name="{name}" value="([^"]*)"', response.text)[1])


async def open_console(browser, node, **options):
    page = await browser.open(node.url, **options)
    await page.get_by_label("API key").fill(node.key)
    await page.get_by_role("button", name="Sign in").click()
    await page.get_by_role("heading", name="Overview").wait_for()
    return page


async def upload(node, text, **params):
    return ok(await node.api.post("/v1/audiences", content=text, headers={"Content-Type": "text/csv"}, params=params))
