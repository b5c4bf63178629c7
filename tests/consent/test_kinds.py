"""Kinds that are renamed, removed, or known to only some nodes."""

import pytest
import tomli_w

from tests.cli.support import TIDINGS, run
from tests.consent.support import MAIL, OPTED_OUT, SENT, choose, click, erase, link_from, mail, restart
from tests.operating.support import places_holding
from tests.support.harness import ADA, problem
from tidings.config import ConfigError, parse_settings
from tidings.service import Duties
from tidings.testing.sandbox import sandbox_settings

RENAMED = {"orders": None, "shipping": {"formerly": ["orders"]}}
UNMARKED = {"orders": None, "shipping": {}}
API = Duties(roles=["api"])


async def forget_kinds(node):
    """As in a store that 0.1.0 made."""
    await node.service.runtime.db.write(lambda tx: tx.run("DELETE FROM kinds"))


async def test_formerly_carries_a_no_over_and_a_later_yes_undoes_it(tidings):
    await choose(tidings, "orders", False)
    node = await restart(tidings, kinds=RENAMED)

    assert await mail(node, "shipping") == OPTED_OUT
    assert await mail(node, "shipping", to={"email": ADA["email"]}) == OPTED_OUT
    assert (await node.post("/v1/audiences", subscribed_to="shipping"))["size"] == 0
    shown = (await node.get("/v1/users/ada/preferences"))["preferences"]
    assert [(each["kind"], each["enabled"]) for each in shown] == [("shipping", False)]
    await choose(node, "shipping", True)
    assert await mail(node, "shipping") == SENT


async def test_formerly_carries_a_yes_to_an_opt_in_kind_over(world):
    node = await world.start(kinds={"beta": {"consent": "opt_in"}})
    await node.add_user()
    await choose(node, "beta", True)
    node = await restart(node, kinds={"labs": {"consent": "opt_in", "formerly": ["beta"]}})

    assert await mail(node, "labs") == SENT


async def test_callers_and_stored_templates_may_go_on_using_a_former_name(tidings):
    await tidings.add_template("shipped", "orders", **MAIL)
    node = await restart(tidings, kinds=RENAMED)

    sent = await node.read(await node.send(user="ada", template="shipped", kind="shipping"))
    assert (sent["kind"], sent["status"]) == ("shipping", "sent")
    await choose(node, "orders", False)
    assert await mail(node, "orders") == await mail(node, "shipping") == OPTED_OUT
    await choose(node, "orders", True)
    assert await mail(node, "shipping") == SENT


async def test_a_no_outlasts_a_second_rename_and_the_removal_of_formerly(tidings):
    await choose(tidings, "orders", False)
    node = await restart(tidings, kinds=RENAMED)
    node = await restart(node, kinds=UNMARKED)
    assert await mail(node, "shipping") == OPTED_OUT

    node = await restart(node, kinds={"orders": None, "parcels": {"formerly": ["shipping"]}})
    assert await mail(node, "parcels") == OPTED_OUT


async def test_where_two_kinds_become_one_a_yes_to_one_does_not_undo_a_no_to_the_other(tidings):
    await choose(tidings, "orders", False)
    await choose(tidings, "marketing", True)
    node = await restart(
        tidings, kinds={"orders": None, "marketing": None, "all": {"formerly": ["orders", "marketing"]}}
    )

    assert await mail(node, "all") == OPTED_OUT


async def test_where_one_kind_becomes_two_its_link_turns_off_both(tidings):
    link = await link_from(tidings, "orders", user="ada")
    node = await restart(tidings, kinds=RENAMED | {"returns": {"formerly": ["orders"]}})
    await click(node, link)

    assert [await mail(node, kind) for kind in ("shipping", "returns", "marketing")] == [OPTED_OUT, OPTED_OUT, SENT]


async def test_a_page_that_was_opened_before_a_rename_still_saves_its_no(tidings):
    link = await link_from(tidings, "orders", user="ada")
    node = await restart(tidings, kinds=RENAMED)
    await node.api.post(link, data={"action": "save", "was_on": ["orders/email"]})

    assert await mail(node, "shipping") == OPTED_OUT


async def test_a_link_for_a_kind_that_is_gone_turns_off_all_that_is_optional_on_its_channel(tidings):
    link = await link_from(tidings, "orders", user="ada")
    node = await restart(tidings, kinds={"orders": None})
    assert "Stop all optional messages by email?" in (await node.api.get(link)).text
    await click(node, link)

    assert [await mail(node, kind) for kind in ("marketing", "default", "login")] == [OPTED_OUT, OPTED_OUT, SENT]
    assert await node.fate(await node.text("Offer", kind="marketing")) == SENT


@pytest.mark.parametrize("store_has", ["a user's no", "an erased user's no", "no record of its kinds"])
async def test_what_looks_like_a_rename_stops_start_up_until_it_is_explained(tidings, world, store_has):
    await choose(tidings, "orders", False)
    if store_has == "an erased user's no":
        await erase(tidings)
    if store_has == "no record of its kinds":
        await forget_kinds(tidings)
    await tidings.stop()

    for _ in range(2):
        with pytest.raises(ConfigError, match=r'turned off orders.*shipping.*formerly = \["orders"\].*retired_kinds'):
            await world.start(kinds=UNMARKED)
    await world.start(kinds=UNMARKED, retired_kinds=["orders"])


