"""However long a message takes to render, it leaves, and no login code waits for it."""

import pytest

from tests.reliability.support import items
from tests.support.clock import until
from tests.support.gateway import HANG

# In the child, rendering the template `slow` lasts until a far side answers, and so for as long as a test likes.
SLOW = """
import json, urllib.request
from tidings.pipeline.send import messages, render_pool

compose, open = messages.compose, urllib.request.build_opener(urllib.request.ProxyHandler({{}})).open

def waiting(settings, brief, templates, link):
    if brief.notification.template_id and templates[brief.notification.template_id].name == "slow":
        open({url!r}, json.dumps({{"data": brief.address}}).encode()).close()
    return compose(settings, brief, templates, link)

messages.compose = waiting
if {always_slow}:
    messages.perf_counter = messages.thread_time = iter(range(10**9)).__next__
    render_pool.START_AFTER_SECONDS = float("inf")  # Its processes would not wait for the far side.
"""


@pytest.fixture
async def renders(world):
    """Its calls are the renders that have begun."""
    far_side = await world.gateway()
    far_side.answer = HANG
    return far_side


async def start(world, renders, kind, always_slow=False):
    world.children.prelude = SLOW.format(url=renders.url, always_slow=always_slow)
    tidings = await world.start()
    await tidings.add_template("slow", kind, sms={"text": "slow"})
    await tidings.add_template("code", "login", sms={"text": "{{ code | upper }}"})
    return tidings


def to_many(count):
    return [{"to": {"sms": f"+1415555{number:04}"}, "template": "slow"} for number in range(count)]


async def releases(tidings):
    lines = (await tidings.api.get("/metrics")).text.splitlines()
    return sum(float(line.split()[-1]) for line in lines if line.startswith("tidings_claims_released_total"))


async def test_login_codes_leave_while_a_bulk_message_is_being_rendered(world, gateway, renders):
    tidings = await start(world, renders, "marketing")
    await tidings.send_batch(to_many(40))
    await until(lambda: renders.hanging)

    await tidings.send(to={"sms": "+12025550142"}, template="code", data={"code": "abc"})
    await until(lambda: gateway.texts)

    assert (gateway.texts, len(renders.calls)) == (["ABC"], 1)


async def test_a_login_code_waits_for_one_slow_transactional_message_at_most(world, gateway, renders):
    tidings = await start(world, renders, "login")
    await tidings.send_batch(to_many(40))
    await until(lambda: renders.hanging)

    code = await tidings.send(to={"sms": "+12025550142"}, template="code", data={"code": "abc"})

    async def is_claimed():
        found = (await tidings.get(f"/v1/notifications/{code}"))["deliveries"]
        return found and found[0]["attempts"]

    await until(is_claimed)
    renders.release()
    await until(lambda: len(gateway.texts) == 2)

    assert sorted(gateway.texts) == ["ABC", "slow"]


@pytest.mark.parametrize("kind", ["login", "marketing"])
async def test_no_more_is_claimed_than_can_start_in_time(world, gateway, renders, kind):
    tidings = await start(world, renders, kind, always_slow=True)
    await tidings.send_batch(to_many(10))
    for done in range(10):
        await world.settle()
        found = await items(tidings, "/v1/notifications")
        assert sum(each["deliveries"][0]["attempts"] for each in found) == done + 1
        world.clock.advance("900ms")
        renders.release()
        await until(lambda done=done: len(gateway.taken) > done)

    assert await releases(tidings) == 0


async def test_a_message_that_takes_longer_to_render_than_a_claim_lasts_is_checked_again_and_leaves(
    world, gateway, renders
):
    tidings = await start(world, renders, "marketing", always_slow=True)
    ids = await tidings.send_batch(to_many(3))
    await until(lambda: renders.hanging)
    # Different people's messages have no order, so any of them may be the first to be rendered.
    first = [each["to"]["sms"] for each in to_many(3)].index(renders.calls[0].data)
    ids.insert(0, ids.pop(first))
    await tidings.post(f"/v1/notifications/{ids[0]}/cancel")
    for begun in (1, 2, 3):
        await until(lambda begun=begun: len(renders.calls) == begun)
        await world.advance("3s")
        renders.release()

    assert [await tidings.fate(id) for id in ids] == [("cancelled", None), ("sent", None), ("sent", None)]
    assert (len(renders.calls), len(gateway.calls), await releases(tidings)) == (3, 2, 3)


async def test_a_real_newsletter_reaches_everyone(world, gateway):
    tidings = await world.start()
    rows = "{% for n in range(30) %}<tr><td>{{ n | money('USD') }} {{ '2030-01-31' | date }}</td></tr>{% endfor %}"
    html = f"<style>td {{ padding: 4px }}</style><table>{rows}</table>"
    await tidings.add_template("news", "marketing", email={"subject": "News", "html": html})
    await tidings.send_batch({"to": {"email": f"u{n}@example.com"}, "template": "news"} for n in range(150))
    await world.settle()

    assert len({data["to"] for data in gateway.taken}) == len(gateway.calls) == 150
