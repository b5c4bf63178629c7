"""Expo's receipts, which Tidings must ask for."""

import json
import re
import tomllib
from pathlib import Path

import pytest

from tests.cli.support import run
from tests.providers.test_expo import RECEIPTS, TOKEN, fault
from tests.support.clock import until
from tests.support.gateway import HANG
from tests.support.harness import ok, problem
from tests.support.programs import need
from tidings.providers.conformance import Answer, HttpServer


class Expo(HttpServer):
    def __init__(self):
        super().__init__(self._take, {RECEIPTS: self._tell})
        self.receipts, self.is_down = {}, False

    @property
    def asked(self):
        return [each.json()["ids"] for each in self.routed]

    def _take(self, _request):
        return Answer(200, {"data": [{"status": "ok", "id": f"ticket-{len(self.requests)}"}]})

    def _tell(self, request):
        ready = {id: self.receipts[id] for id in request.json()["ids"] if id in self.receipts}
        return Answer(503) if self.is_down else Answer(200, {"data": ready})


@pytest.fixture
async def expo(world):
    return await world.stack.enter_async_context(Expo())


def through(expo):
    providers = {"expo": {"type": "expo", "endpoint": expo.address}}
    return {"providers": providers, "channels": {"push": {"providers": ["expo"]}}}


async def start(world, expo):
    return await world.start(**through(expo))


async def register(tidings):
    await tidings.post("/v1/users/ada/devices", platform="expo", token=TOKEN)


async def push(tidings):
    await tidings.add_user()
    await register(tidings)
    id = await tidings.send(user="ada", content={"push": {"text": "Hello"}})
    assert await tidings.fate(id) == ("sent", None)
    return id


async def tokens(tidings):
    return [each["token"] for each in (await tidings.get("/v1/users/ada/devices"))["items"]]


async def test_a_receipt_is_asked_for_after_a_restart_and_an_outage_until_it_is_ready(world, expo):
    id = await push(tidings := await start(world, expo))
    await world.advance("14m")
    assert expo.asked == []
    await tidings.stop()
    tidings, expo.is_down = await start(world, expo), True

    await world.advance("1m")
    expo.is_down = False
    await world.advance("15m")
    assert (await tidings.fate(id), await tokens(tidings)) == (("sent", None), [TOKEN])
    expo.receipts["ticket-1"] = fault("DeviceNotRegistered")
    await world.advance("30m", step="15m")

    assert (await tidings.fate(id), await tokens(tidings)) == (("failed", "bounced"), [])
    assert expo.asked == [["ticket-1"]] * 3


async def test_two_nodes_ask_once_and_a_good_receipt_changes_nothing(world, expo):
    id = await push(tidings := await start(world, expo))
    await start(world, expo)
    expo.receipts["ticket-1"] = {"status": "ok"}

    await world.advance("30m", step="15m")

    assert (await tidings.fate(id), expo.asked) == (("sent", None), [["ticket-1"]])


async def test_asking_ends_once_expo_can_have_no_receipt(world, expo):
    await push(await start(world, expo))
    await world.advance("25h")
    asked = len(expo.asked)

    await world.advance("1h")

    assert len(expo.asked) == asked


@pytest.mark.store("sqlite")
async def test_a_token_that_was_registered_again_meanwhile_is_kept(world, expo):
    id = await push(tidings := await start(world, expo))
    expo.receipts["ticket-1"] = fault("DeviceNotRegistered")
    await world.advance("5m")
    await register(tidings)

    await world.advance("10m")

    assert (await tidings.fate(id), await tokens(tidings)) == (("failed", "rejected"), [TOKEN])


@pytest.mark.store("sqlite")
async def test_a_push_that_came_too_fast_goes_again_and_its_new_ticket_is_followed(world, expo):
    id = await push(tidings := await start(world, expo))
    expo.receipts = {"ticket-1": fault("MessageRateExceeded"), "ticket-2": {"status": "ok"}}

    await world.advance("45m", step="15m")

    assert (await tidings.fate(id), expo.asked) == (("sent", None), [["ticket-1"], ["ticket-2"]])


@pytest.mark.store("sqlite")
async def test_a_token_of_another_kind_is_refused_at_once(tidings):
    refused = await tidings.api.post("/v1/users/ada/devices", json={"platform": "expo", "token": "a1b2" * 16})

    assert "getExpoPushTokenAsync" in problem(refused, 422)


