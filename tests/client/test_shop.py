"""examples/shop, run as its README says, in a real browser."""

import re
import sys

from playwright.async_api import async_playwright, expect

from tests.cli.support import ROOT, TIDINGS, line_with, started
from tests.support.programs import need

SHOP = ROOT / "examples/shop"


async def test_a_customer_signs_in_with_a_code_buys_and_sees_the_bell():
    chromium = need("chromium")
    async with started(TIDINGS, "dev", "--config", "tidings.toml", "--port", "0", cwd=SHOP) as dev:
        env = dict(re.findall(r"(\w+)=(\S+)", await line_with(dev, "export ")))
        command = [sys.executable, "-m", "uvicorn", "shop:app", "--port", "0"]
        async with started(*command, cwd=SHOP, env=env) as shop, async_playwright() as playwright:
            page = await (await playwright.chromium.launch(executable_path=chromium)).new_page()
            await page.goto(re.search(r"http://\S+", await line_with(shop, "running on"))[0])

            await page.get_by_label("Email").fill("grace@example.com")
            await page.get_by_role("button", name="Mail me a code").click()
            await page.get_by_label("Code").fill(re.search(r"\d{6}", await line_with(dev, "is your code"))[0])
            await page.get_by_role("button", name="Sign in").click()
            await page.get_by_role("button", name="Buy it").click()

            await page.get_by_role("button", name="Notifications, 1 unread").click()
            await expect(page.get_by_role("dialog")).to_contain_text("Your teapot is on its way")
            assert await line_with(dev, "subject: Your teapot")
