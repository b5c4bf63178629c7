import html
import re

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
