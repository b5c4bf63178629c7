"""Each node serves its own template files, and its start changes nothing that another node answers."""

import asyncio
import shutil

import pytest

from tests.campaigns.support import people, upload
from tests.support.harness import Node, problem
from tidings.config import parse_settings
from tidings.service import Duties

API_ONLY = Duties(roles=["api"])
NO_API = Duties(roles=["router", "scheduler", "worker"])
DIGESTS = {"kinds": {"activity": {"digest": {"template": "digest", "window": "1h"}}}}
SIGNED = {"text": "hi {% include 'sign' %}"}


async def start(world, name, duties=None, templates=None, partials=None, **sections):
    """A node with a folder of its own. `templates` are texts for SMS."""
    folder = world.directory / name / "templates"
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "partials").mkdir(parents=True)
    for template, text in (templates or {}).items():
        (folder / f"{template}.toml").write_text(f'[channels.sms]\ntext = "{text}"\n')
    for partial, source in (partials or {}).items():
        (folder / "partials" / partial).write_text(source)
    node = Node(world)
    await node.start(parse_settings(world.configuration(**sections), folder.parent), duties or Duties())
    return node


async def sent(node, template):
    """The text that arrives, and the version that it was made from."""
    id = await node.send(to={"sms": "+12025550142"}, template=template)
    await node.world.advance("500ms")  # On SQLite, another node's router finds it by polling.
    return node.world.gateways[0].texts[-1], (await node.read(id))["template_version"]


async def names(node, path="/v1/templates", **query):
    return [each["name"] for each in (await node.get(path, **query))["items"]]


async def test_a_node_without_the_files_takes_none_from_another(world):
    first = await start(world, "first", templates={"code": "a code"}, partials={"sign": "shop"})
    bare = await start(world, "bare")

    assert await sent(first, "code") == ("a code", 1)
    assert (await names(first), await names(first, "/v1/partials")) == (["code"], ["sign"])
    assert (await names(bare), await names(bare, "/v1/partials")) == ([], [])
    refused = await bare.api.post("/v1/notifications", json={"to": {"sms": "+12025550142"}, "template": "code"})
    assert "templates/code.toml, which this node lacked" in problem(refused, 422)


async def test_old_and_new_nodes_serve_their_own_files_and_restarts_make_no_versions(world):
    await start(world, "worker", NO_API)
    nodes = {}
    for name in ("old", "new", "old", "new"):
        if name in nodes:
            await nodes[name].stop()
        nodes[name] = await start(world, name, API_ONLY, {"code": name, "signed": SIGNED["text"]}, {"sign": name})

    for version, (name, node) in enumerate(nodes.items(), start=1):
        assert await sent(node, "code") == (name, version)
        assert await sent(node, "signed") == (f"hi {name}", version)
        assert (await node.get("/v1/partials/sign")) == {"name": "sign", "source": name, "read_only": True}
        assert (await node.get("/v1/templates/code/versions"))["items"][0]["version"] == version


async def test_a_saved_template_has_the_file_partials_of_the_node_that_is_asked(world):
    old = await start(world, "old", partials={"sign": "old"})
    await old.add_template("hello", sms=SIGNED)
    new = await start(world, "new", partials={"sign": "new"})
    await old.stop()
    old = await start(world, "old", partials={"sign": "old"})

    assert [await sent(node, "hello") for node in (old, new)] == [("hi old", 1), ("hi new", 2)]
    assert [(await node.add_template("hello", sms=SIGNED))["version"] for node in (old, new)] == [1, 2]

    await old.add_template("hello", sms={"text": "bye {% include 'sign' %}"})
    await world.advance("1s")
    assert [await sent(node, "hello") for node in (old, new)] == [("bye old", 3), ("bye new", 4)]


