"""Digests by a key, weekly, and as often as the user chooses."""

import re

import pytest

from tests.support.clock import instant
from tests.support.harness import ok, problem
from tests.workflows.support import start

CHOICES = {"instant": {}, "daily": {"at": "09:00"}, "weekly": {"at": "mon 09:00"}}
NAMES = "{{ items | map(attribute='data.text') | names }}"


async def gathering(world, text=NAMES, **kind):
    tidings = await start(world, kinds={"orders": kind})
    await tidings.add_template("digest", email={"subject": "News", "text": text})
    return tidings


async def tell(tidings, text, user="ada", **data):
    await tidings.send(user=user, template="comment", channels=["email"], data={"text": text, **data})
    await tidings.world.settle()


def choice(digest, **fields):
    return {"preferences": [{"kind": "orders", "channel": "email", "enabled": True, "digest": digest} | fields]}


async def test_there_is_a_weekly_digest_for_each_value_of_its_key(world, gateway):
    tidings = await gathering(
        world, "{{ task | default('none') }}: " + NAMES, digest={"template": "digest", "by": "task", "at": "mon 09:00"}
    )
    for name in ("Ana", "Ben", "Ana", "Cy", "Di", "Ed"):
        await tell(tidings, name, task=9)
    await tell(tidings, "Flo", task="9")
    await tell(tidings, "Gus")
    await world.go_to("2027-01-18T08:59:59Z")
    assert gateway.calls == []
    await world.advance("1s")

    assert sorted(gateway.texts) == ["9: Ana, Ben and 3 others", "9: Flo", "none: Gus"]


async def test_each_user_gets_the_frequency_that_they_chose(world, gateway):
    tidings = await gathering(world, digest={"template": "digest", "at": "09:00"}, digest_choices=CHOICES)
    for user in ("instant", "weekly", "usual"):
        await tidings.add_user(user, email=f"{user}@example.com")
        if user in CHOICES:
            await tidings.put(f"/v1/users/{user}/preferences", **choice(user))
    for enabled in (False, True):
        shown = await tidings.put("/v1/users/weekly/preferences", **choice(None, enabled=enabled))
    for user in ("instant", "weekly", "usual"):
        await tell(tidings, user, user)
    await world.advance("5d", step="3h")

    assert shown["preferences"][0]["digest"] == "weekly"
    days = {"instant": "13T12", "usual": "14T09", "weekly": "18T09"}
    assert {call.data["content"]["text"]: call.at for call in gateway.calls} == {
        user: instant(f"2027-01-{at}:00:00Z") for user, at in days.items()
    }
    assert "`weekly`" in problem(await tidings.api.put("/v1/users/ada/preferences", json=choice("weakly")), 422)
    assert "digest_choices" in problem(
        await tidings.api.put("/v1/users/ada/preferences", json=choice("daily", kind="marketing")), 422
    )


async def test_the_preference_page_changes_the_frequency_and_turns_nothing_on(world, gateway):
    tidings = await gathering(world, digest={"template": "digest"}, digest_choices=CHOICES)
    await tell(tidings, "first")
    link, visitor = gateway.taken[0]["unsubscribe_url"], await tidings.client()

    async def selected():
        return re.findall(r'<option value="(\w+)" selected>([^<]*)', (await visitor.get(link)).text)

    assert await selected() == [("instant", "Each one at once")]
    await tidings.put("/v1/users/ada/preferences", **choice(None, channel="sms", enabled=False))  # In another tab.
    on = ["orders/email", "orders/sms"]
    form = {"action": "save", "on": on, "was_on": on, "digest/orders": "weekly", "was_digest/orders": "instant"}
    await visitor.post(link, data=form)
    await tell(tidings, "Ana"), await tell(tidings, "Ben")
    await world.advance("5d")

    assert await selected() == [("weekly", "Weekly summary")]
    assert gateway.texts == ["first", "Ana and Ben"]
    standing = ok(await tidings.api.get("/v1/users/ada/preferences"))["preferences"]
    assert [each["enabled"] for each in standing if each["channel"] == "sms"] == [False]


@pytest.mark.store("sqlite")
async def test_names_are_listed_in_the_users_language(tidings):
    cases = [
        ("en", "names", 3, "A, B and C"),
        ("en", "names(1)", 5, "A and 4 others"),
        ("en", "names(others='# more people')", 5, "A, B and 3 more people"),
        ("de-AT", "names", 5, "A, B und 3 weitere"),
        ("fr", "names", 5, "A, B et 3 autres"),
        ("pl", "names", 5, "A, B i 3 inne osoby"),
        ("pl", "names", 7, "A, B i 5 innych osób"),
        ("sv", "names", 5, "A, B och +3"),
    ]
    for locale, call, count, text in cases:
        await tidings.add_template("t", sms={"text": "{{ who | %s }}" % call})  # noqa: UP031
        request = {"user": {"id": "ada", "locale": locale}, "template": "t", "data": {"who": list("ABCDEFG"[:count])}}
        assert (await tidings.post("/v1/notifications/explain", **request))["deliveries"][0]["content"]["text"] == text
