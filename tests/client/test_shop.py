"""examples/shop, run as its README says, in a real browser."""

import re
import sys
from types import SimpleNamespace

import pytest
from playwright.async_api import expect

from tests.cli.support import ROOT, TIDINGS, line_with, started
from tests.support.browser import PHONE, browser, fits_its_width, serious_violations
from tests.support.slow import double_click
from tidings import AsyncClient

__all__ = ["browser"]

SHOP = ROOT / "examples/shop"


@pytest.fixture
async def shop(browser):
    async with started(TIDINGS, "dev", "--config", "tidings.toml", "--port", "0", cwd=SHOP) as dev:
        env = dict(re.findall(r"(\w+)=(\S+)", await line_with(dev, "export ")))
        async with started(sys.executable, "-m", "uvicorn", "shop:app", "--port", "0", cwd=SHOP, env=env) as app:
            url = re.search(r"http://\S+", await line_with(app, "running on"))[0]
            page = await browser.open(url, viewport=PHONE, is_mobile=True)
            yield SimpleNamespace(dev=dev, env=env, url=url, page=page)
            await page.context.close()


async def press(page, name):
    async with page.expect_navigation():
        await page.get_by_role("button", name=name).click()


async def ask_for_code(shop):
    await shop.page.get_by_label("Email").fill("grace@example.com")
    await press(shop.page, "Mail me a code")
    return re.search(r"\d{6}", await line_with(shop.dev, "is your code"))[0]


async def enter(page, code):
    await page.get_by_label("Code").fill(code)
    await press(page, "Sign in")


async def is_usable_on_a_phone(page):
    for scheme in ("light", "dark"):
        await page.emulate_media(color_scheme=scheme)
        assert await serious_violations(page) == []
    return await page.evaluate("innerWidth") == PHONE["width"] and await fits_its_width(page)


async def test_a_clumsy_customer_signs_in_buys_one_teapot_sees_the_bell_and_signs_out(shop):
    page = shop.page
    assert await is_usable_on_a_phone(page)
    code = await ask_for_code(shop)
    await enter(page, "wrong")
    await page.reload()
    await expect(page.get_by_role("alert")).to_have_text("That code was wrong. Tries left: 2.")
    assert await is_usable_on_a_phone(page)
    await page.get_by_label("Code").fill(f"{code[:3]} {code[3:]} ")
    await double_click(page.get_by_role("button", name="Sign in"))
    await double_click(page.get_by_role("button", name="Buy it"))

    await page.get_by_role("button", name="Notifications, 1 unread").click()
    await expect(page.get_by_role("dialog")).to_contain_text("Your teapot is on its way")
    assert await is_usable_on_a_phone(page)
    async with AsyncClient(shop.env["TIDINGS_URL"], shop.env["TIDINGS_API_KEY"]) as client:
        [run] = [each async for each in client.list_runs()]
        assert ([step.name for step in run.steps], run.steps[0].sent) == (["bell", "mail"], True)

    other = await page.context.new_page()
    await other.goto(shop.url)
    await press(other, "Sign out")
    await expect(page.get_by_role("listitem")).to_have_count(0)
    await page.keyboard.press("Escape")
    await press(page, "Buy it")
    await expect(page.get_by_role("alert")).to_have_text("Sign in first.")


async def test_a_code_is_spent_by_three_wrong_tries_and_outlives_a_stopped_tidings(shop):
    page, spent = shop.page, await ask_for_code(shop)
    for _ in range(3):
        await enter(page, "wrong")
    await expect(page.get_by_role("alert")).to_contain_text("no longer works")
    assert "Buy it" not in await (await page.request.post(f"{shop.url}/session", form={"code": spent})).text()
    code = await ask_for_code(shop)

    shop.dev.terminate()
    await shop.dev.wait()
    await enter(page, code)

    await expect(page.get_by_role("alert")).to_contain_text("try again in a minute")
    assert await is_usable_on_a_phone(page)
    await page.get_by_role("link", name="Back to the shop").click()
    await expect(page.get_by_label("Code")).to_be_visible()