async def test_a_saved_partial_reaches_a_template_that_uses_it_only_on_another_node(world):
    old = await start(world, "old", partials={"sign": "old"})
    await old.put("/v1/partials/offer", source="spring")
    await old.add_template("hello", sms=SIGNED)
    new = await start(world, "new", partials={"sign": "new {% include 'offer' %}"})

    await old.put("/v1/partials/offer", source="summer")
    await world.advance("1s")

    assert [(await sent(node, "hello"))[0] for node in (old, new)] == ["hi old", "hi new summer"]


@pytest.mark.parametrize("last", [{}, {"sign": "{% include 'missing' %}"}], ids=["deleted", "unusable"])
async def test_a_saved_template_keeps_its_last_copy_of_a_file_partial(world, last):
    node = await start(world, "only", partials={"sign": "first"})
    await node.add_template("hello", sms=SIGNED)
    for partials in ({"sign": "second"}, last):
        await node.stop()
        node = await start(world, "only", partials=partials)

    assert await sent(node, "hello") == ("hi second", 2)


async def test_a_file_hides_a_saved_template_or_partial_on_its_own_node_alone(world):
    bare = await start(world, "bare")
    await bare.put("/v1/partials/sign", source="saved")
    for name in ("a", "code", "z"):
        await bare.add_template(name, sms=SIGNED)
    filed = await start(world, "filed", templates={"code": "a file", "m": "."}, partials={"sign": "filed"})

    assert [(await sent(node, "code"))[0] for node in (bare, filed)] == ["hi saved", "a file"]
    assert [(await sent(node, "a"))[0] for node in (bare, filed)] == ["hi saved", "hi filed"]
    page = await filed.get("/v1/templates", limit=2)
    assert [(each["name"], each["read_only"]) for each in page["items"]] == [("a", False), ("code", True)]
    assert await names(filed, cursor=page["next"]) == ["m", "z"]
    assert "templates/code.toml" in problem(await filed.api.delete("/v1/templates/code"), 409)

    await bare.add_template("code", sms={"text": "saved again"})
    assert [(await sent(node, "code"))[0] for node in (bare, filed)] == ["saved again", "a file"]
    assert (await bare.api.delete("/v1/templates/code")).is_success
    assert await sent(filed, "code") == ("a file", 2)


async def test_a_router_without_files_makes_a_digest_from_the_accepting_nodes(world, gateway):
    old = await start(world, "old", API_ONLY, {"digest": "old {{ count }}"}, **DIGESTS)
    await start(world, "new", API_ONLY, {"digest": "new {{ count }}"}, **DIGESTS)
    await old.add_template("event", "activity", sms={"text": "."})
    await old.send(to={"sms": "+12025550142"}, template="event")
    audience = await upload(old, people(1).replace("email", "phone").replace("u0000@example.com", "+12025550143"))
    campaign = await old.post("/v1/campaigns", audience=audience["id"], template="event")
    await old.post(f"/v1/campaigns/{campaign['id']}/start")

    await start(world, "bare", NO_API, **DIGESTS)
    await world.advance("1h")

    assert gateway.texts == ["old 1", "old 1"]


async def test_what_was_accepted_before_its_kind_had_a_digest_gets_the_newest_file(world, gateway):
    api = await start(world, "api", API_ONLY, {"digest": "{{ count }} gathered"}, kinds={"activity": {}})
    later = {"send_at": "2027-01-13T12:01:00Z", "content": {"sms": {"text": "."}}}
    await api.send(to={"sms": "+12025550142"}, kind="activity", **later)

    await start(world, "bare", NO_API, **DIGESTS)
    await world.advance("2h", step="1h")

    assert gateway.texts == ["1 gathered"]


@pytest.mark.store("postgres")
async def test_the_spool_has_its_own_nodes_files(world, gateway, postgres_server):
    old = await start(world, "old", templates={"code": "old"}, store={"when_down": "send"})
    await start(world, "new", templates={"code": "new"})
    await world.advance("2s", step="1s")

    await asyncio.to_thread(postgres_server.stop, "fast")
    try:
        await old.send(to={"sms": "+12025550142"}, template="code", kind="login")
        await world.settle()
    finally:
        await asyncio.to_thread(postgres_server.start)

    assert gateway.texts == ["old"]
