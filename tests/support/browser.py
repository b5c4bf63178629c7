"""One Chromium for the whole run. Each test connects to it, and gets tabs with no cookies of another's."""

import subprocess

import pytest
from axe_playwright_python.async_playwright import Axe
from playwright.async_api import async_playwright, expect

from tests.support.clock import until
from tests.support.programs import need

PHONE = {"width": 375, "height": 740}
DESK = {"width": 1280, "height": 800}

_running = {}

expect.set_options(timeout=30_000)


def _chromium(config, directory):
    """Playwright's objects belong to one event loop and each test has its own, so the process is what is shared."""
    if not _running:
        profile = directory.mktemp("chromium")
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        flags = [
            "--headless",
            "--no-sandbox",
            "--disable-gpu",
            "--disable-dev-shm-usage",
            "--hide-scrollbars",
            "--no-proxy-server",
            offline,
        ]
        command = [need("chromium"), *flags, "--remote-debugging-port=0", f"--user-data-dir={profile}"]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        config.add_cleanup(lambda: (process.terminate(), process.wait()))
        _running["port_file"] = profile / "DevToolsActivePort"
    return _running["port_file"]


@pytest.fixture
async def browser(pytestconfig, tmp_path_factory):
    port_file = _chromium(pytestconfig, tmp_path_factory)
    port = await until(lambda: port_file.exists() and port_file.read_text().partition("\n")[0], seconds=90)
    async with async_playwright() as playwright:
        browser = Browser(await playwright.chromium.connect_over_cdp(f"http://127.0.0.1:{port}"))
        yield browser
        for context in browser.contexts:
            await context.close()


class Browser:
    """`mishaps` gathers uncaught errors, dialogs and breaches of a content security policy, from every tab."""

    def __init__(self, connection):
        self._connection = connection
        self.contexts = []
        self.mishaps = []

    async def open(self, url, **options):
        context = await self._connection.new_context(**{"viewport": DESK, "locale": "en-GB", **options})
        self.contexts.append(context)
        context.on("weberror", lambda error: self.mishaps.append(str(error.error)))
        context.on("console", self._on_console)
        context.on("dialog", self._on_dialog)
        page = await context.new_page()
        await page.goto(url)
        return page

    def _on_console(self, message):
        if "Content Security Policy" in message.text:
            self.mishaps.append(message.text)

    async def _on_dialog(self, dialog):
        if dialog.type == "alert":
            self.mishaps.append(f"alert: {dialog.message}")
        await dialog.accept()


async def serious_violations(page):
    """What axe finds. A message's own HTML, in its sandboxed frame, is its author's business."""
    results = await Axe().run(page, options={"resultTypes": ["violations"], "iframes": False})
    serious = [each for each in results.response["violations"] if each["impact"] in ("serious", "critical")]
    return [(page.url, each["id"], [node["html"][:200] for node in each["nodes"][:3]]) for each in serious]


async def fits_its_width(page):
    return await page.evaluate("document.documentElement.scrollWidth <= innerWidth")
