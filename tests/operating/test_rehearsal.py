"""A rehearsal says what a change would have done to recent requests, and does nothing itself."""

import json
import shutil

import pytest
import tomli_w

from tests.cli.support import TIDINGS, edit, run
from tests.operating.test_retention import tables
from tests.support.gateway import SECRET
from tests.support.harness import merged, ok
from tidings.config import ConfigError, parse_settings
from tidings.features.rehearsal import rehearse
from tidings.model.time import DAY, Duration
from tidings.store import peek

SHIPPED = "Your order {{ order }} has shipped, and it should be with you within two working days."
FILES = {
    "templates/shipped.toml": f"""kind = "orders"
        channels.sms.text = "{SHIPPED}"
        locales.de.sms.text = "Bestellung {{{{ order }}}} ist unterwegs."
    """,
    "templates/offer.toml": """kind = "marketing"
        channels.email = { subject = "Offer", text = "{{ unsubscribe_url }}" }
    """,
    "templates/code.toml": 'kind = "login"\nchannels.sms.text = "{{ code }}"',
    "templates/daily.toml": 'channels.sms.text = "{% for each in items %}{{ each.data.who }} liked it{% endfor %}"',
    "templates/partials/footer": "The shop",
    "workflows/follow-up.toml": """steps = [
        { name = "now", template = "shipped" },
        { name = "later", template = "offer", after = "2d", if = "data.order > 100" },
    ]""",
}
SECTIONS = {
    "defaults": {"quiet_hours": {"start": "22:00", "end": "07:00"}},
    "kinds": {
        "marketing": {"cap": {"limit": 3}},
        "login": {"sensitive": True, "expires_in": "5m"},
        "likes": {"digest": {"template": "daily", "window": "1h"}},
    },
}


class Change:
    """A copy of the running service's files, to be edited."""

    def __init__(self, world):
        self.world, self.directory, self.sections = world, world.directory / "new", SECTIONS
        for folder in ("templates", "workflows"):
            shutil.copytree(world.directory / folder, self.directory / folder)

    def edit(self, name, old, new):
        edit(self.directory / name, old, new)

    def configure(self, **sections):
        self.sections = merged(self.sections, sections)

    def report(self, since=DAY):
        new, clock = parse_settings(self.world.configuration(**self.sections), self.directory), self.world.clock
        return rehearse(new, new, clock, clock.now() - since, lambda done, total: None)

    def found(self):
        return [(each.change, each.subject, each.cause, each.count) for each in self.report().differences]

    async def command(self, *flags):
        (self.directory / "tidings.toml").write_text(tomli_w.dumps(self.world.configuration(**self.sections)))
        arguments = ("rehearse", "--config", "new/tidings.toml", "--since", "36500d", *flags)
        return await run(TIDINGS, *arguments, cwd=self.world.directory)


