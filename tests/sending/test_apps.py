"""A device's `app` chooses among the providers of its platform."""

import pytest

from tests.providers.test_twilio import OPTIONS
from tidings.config import ConfigError

PUSH = {"push": {"text": "Hello"}}


@pytest.fixture
async def sandbox(world):
    return await world.gateway()


@pytest.fixture
async def tidings(world, sandbox):
    providers = {"sandbox": sandbox.provider() | {"apps": ["shop.dev"]}}
    node = await world.start(providers=providers, channels={"push": {"providers": ["sandbox", "main"]}})
    await node.add_user()
    for token, app in [("plain", None), ("dev", "shop.dev"), ("other", "courier")]:
        await node.post("/v1/users/ada/devices", platform="apns", token=token, app=app)
    return node


def taken(gateway):
    return sorted((each["to"], each.get("platform"), each.get("app")) for each in gateway.taken)


async def test_an_app_that_a_provider_names_goes_there_alone(tidings, gateway, sandbox):
    await tidings.read(await tidings.send(user="ada", content=PUSH))
    await tidings.read(await tidings.send(to={"push": "bare"}, content=PUSH))

    assert taken(sandbox) == [("dev", "apns", "shop.dev")]
    assert taken(gateway) == [("bare", None, None), ("other", "apns", "courier"), ("plain", "apns", None)]


@pytest.mark.store("sqlite")
async def test_an_apps_outage_neither_fails_over_to_another_app_nor_holds_it_up(tidings, gateway, sandbox):
    sandbox.answer = 503

    found = (await tidings.read(await tidings.send(user="ada", content=PUSH)))["deliveries"]

    assert {each["to"]: each["status"] for each in found} == {"plain": "sent", "dev": "retrying", "other": "sent"}


async def test_the_app_is_listed_and_exported_and_the_last_registration_stands(tidings):
    await tidings.post("/v1/users/ada/devices", platform="apns", token="other", app="shop")

    listed, exported = await tidings.get("/v1/users/ada/devices"), await tidings.get("/v1/users/ada/export")
    for devices in (listed["items"], exported["devices"]):
        assert [each["app"] for each in devices] == [None, "shop.dev", "shop"]


@pytest.mark.store("sqlite")
async def test_apps_are_refused_where_there_are_no_devices(world):
    providers = {"texts": OPTIONS | {"type": "twilio", "apps": ["shop"], "endpoint": world.gateways[0].url}}
    with pytest.raises(ConfigError, match="it is for push"):
        await world.start(providers=providers, channels={"sms": {"providers": ["texts"]}})