# What a phone would do: it grants the permission, has a token, and opens a link when the push is tapped.
MODULES = {
    "expo-notifications": f"""
        export const AndroidImportance = {{ HIGH: 6 }};
        export const setNotificationChannelAsync = async (id) => console.log("channel", id);
        export const requestPermissionsAsync = async () => ({{ granted: true }});
        export const getExpoPushTokenAsync = async () => ({{ data: "{TOKEN}" }});
        export const addNotificationResponseReceivedListener = (listener) => (globalThis.tap = listener);
    """,
    "expo-linking": 'export const openURL = (url) => console.log("opened", url);',
}


@pytest.mark.store("sqlite")
async def test_the_recipe_works_as_written(world, expo, tmp_path, monkeypatch):
    need("node")
    page = (Path(__file__).parents[2] / "docs/recipes/expo.md").read_text()
    config, template, token, app, send = re.findall(r"```\w+\n(.*?)```", page, re.DOTALL)
    monkeypatch.setenv("EXPO_ACCESS_TOKEN", "an-access-token")
    sections = tomllib.loads(config)
    sections["providers"]["expo"]["endpoint"] = expo.address
    (tmp_path / "templates").mkdir()
    (tmp_path / "templates/order-shipped.toml").write_text(template)
    for name, source in MODULES.items():
        (folder := tmp_path / "node_modules" / name).mkdir(parents=True)
        (folder / "package.json").write_text('{"type": "module", "main": "index.js"}')
        (folder / "index.js").write_text(source)
    tidings = await world.start(**sections)
    await tidings.add_user()
    env = {"TIDINGS_URL": tidings.url, "TIDINGS_API_KEY": tidings.key}

    async def on_the_phone(script):
        (tmp_path / "app.mjs").write_text(app + script)
        return (await run("node", "app.mjs", cwd=tmp_path)).ok

    user_token = json.loads((await run("bash", "-c", token, cwd=tmp_path, env=env)).ok)["token"]
    said = await on_the_phone(f"await registerForPush({tidings.url!r}, {user_token!r});")
    id = json.loads((await run("bash", "-c", send, cwd=tmp_path, env=env)).ok)["id"]
    await world.settle()
    [sent] = expo.requests[0].json()
    assert (sent["to"], sent["title"], sent["badge"]) == (TOKEN, "Order 1042 has shipped", 2)
    assert said == f"channel {sent['channelId']}\n"
    tapped = {"notification": {"request": {"content": {"data": sent["data"]}}}}
    assert await on_the_phone(f"tap({json.dumps(tapped)});") == "opened shop://orders/1042\n"

    expo.receipts["ticket-1"] = fault("DeviceNotRegistered")
    await world.advance("15m")
    assert (await tidings.fate(id), await tokens(tidings)) == (("failed", "bounced"), [])


@pytest.mark.store("sqlite")  # With lanes on Kafka, a reload cannot change the push platforms.
async def test_receipts_are_asked_of_the_providers_that_a_reload_leaves(world, expo):
    tidings = await world.start()
    ok(await tidings.reload(**through(expo)))
    await push(tidings)
    await world.advance("16m")
    assert expo.asked == [["ticket-1"]]

    ok(await tidings.reload())
    await world.advance("16m")
    assert len(expo.asked) == 1
    assert not any(loop.failure for loop in tidings.service.loops)


@pytest.mark.store("sqlite")  # With lanes on Kafka, a reload cannot change the push platforms.
async def test_a_push_in_flight_is_recorded_although_a_reload_has_removed_its_provider(world):
    far_side = await world.gateway()
    far_side.answer = HANG
    providers = {"expo": {"type": "expo", "endpoint": far_side.url}}
    tidings = await world.start(providers=providers, channels={"push": {"providers": ["expo"]}})
    await tidings.add_user()
    await register(tidings)
    id = await tidings.send(user="ada", content={"push": {"text": "Hello"}})
    await until(lambda: far_side.hanging)

    ok(await tidings.reload())
    far_side.release((200, {}, json.dumps({"data": [{"status": "ok", "id": "ticket"}]})))

    assert await tidings.fate(id) == ("sent", None)