@pytest.fixture
async def node(world):
    for name, text in FILES.items():
        (path := world.directory / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    node = await world.start(**SECTIONS)
    await node.add_user()
    await node.add_user("bo", phone="+12025550177", email="bo@example.com", locale="de")
    return node


@pytest.fixture
async def change(node, world):
    """After a day's traffic: two orders, three offers and a login code."""
    for user in ("ada", "bo"):
        await node.send(user=user, template="shipped", data={"order": 1042})
    for _ in range(3):
        await node.send(user="ada", template="offer")
        await world.advance("1h")
    await node.send(user="ada", template="code", data={"code": "314159"})
    await world.settle()
    return Change(world)


async def test_no_change_reports_nothing_for_any_sort_of_request(node, change, world):
    await node.send(user="ada", workflow="follow-up", data={"order": 1042})
    await node.send(to={"email": "Cy <cy@example.com>"}, content={"email": {"subject": "Hi", "html": "<b>Hi</b>"}})
    await node.send(user="ada", mime_base64="U3ViamVjdDogSGkNCg0KSGk=")
    await node.text("later", send_at="2027-01-20T23:00:00Z", expires_in="1m")
    for _ in range(2):
        await node.text("liked", kind="likes", data={"who": "Bo"})
        await node.text("score", collapse_key="match")
    await node.add_template("spring", "marketing", email={"subject": "Spring", "text": "Hi"})
    audience = await node.post("/v1/audiences", where={})
    campaign = await node.post("/v1/campaigns", audience=audience["id"], template="spring")
    await node.post(f"/v1/campaigns/{campaign['id']}/start")
    await world.settle()

    report = change.report()
    assert (report.differences, report.breaks, report.refused_already) == ([], False, 0)
    assert (report.requests, report.sensitive) == (13, {"template code": 1})
    assert change.report(since=Duration.parse("90m")).requests == 9


async def test_a_renamed_variable_would_be_refused(change):
    change.edit("templates/shipped.toml", "Your order {{ order }}", "Your order {{ order_id }}")
    report = change.report()
    [found] = report.differences
    assert (report.breaks, found.change, found.count, found.examples[0].user) == (True, "refused", 1, "ada")
    assert "order_id" in found.cause


async def test_a_dropped_translation_changes_the_language(change):
    change.edit("templates/shipped.toml", "locales.de", "locales.fr")
    assert change.found() == [("language", "template shipped", "de -> en", 1)]
    assert change.report().differences[0].examples[0].diff == [
        "-text: Bestellung 1042 ist unterwegs.",
        f"+text: {SHIPPED.replace('{{ order }}', '1042')}",
    ]


async def test_a_character_that_doubles_the_segments_is_found(change):
    change.edit("templates/shipped.toml", "shipped, and", "shipped — and")
    assert change.found() == [("segments", "template shipped", "1 -> 2", 1)]
    assert (change.report().segments_before, change.report().segments_after) == (2, 3)


async def test_a_tighter_cap_reaches_fewer_and_a_looser_one_more_also_after_quiet_hours(node, change, world):
    change.configure(kinds={"marketing": {"cap": {"limit": 1}}})
    assert change.found() == [("no_longer_reached", "template offer", "capped", 2)]

    await world.go_to("2027-01-13T23:00:00Z")
    await node.send_batch([{"user": "bo", "template": "offer"}] * 205)
    assert change.found() == [("no_longer_reached", "template offer", "capped", 4)]
    change.configure(kinds={"marketing": {"cap": {"limit": 202}}})
    assert change.found() == [("newly_reached", "template offer", "capped", 199)]


async def test_changed_rules_and_channels_are_told_apart(change):
    change.configure(
        kinds={"orders": {"consent": "opt_in"}}, defaults={"quiet_hours": {"start": "13:30", "end": "16:00"}}
    )
    assert change.found() == [
        ("no_longer_reached", "template shipped", "no_consent", 2),
        ("timing", "template offer", "not held -> quiet_hours", 1),
    ]
    change.configure(channels={"email": None})
    assert change.found()[0][:2] == ("refused", "template offer")


async def test_a_changed_partial_shows_in_a_template_that_was_saved_through_the_api(node, change):
    await node.add_template("bye", "orders", sms={"text": "Bye from {% include 'footer' %}"})
    await node.send(user="ada", template="bye")
    change.edit("templates/partials/footer", "shop", "store")
    [found] = change.report().differences
    assert (found.change, found.examples[0].diff) == (
        "wording",
        ["-text: Bye from The shop", "+text: Bye from The store"],
    )


async def test_a_digest_that_would_not_render_is_found(node, change):
    await node.text("liked", kind="likes", data={"who": "Bo"})
    change.edit("templates/daily.toml", "data.who", "data.name")
    [found] = change.report().differences
    assert (found.change, "name" in found.cause, change.report().breaks) == ("fails", True, True)


async def test_a_workflows_later_steps_are_rehearsed(node, change):
    for order in (500, 5000):
        await node.send(user="bo", workflow="follow-up", data={"order": order})
    change.edit("workflows/follow-up.toml", "> 100", "> 1000")
    change.edit("workflows/follow-up.toml", "2d", "3d")
    assert change.found() == [
        ("no_longer_reached", "workflow follow-up", "condition", 1),
        ("timing", "workflow follow-up", None, 1),
    ]
    change.edit("workflows/follow-up.toml", '"offer"', '"ofer"')
    with pytest.raises(ConfigError, match="Did you mean `offer`"):
        change.report()


async def test_after_a_reload_the_comparison_is_with_what_was_reloaded(node, change, world):
    change.configure(kinds={"marketing": {"cap": {"limit": 1}}})
    change.edit("templates/shipped.toml", "Your order", "The order")
    edit(world.directory / "templates/shipped.toml", "Your order", "The order")
    assert len(change.found()) == 2  # Editing the running service's own files puts nothing in force.
    ok(await node.reload(**change.sections))
    assert change.found() == []


async def test_the_command_fits_a_deploys_checks_and_touches_neither_store_nor_provider(node, change, world, gateway):
    names, settings, calls = await tables(node), node.settings(), len(gateway.calls)
    await node.stop()

    def everything():
        def dump(tx):
            return {name: sorted(map(repr, tx.rows(f"SELECT * FROM {name}"))) for name in names}

        return peek(settings, world.clock, dump)

    before = everything()
    assert SECRET not in str(before["in_force"])
    assert "Nothing would differ." in (await change.command("--strict")).ok

    change.edit("templates/shipped.toml", "locales.de", "locales.fr")
    output = (await change.command()).ok
    for words in ("Left out as sensitive: 1.", "Language changed: 1", "by sms: de -> en", "-text: Bestellung 1042"):
        assert words in output
    assert (await change.command("--strict")).code == 1

    change.edit("templates/offer.toml", "Offer", "{{ deal }}")
    finished = await change.command("--json")
    assert (finished.code, json.loads(finished.out)["differences"][0]["count"]) == (1, 3)
    assert (everything(), len(gateway.calls)) == (before, calls)


@pytest.mark.store("sqlite")
async def test_the_store_is_found_through_the_live_configuration(change, world):
    change.configure(store={"url": "sqlite:///tidings.db"})
    assert "Name the running service's configuration with --live" in (await change.command()).error
    assert not (change.directory / "tidings.db").exists()

    (world.directory / "live.toml").write_text(tomli_w.dumps(world.configuration()))
    assert "Requests compared: 5," in (await change.command("--live", "live.toml")).ok
    (world.directory / "live.toml").rename(world.directory / "tidings.toml")
    assert "Requests compared: 5," in (await change.command()).ok


async def test_each_subscriber_of_a_broadcast_counts_as_a_request(node, change, world):
    before = change.report().requests
    await node.post("/v1/topics/news/subscribers", add=["ada"])
    await node.add_template("news", "orders", sms={"text": "News"})
    await node.send(topics=["news"], template="news")
    await world.settle()
    change.configure(kinds={"orders": {"consent": "opt_in"}})

    assert change.report().requests == before + 1
    assert "template news" in [subject for _, subject, _, _ in change.found()]
