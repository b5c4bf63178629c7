import os
import signal
import tomllib

import pytest
import tomli_w

from tests.recipes.pages import blocks_of, shell
from tests.support.clock import until
from tests.support.harness import World, merged
from tests.support.process import process

pytestmark = [pytest.mark.store("sqlite"), pytest.mark.timeout(300)]

RELOAD, PULL, PUSH = blocks_of("rolling-out", "sh")


async def test_a_real_process_reloads_by_the_command_and_by_sighup(world, gateway):
    async with process(world) as tidings:
        config, log = tidings.site.config, tidings.node.log
        template = config.parent / "templates/review.toml"
        template.parent.mkdir(exist_ok=True)
        template.write_text('kind = "reviews"\n[channels.sms]\ntext = "How was it?"')
        config.write_text(tomli_w.dumps(merged(tomllib.loads(config.read_text()), {"kinds": {"reviews": {}}})))

        said = await shell(RELOAD, config.parent, TIDINGS_URL=tidings.node.url, TIDINGS_API_KEY=tidings.site.key)
        assert said.ok.endswith("Reloaded. Changed: kinds.reviews, templates/review.toml.\n")
        await until(lambda: len(tidings.node.children()) <= 1)
        for child in tidings.node.children():
            assert os.sched_getaffinity(child).isdisjoint(os.sched_getaffinity(tidings.node.pid))

        template.write_text("kind = ")
        tidings.node.signal(signal.SIGHUP)  # To its child too, as from a terminal.
        await until(lambda: "reload_refused" in log.read_text())
        await tidings.reaches(await tidings.text(None, content=None, template="review"), "sent")

        template.write_text('[channels.sms]\ntext = "Any good?"')
        tidings.node.signal(signal.SIGHUP)
        await until(lambda: log.read_text().count('"reloaded"') == 2)
        await tidings.reaches(await tidings.text(None, content=None, template="review"), "sent")

        assert gateway.texts == ["How was it?", "Any good?"]
        assert "review.toml: This is not valid TOML" in log.read_text()
        assert "child_stopped" not in log.read_text()
        assert await tidings.node.stop() == 0


async def test_templates_move_from_staging_to_production(world, tidings, gateway, tmp_path):
    (tmp_path / "staging").mkdir()
    other = World(tmp_path / "staging", {})
    await other.gateway()
    world.stack.push_async_callback(other.close)
    staging = await other.start()
    await staging.put("/v1/partials/sign-off", source="The shop")
    await staging.add_template("hello", "orders", sms={"text": 'Hello from {% include "sign-off" %}'})

    keys = {"STAGING": staging.url, "STAGING_KEY": staging.key, "TIDINGS_API_KEY": tidings.key}
    said = (await shell(PULL + PUSH, tmp_path, TIDINGS_URL=tidings.url, **keys)).ok

    assert "+The shop\n" in said
    assert "These will change." in said
    await tidings.read(await tidings.send(user="ada", template="hello"))
    assert gateway.texts == ["Hello from The shop"]
