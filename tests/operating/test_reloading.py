"""A reload applies templates, kinds and providers with no gap, or else changes nothing."""

import asyncio
from pathlib import Path

import pytest

from tests.console.support import recorded
from tests.support.clock import until
from tests.support.gateway import HANG
from tests.support.harness import ok, problem
from tidings.service import Duties

on_sqlite = pytest.mark.store("sqlite")


def write(world, name, text):
    (path := world.directory / "templates" / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def hello(world, text, kind="orders"):
    write(world, "hello.toml", f"kind = '{kind}'\n[channels.sms]\ntext = '{text}'")


def only(name, gateway, **settings):
    """The sections with which this provider takes the place of `main`."""
    channels = {channel: {"providers": [name]} for channel in ("email", "sms", "push")}
    return {"providers": {"main": None, name: gateway.provider(**settings)}, "channels": channels}


def is_alive(pid):
    return Path(f"/proc/{pid}").exists()


@on_sqlite
async def test_changed_files_serve_at_once_and_what_was_accepted_keeps_its_own(world, gateway):
    hello(world, "Old")
    write(world, "gone.toml", "[channels.sms]\ntext = 'Gone'")
    write(world, "partials/name", "Shop")
    tidings = await world.start()
    await tidings.add_user()
    await tidings.add_template("saved", sms={"text": 'From {% include "name" %}'})
    await tidings.send(user="ada", template="hello", send_at="2027-01-13T13:00:00Z")
    hello(world, "New", "reviews")
    write(world, "partials/name", "Store")
    (world.directory / "templates/gone.toml").unlink()

    result = ok(await tidings.reload(kinds={"reviews": {}}))

    changed = ["kinds.reviews", "templates/gone.toml", "templates/hello.toml", "templates/partials/name"]
    assert result == {"changed": changed, "needs_restart": []}
    for name in ("hello", "saved"):
        await tidings.read(await tidings.send(user="ada", template=name))
    await world.advance("1h")
    assert gateway.texts == ["New", "From Store", "Old"]
    assert "no template 'gone'" in problem(await tidings.api.get("/v1/templates/gone"), 404)
    assert (await recorded(tidings))[-1].startswith("Reload Changed kinds.reviews")


def nudge(world, template, name="nudge"):
    (path := world.directory / "workflows" / f"{name}.toml").parent.mkdir(exist_ok=True)
    path.write_text(f"[[steps]]\nname = 'text'\ntemplate = '{template}'\nafter = '1h'")


async def test_workflow_files_are_read_again_and_a_run_keeps_its_steps(world, gateway):
    hello(world, "Old")
    for name in ("nudge", "same", "gone"):
        nudge(world, "hello", name)
    tidings = await world.start()
    await tidings.add_user()
    await tidings.send(user="ada", workflow="nudge")
    (world.directory / "workflows/gone.toml").unlink()
    nudge(world, "other")

    assert "workflows/nudge.toml: `steps[0].template`" in (await tidings.reload()).json()["detail"]
    await tidings.get("/v1/workflows/gone")
    write(world, "other.toml", "[channels.sms]\ntext = 'New'")
    changed = ok(await tidings.reload())["changed"]

    assert changed == ["templates/other.toml", "workflows/gone.toml", "workflows/nudge.toml"]
    assert [each["name"] for each in (await tidings.get("/v1/workflows"))["items"]] == ["nudge", "same"]
    await world.advance("1m")
    await tidings.send(user="ada", workflow="nudge")
    await world.advance("1h")
    assert sorted(gateway.texts) == ["New", "Old"]


async def test_a_changed_kind_holds_for_what_is_queued(tidings, gateway):
    await tidings.post("/v1/lanes/sms/default/pause")
    id = await tidings.text("Hello", kind="orders")

    ok(await tidings.reload(kinds={"orders": {"consent": "opt_in"}}))
    await tidings.post("/v1/lanes/sms/default/resume")

    assert await tidings.fate(id) == ("skipped", "no_consent")


async def test_a_call_in_flight_ends_with_the_old_provider_while_the_new_one_sends(world, tidings, gateway):
    gateway.answer, new = HANG, await world.gateway()
    first = await tidings.text("First")
    await until(lambda: gateway.hanging)
    [old_child] = world.children.started

    assert "providers.new" in ok(await tidings.reload(**only("new", new)))["changed"]

    await tidings.add_user("bo", phone="+12025550143")
    assert await tidings.fate(await tidings.text("Second", "bo")) == ("sent", None)
    gateway.release()
    assert await tidings.fate(first) == ("sent", None)
    assert (gateway.texts, new.texts) == (["First"], ["Second"])
    await until(lambda: not is_alive(old_child.pid))


@on_sqlite
async def test_calls_in_flight_still_count_against_concurrency(world, gateway):
    tidings = await world.start(providers={"main": {"concurrency": 1}})
    gateway.answer = HANG
    for text in ("One", "Two"):
        await tidings.send(to={"sms": "+12025550142"}, kind="login", content={"sms": {"text": text}}, expires_in="5m")
    await until(lambda: gateway.hanging)

    ok(await tidings.reload(providers={"main": {"concurrency": 1, "timeout": "20s"}}))
    await world.advance("1s")

    assert len(gateway.calls) == 1
    gateway.answer = 200
    gateway.release()
    await world.settle()
    assert gateway.texts == ["One", "Two"]


async def test_under_load_every_request_is_taken_and_sent_once(world, gateway):
    other = await world.gateway()
    hello(world, "{{ n }}", "kind-0")
    tidings = await world.start(kinds={"kind-0": {}})

    async def reload_thrice():
        for turn, far_side in enumerate((other, gateway, other), start=1):
            hello(world, "{{ n }}", f"kind-{turn}")
            ok(await tidings.reload(kinds={f"kind-{turn}": {}}, **only(f"provider-{turn}", far_side)))

    reloading, sent = asyncio.create_task(reload_thrice()), 0
    while not reloading.done():
        await tidings.send(to={"sms": f"+1202555{sent:04}"}, template="hello", data={"n": sent})
        sent += 1
    await reloading
    await world.settle()

    assert sorted(map(int, gateway.texts + other.texts)) == list(range(sent))


@on_sqlite
async def test_a_bad_file_changes_nothing_and_says_why(world, gateway):
    hello(world, "Old")
    tidings = await world.start()
    await tidings.add_user()
    await tidings.put(
        "/v1/users/ada/preferences", preferences=[{"kind": "marketing", "channel": "*", "enabled": False}]
    )
    good = only("new", await world.gateway())
    faults = [
        ("{{ open", {}, "templates/hello.toml"),
        ("New", {"kinds": {"orders": None}}, "there is no kind 'orders'"),
        ("New", {"kinds": {"marketing": None, "offers": {}}}, "People have turned off marketing"),
        ("New", {"providers": {"new": {"type": "smpt"}}}, "Did you mean `smtp`?"),
    ]

    for text, sections, words in faults:
        hello(world, text)
        detail = problem(await tidings.reload(**good | sections), 422)
        assert words in detail
        assert detail.endswith("Nothing was changed.")

    await tidings.read(await tidings.send(user="ada", template="hello"))
    assert gateway.texts == ["Old"]
    assert (await tidings.get("/v1/templates/hello"))["version"] == 1


@on_sqlite
async def test_what_needs_a_restart_is_named_each_time_and_the_rest_is_applied(tidings):
    sections = {"server": {"port": 1}, "store": {"retention": "9d"}, "channels": {"inbox": {}}}
    waiting = ["server.port", "store.retention"]

    assert ok(await tidings.reload(**sections)) == {"changed": ["channels.inbox"], "needs_restart": waiting}
    assert ok(await tidings.reload(**sections)) == {"changed": [], "needs_restart": waiting}
    assert await tidings.fate(await tidings.send(user="ada", content={"inbox": {"text": "Hi"}})) == ("delivered", None)


@on_sqlite
async def test_a_node_that_only_sends_reloads_too(world):
    api, worker = await world.start(Duties(roles=["api"])), await world.start(Duties(roles=["worker"]))
    new = await world.gateway()

    ok(await worker.reload(**only("new", new)))

    await api.add_user()
    await api.text("Hello")
    await world.advance("1s")
    assert new.texts == ["Hello"]


@pytest.mark.store("kafka")
async def test_on_kafka_a_new_channel_needs_a_restart(tidings):
    assert "needs a restart" in problem(await tidings.reload(channels={"inbox": {}}), 422)
