"""A run of slow mail is rendered by further processes, which may die without any mail being lost."""

import os
import signal
from pathlib import Path

import pytest

from tests.support.harness import until

# Every message is slow and worth the pool, and the child marks those that it renders itself.
EAGER = """
from tidings.pipeline.send import messages, render_pool

messages.SLOW_SECONDS = messages.WORTH_SECONDS = render_pool.WORTH_SECONDS = render_pool.START_AFTER_SECONDS = 0
compose = messages.compose

def marked(*arguments):
    rendered = compose(*arguments)
    rendered.content.text += " here"
    return rendered

messages.compose = marked
"""


def pool_of(world):
    tasks = Path(f"/proc/{world.children.started[0].pid}/task")
    return [int(pid) for task in tasks.iterdir() for pid in (task / "children").read_text().split()]


def is_running(pid):
    stat = Path(f"/proc/{pid}/stat")
    return stat.exists() and stat.read_text().rpartition(") ")[2][0] != "Z"


@pytest.fixture
async def tidings(world, gateway):
    world.children.prelude = EAGER
    node = await world.start()
    await node.add_user()
    await node.add_template("news", "marketing", sms={"text": "For {{ user.name | upper }}"})

    async def goes_through_the_pool():
        await node.read(await node.send(user="ada", template="news"))
        return not gateway.texts[-1].endswith(" here")

    await until(goes_through_the_pool)
    return node


async def test_it_gives_the_same_message_and_the_same_error(tidings, gateway):
    assert gateway.texts[-1] == gateway.texts[0].removesuffix(" here")

    await tidings.post("/v1/lanes/sms/bulk/pause")
    id = await tidings.send(user="ada", template="news")
    await tidings.put("/v1/users/ada", name=None)
    await tidings.post("/v1/lanes/sms/bulk/resume")

    assert await tidings.fate(id) == ("failed", "template_error")


async def test_nothing_is_lost_when_it_dies(world, tidings):
    for pid in pool_of(world):
        os.kill(pid, signal.SIGKILL)

    ids = await tidings.send_batch([{"user": "ada", "template": "news"}] * 5)

    assert [await tidings.fate(id) for id in ids] == [("sent", None)] * 5


async def test_it_does_not_outlive_the_child(world, tidings):
    pool = pool_of(world)
    assert pool

    os.kill(world.children.started[0].pid, signal.SIGKILL)

    await until(lambda: not any(map(is_running, pool)))
