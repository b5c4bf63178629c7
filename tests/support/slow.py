"""Replies that a test holds back, so that a page really is waiting when the next thing happens."""

import asyncio
from contextlib import asynccontextmanager, suppress

from playwright.async_api import Error

from tests.support.clock import until


@asynccontextmanager
async def replies_held(page, url, method):
    """Such requests reach the server, and their replies reach the page when the block ends. Gives those answered."""
    answered, release = [], asyncio.Event()

    async def hold(route):
        if route.request.method != method or release.is_set():
            return await route.fallback()
        answered.append(reply := await route.fetch(max_redirects=0))
        await release.wait()
        with suppress(Error):  # The page may have given this request up.
            await route.fulfill(response=reply)
        return None

    await page.route(url, hold)
    try:
        yield answered
    finally:
        release.set()


async def double_click(button):
    """Submits its form twice, the second time after the server has acted and before the page has heard."""
    page = button.page
    await button.scroll_into_view_if_needed()
    box = await button.bounding_box()
    async with page.expect_event("load"), replies_held(page, "**/*", "POST") as answered:
        for clicks in (1, 2):
            await page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
            await until(lambda clicks=clicks: len(answered) == clicks)