async def test_other_changes_of_kinds_do_not_stop_start_up(tidings):
    await choose(tidings, "orders", False)
    nobody_minded = {"marketing": None, "offers": {}}
    node = await restart(tidings, kinds=nobody_minded)
    node = await restart(node, kinds=nobody_minded | {"orders": None, "alarm": {"consent": "none"}})
    node = await restart(node, kinds=nobody_minded | UNMARKED)

    assert await mail(node, "shipping") == SENT


@pytest.mark.parametrize(
    ("sections", "fix"),
    [
        ({"kinds": {"shipping": {"formerly": ["orders"]}}}, "still a kind"),
        ({"retired_kinds": ["default"]}, "still a kind"),
        ({"kinds": {"shipping": {"formerly": ["*"]}}}, "cannot have been the name"),
        ({"kinds": RENAMED, "retired_kinds": ["orders"]}, "in both"),
    ],
)
async def test_an_old_name_that_cannot_be_one_is_refused(world, sections, fix):
    with pytest.raises(ConfigError, match=fix):
        parse_settings(world.configuration(**sections), world.directory)


async def test_check_finds_the_rename_and_names_the_templates_without_a_kind(tidings, world, tmp_path):
    async def check(**sections):
        (tmp_path / "tidings.toml").write_text(tomli_w.dumps(world.configuration(**sections)))
        return await run(TIDINGS, "check", cwd=tmp_path)

    await choose(tidings, "orders", False)
    await tidings.add_template("stored", **MAIL)
    await tidings.add_template("offer", "marketing", **MAIL)
    (tmp_path / "templates").mkdir()
    for name in ("reset", "daily"):
        (tmp_path / f"templates/{name}.toml").write_text("channels.sms.text = 'Hello'")
    gathered = {"activity": {"digest": {"template": "daily", "window": "1h"}}}

    assert 'formerly = ["orders"]' in (await check(kinds=UNMARKED)).error
    assert "have no kind: reset, stored." in (await check(kinds=RENAMED | gathered)).ok


async def test_an_old_node_sends_a_new_nodes_work_by_its_kinds_own_rules(world, gateway):
    old = await world.start(kinds={"default": {"digest": {"template": "digest", "window": "1h"}}})
    code = {"priority": "transactional", "consent": "none", "sensitive": True, "expires_in": "5m"}
    new = await world.start(API, kinds={"code": code, "beta": {"consent": "opt_in"}, "terms": {"consent": "none"}})
    await new.add_user()

    async def sent_by_old(kind, text):
        id = await new.text(text, kind=kind)
        await world.advance("1s")
        return await old.fate(id)

    assert await sent_by_old("beta", "Try this") == ("skipped", "no_consent")
    await choose(new, "*", False)
    assert await sent_by_old("code", "secret-481516") == await sent_by_old("terms", "New terms") == SENT
    assert [data.get("unsubscribe_url") for data in gateway.taken] == [None, None]
    await world.advance("1m")
    assert await places_holding(old, "secret-481516") == set()
    refused = await old.api.post("/v1/notifications", json={"user": "ada", "kind": "code", "content": MAIL})
    assert "no kind 'code'" in problem(refused, 422)


async def test_in_a_rolling_rename_each_node_honours_a_no_given_to_the_other(tidings, world):
    new = await world.start(kinds=RENAMED)
    await choose(new, "shipping", False)
    assert await mail(tidings, "orders") == OPTED_OUT
    old = await restart(tidings)
    assert await mail(old, "orders") == OPTED_OUT

    await choose(new, "shipping", True)
    assert await mail(old, "orders") == SENT
    await choose(old, "orders", False)
    assert await mail(new, "shipping") == OPTED_OUT


async def test_a_node_that_merges_two_kinds_changes_no_answer_of_one_that_has_both(tidings, world):
    await choose(tidings, "orders", False)
    await world.start(API, kinds={"orders": None, "marketing": {"formerly": ["orders"]}})

    assert [await mail(tidings, kind) for kind in ("orders", "marketing")] == [OPTED_OUT, SENT]


async def test_waiting_work_of_a_kind_that_was_removed_keeps_its_rules(world):
    node = await world.start(kinds={"terms": {"consent": "none"}})
    await node.add_user()
    await choose(node, "*", False)
    id = await node.text("New terms", kind="terms", send_at="2027-01-14T12:00:00Z")
    node = await restart(node)
    await world.advance("2d")

    assert await node.fate(id) == SENT


@pytest.mark.parametrize(
    ("sections", "fate"),
    [({}, SENT), ({"kinds": RENAMED}, SENT), ({"kinds": {"orders": None}, "retired_kinds": ["orders"]}, None)],
)
async def test_work_whose_rules_nobody_has_waits_for_a_configuration_that_explains_it(tidings, world, sections, fate):
    id = await tidings.text("Shipped", kind="orders", send_at="2027-01-14T12:00:00Z")
    await forget_kinds(tidings)
    node = await restart(tidings, kinds={"orders": None})
    await world.advance("2d")
    assert await node.fate(id) == ("scheduled", "unknown_kind")

    node = await restart(node, **sections)
    assert await node.fate(id) == (fate or ("skipped", "not_allowed"))


def test_the_sandbox_takes_a_file_with_retired_kinds(tmp_path):
    (config := tmp_path / "tidings.toml").write_text('retired_kinds = ["gone"]')

    assert sandbox_settings(config, tmp_path).retired_kinds == ["gone"]
