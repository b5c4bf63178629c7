"""Packs clients/js, installs the tarball into an empty project, and runs its tests there."""

import json
import shutil
import subprocess

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as AppServer
from playwright.async_api import expect

from tests.cli.support import ROOT, run
from tests.recipes.pages import files_of
from tests.support.browser import browser
from tests.support.clock import until
from tests.support.gateway import SECRET
from tests.support.npm import install
from tests.support.programs import need

PACKAGES = ["typescript@5.6.3", "react@19.3.1", "react-dom@19.3.1", "@types/react@19.3.4", "esbuild@0.28.2"]
INBOX = "src/tidings/web/static"

# Around the recipe's components: an app in which people sign in and out.
APP = """
import { StrictMode, useState } from "react";
import { createRoot } from "react-dom/client";
import { Bell } from "./bell.tsx";
import { Notifications } from "./notifications.tsx";

function App() {
  const [user, setUser] = useState("ada");
  window.signIn = (id) => { document.cookie = `user=${id}`; setUser(id); };
  return <>{user === "ada" && <Bell />}<main><Notifications user={user} /></main></>;
}
document.cookie = "user=ada";
createRoot(document.getElementById("app")).render(<StrictMode><App /></StrictMode>);
"""

__all__ = ["browser"]

pytestmark = pytest.mark.timeout(300)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    need("node")
    npm, copy, project = need("npm"), tmp_path_factory.mktemp("checkout"), tmp_path_factory.mktemp("project")
    for folder in ("clients/js", INBOX):  # Packing writes a file, which must not land in the checkout.
        shutil.copytree(ROOT / folder, copy / folder)
    shutil.copytree(ROOT / "clients/js/test", project, dirs_exist_ok=True)
    subprocess.run([npm, "pack", "--silent", "--pack-destination", project], cwd=copy / "clients/js", check=True)
    install(project, *project.glob("*.tgz"), *PACKAGES)
    for name, source in files_of("react").items():
        (project / name).write_text(source)
    return project


async def test_the_package_passes_its_tests_against_a_real_service(project, world):
    hook = await world.gateway()
    webhooks = {"app": {"url": hook.url, "secret": SECRET, "events": ["delivery.sent"]}}
    refusing = await world.gateway()
    refusing.answer = 422
    webhooks["refusing"] = webhooks["app"] | {"url": refusing.url, "retry": []}
    tidings = await world.start(webhooks=webhooks, channels={"inbox": {}}, queue={"refuse_bulk_at": 2})
    await tidings.add_user()
    await tidings.read(await tidings.text("For the webhook"))
    [call] = hook.calls
    webhook = {"body": call.body.decode(), "headers": call.headers, "secret": SECRET, "at": call.at}
    env = {"TIDINGS_URL": tidings.url, "TIDINGS_API_KEY": tidings.key, "WEBHOOK": json.dumps(webhook)}

    for file in ("client.test.js", "routes.test.js"):
        report = (await run("node", "--test-reporter=tap", file, cwd=project, env=env)).ok

        assert f"# pass {(project / file).read_text().count('test(')}\n" in report


async def test_the_types_check(project):
    options = ["--strict", "--noEmit", "--module", "nodenext", "--target", "es2022", "--jsx", "react-jsx"]
    files = ["types.ts", "types.tsx", *files_of("react")]

    assert (await run("node", "node_modules/typescript/bin/tsc", *options, *files, cwd=project)).ok == ""


@pytest.mark.store("sqlite")
async def test_the_react_recipe_follows_whoever_is_signed_in(project, world, browser):
    async def token(request):
        return web.json_response(await tidings.post(f"/v1/users/{request.cookies['user']}/tokens"))

    async def app(request):
        script = bundle.replace("https://notify.example.com", tidings.url)
        return web.Response(text=script, content_type="text/javascript")

    async def home(request):
        return web.Response(text='<div id="app"></div><script src="/app.js"></script>', content_type="text/html")

    async def tell(user, title):
        await tidings.send(user={"id": user}, content={"inbox": {"title": title}})

    (project / "app.jsx").write_text(APP)
    bundle = (
        await run(project / "node_modules/.bin/esbuild", "app.jsx", "--bundle", "--jsx=automatic", cwd=project)
    ).ok
    shop = web.Application()
    shop.add_routes([web.get("/", home), web.get("/app.js", app), web.get("/inbox-token", token)])
    tidings = await world.start(channels={"inbox": {}}, server={"cors_origins": ["*"]})
    await tell("ada", "Shipped")
    await tell("bo", "For Bo")
    async with AppServer(shop) as server:
        page = await browser.open(f"http://127.0.0.1:{server.port}/")
        heading, items = page.locator("main h2"), page.locator("main li")
        await expect(items).to_have_text(["Shipped"])

        await tell("ada", "Delivered")
        await expect(items).to_have_text(["Delivered", "Shipped"])
        await items.get_by_role("button").first.click()
        await expect(heading).to_have_text("1 unread")
        await expect(page.locator("#count")).to_have_text("1")

        await page.evaluate("signIn('bo')")
        await expect(items).to_have_text(["For Bo"])
        await page.evaluate("signIn(null)")
        await expect(items).to_have_count(0)
        await until(lambda: not tidings.service.inbox_watch.followers)
    assert browser.mishaps == []
