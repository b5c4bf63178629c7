"""A campaign takes a kind, and one without any is careful."""

import pytest

from tests.campaigns.support import OFFER, Campaign, people, upload
from tests.consent.support import choose
from tests.support.harness import problem


@pytest.fixture
async def audience(tidings):
    """Of four, the first has turned marketing off for email, the second for SMS, and the third orders."""
    await tidings.add_template("plain", **OFFER)
    made = await upload(tidings, people(4))
    await choose(tidings, "marketing", False, "u0000", "email")
    await choose(tidings, "marketing", False, "u0001", "sms")
    await choose(tidings, "orders", False, "u0002")
    return made["id"]


@pytest.mark.parametrize(
    ("options", "left_out", "also"),
    [({}, "u0000", ["marketing"]), ({"kind": "marketing"}, "u0000", []), ({"kind": "orders"}, "u0002", [])],
)
async def test_it_leaves_out_those_whom_its_preflight_counts(tidings, gateway, audience, options, left_out, also):
    made = await tidings.post("/v1/campaigns", audience=audience, template="plain", **options)
    campaign = Campaign(tidings, made["id"])
    preflight = await tidings.get(f"{campaign.path}/preflight")
    await campaign.act("start")

    assert await campaign.state() == ("finished", {"sent": 3, "skipped": 1})
    assert left_out not in {data["user"] for data in gateway.taken}
    assert preflight["channels"]["email"]["not_reached"] == {"opted_out": 1}
    assert (preflight["kind"], preflight["also_leaves_out"]) == (options.get("kind", "default"), also)


async def test_a_single_send_without_a_kind_is_no_campaign(tidings, audience):
    assert await tidings.fate(await tidings.send(user="u0000", template="plain", data={"coupon": "A"})) == (
        "sent",
        None,
    )


@pytest.mark.parametrize(("kind", "fix"), [("orders", "the template's kind is 'marketing'"), ("markting", "markting")])
async def test_a_kind_that_the_template_or_the_configuration_does_not_have_is_refused(tidings, audience, kind, fix):
    await tidings.add_template("offer", "marketing", **OFFER)
    request = {"audience": audience, "template": "offer" if kind == "orders" else "plain", "kind": kind}

    assert fix in problem(await tidings.api.post("/v1/campaigns", json=request), 422)
