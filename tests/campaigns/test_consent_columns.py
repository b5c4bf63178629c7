"""A no in a file is kept, however another system words it and whatever else is wrong with its row."""

import json

import pytest

from tests.campaigns.support import post_file, started, tallies, upload
from tests.support.harness import problem
from tests.tables.support import workbook

USERS, SUPPRESSIONS, AUDIENCES = "/v1/imports/users", "/v1/imports/suppressions", "/v1/audiences"
either = pytest.mark.parametrize("route", [USERS, AUDIENCES])


async def gets(node, address, kind="marketing"):
    """Whether a message would go to this address, be it named in `to` or as its user's."""
    channel, field = ("email", "email") if "@" in address else ("sms", "phone")
    content = {channel: {"subject": "Hi", "text": "Hi"} if channel == "email" else {"text": "Hi"}}
    owners = (await node.get("/v1/users", **{field: address}))["items"]
    answers = set()
    for whom in [{"user": each["id"]} for each in owners] or [{"to": {channel: address}}]:
        explained = await node.post("/v1/notifications/explain", **whom, kind=kind, content=content)
        answers |= {each["status"] != "skipped" for each in explained["deliveries"]}
    [answer] = answers
    return answer


def listed(report):
    return [(each["line"], each["column"]) for each in report["problems"]]


# In each, Yan wants mail and Noa does not.
EXPORTS = {
    "Shopify": (
        "Customer ID,Name,Email,Accepts Email Marketing,Default Address Zip,Phone,Accepts SMS Marketing,Tax Exempt",
        "'7001,Yan,yan@example.com,yes,'01234,'+12025550150,no,no",
        "'7002,Noa,noa@example.com,no,,,no,no",
    ),
    "older Shopify": ("Email,Accepts Marketing", "yan@example.com,yes", "noa@example.com,no"),
    "Mailchimp's unsubscribed": (
        "Email Address,MEMBER_RATING,OPTIN_TIME,OPTIN_IP,TIMEZONE,UNSUB_TIME,UNSUB_CAMPAIGN_TITLE,UNSUB_REASON",
        "yan@example.com,2,2021-03-04 10:00:00,192.0.2.1,america/new_york,,,",
        "noa@example.com,1,2021-03-04 10:00:00,192.0.2.1,,2022-05-06 11:00:00,Spring,NOSIGNUP",
    ),
    "Mailchimp's cleaned": (
        "Email Address,CLEAN_TIME,CLEAN_CAMPAIGN_ID",
        "yan@example.com,,",
        "noa@example.com,5/6/22,c1",
    ),
    "HubSpot": (
        "Record ID,Email,Lead Status,Marketing contact status,Marketing emails opened,Unsubscribed from all email",
        "101,yan@example.com,New,Marketing contact,0,",
        "102,noa@example.com,Open,Marketing contact,1,true",
    ),
    "HubSpot's types": (
        "Email,Opted out of email: Marketing Information,Email hard bounce reason",
        "yan@example.com,false,",
        "noa@example.com,true,",
    ),
    "HubSpot's bounced": ("Email,Email hard bounce reason", "yan@example.com,", "noa@example.com,Unknown user"),
    "listmonk": (
        "uuid,email,name,attributes,status,created_at",
        '0a1,yan@example.com,Yan,"{""city"": ""Pune""}",enabled,2022-01-02 10:00:00 +0000 UTC',
        "0a2,noa@example.com,Noa,{},blocklisted,2022-01-02 10:00:00 +0000 UTC",
    ),
    "a status": ("email,Email Status", "yan@example.com,gold", "noa@example.com,Unsubscribed"),
    "a date alone": ("email,unsubscribed_at", "yan@example.com,NULL", "noa@example.com,31.01.2022"),
    "our own, in German": ("email,subscribed", "yan@example.com,WAHR", "noa@example.com,nein"),
}


@either
@pytest.mark.parametrize("system", EXPORTS)
async def test_another_systems_no_is_understood_and_stops_no_login_code(tidings, route, system):
    report = await upload(tidings, "\n".join(EXPORTS[system]), route)

    assert (report["problems"], list(report["columns"])) == ([], EXPORTS[system][0].split(","))
    assert await gets(tidings, "yan@example.com")
    assert not await gets(tidings, "noa@example.com")
    assert await gets(tidings, "noa@example.com", "login")


async def test_a_campaign_to_an_export_reaches_only_the_willing_and_says_how_it_was_read(tidings, gateway):
    template = {"email": {"subject": "Hi", "text": "{{ user.name }} in {{ default_address_zip }}"}}
    campaign = await started(tidings, "\n".join(EXPORTS["Shopify"]), template=template)

    assert (await campaign.state(), gateway.texts) == (("finished", {"sent": 1, "skipped": 1}), ["Yan in 01234"])
    assert not await gets(tidings, "+12025550150")
    [audience] = (await tidings.get(AUDIENCES))["items"]
    read = {"Email": "email", "Accepts Email Marketing": "subscribed_email", "Tax Exempt": "attribute"}
    assert read.items() <= audience["columns"].items()


@either
@pytest.mark.parametrize(
    ("heading", "cell"),
    [
        *(("opt_out", "true"), ("EmailOptIn", "0"), ("Do Not Contact", ""), ("GDPR consent", "withdrawn")),
        *(("Newsletter", "no"), ("Can email?", "N"), ("Segment", "opted out"), ("subscribed_marketting", "no")),
        *(("HasOptedOutOfEmail", "true"), ("OPTOUTDATE", "2030-01-31"), ("UserOptedOut", "1"), ("optinflag", "N")),
        *(("Subscription", "cancelled"), ("Newsletter", "Canceled"), ("Member Status", "archived")),
    ],
)
async def test_any_other_column_that_looks_like_consent_refuses_the_file(tidings, route, heading, cell):
    detail = problem(await post_file(tidings, f"email,{heading}\nnoa@example.com,{cell}\n", route), 422)

    assert f"`{heading}`" in detail
    assert "`columns`" in detail
    assert (await tidings.get("/v1/users", email="noa@example.com"))["items"] == []


async def test_a_column_that_only_shares_a_word_with_consent_is_an_attribute(tidings):
    headings = "Subscription plan,Subscriber ID,Status,Email verified,Adopt in,Newsletters read,Options"
    content = f"email,{headings}\nyan@example.com,gold,1,pending,no,May,0,x\nzed@example.com,,2,shipped,yes,,7,\n"
    report = await upload(tidings, content, USERS)

    assert set(report["columns"].values()) == {"email", "attribute"}
    assert await gets(tidings, "yan@example.com")


@either
async def test_columns_says_what_a_heading_means(tidings, route):
    content = "Courriel,Email,opt_out,Newsletter,Consent,Secret\nnoa@example.com,old@example.com,true,no,x,s\n"
    meanings = {"Courriel": "email", "opt_out": "unsubscribed_marketing", "Consent": "ignore", "Secret": "ignore"}
    report = await upload(tidings, content, route, columns=json.dumps(meanings | {"newsletter": "attribute"}))

    assert report["columns"] == meanings | {"Email": "attribute", "Newsletter": "attribute"}
    assert (await gets(tidings, "noa@example.com"), await gets(tidings, "noa@example.com", "orders")) == (False, True)
    assert "secret" not in str(await tidings.get("/v1/users")) + str(report.get("variables"))


@pytest.mark.parametrize("route", [USERS, AUDIENCES, SUPPRESSIONS])
@pytest.mark.parametrize(
    ("columns", "cause"),
    [('{"Plam": "ignore"}', "no heading 'Plam'"), ('{"Plan": "ignor"}', "`ignore`"), ("Plan", "JSON"), ("[]", "JSON")],
)
async def test_a_mistake_in_columns_refuses_the_file(tidings, route, columns, cause):
    assert cause in problem(await post_file(tidings, "email,Plan\na@example.com,b\n", route, columns=columns), 422)


@either
@pytest.mark.parametrize(
    ("row", "column"),
    [
        ("0171 2345678,,", "Phone"),
        (",Eastern Time,", "Timezone"),
        (",,last spring", "unsubscribed_at"),
        (",,2999-01-01", "unsubscribed_at"),
        ("#N/A,,", "Phone"),
    ],
)
async def test_one_bad_cell_is_listed_and_costs_neither_its_row_nor_its_no(tidings, route, row, column):
    content = f"Email,subscribed_marketing,Phone,Timezone,unsubscribed_at\nnoa@example.com,no,{row}\n"
    report = await upload(tidings, content, route)

    assert (report["invalid"], report["bad_cells"], listed(report)) == (0, 1, [(2, column)])
    assert (await gets(tidings, "noa@example.com"), await gets(tidings, "noa@example.com", "orders")) == (False, True)


async def test_bad_cells_do_not_crowd_out_the_invalid_rows(tidings):
    rows = "".join(f"p{n}@example.com,0171 {n}\n" for n in range(1100))
    audience = await upload(tidings, f"email,phone\n{rows}nonsense,\n")

    assert (tallies(audience), audience["bad_cells"]) == ((1100, 0, 1), 1100)
    assert listed(audience)[-2:] == [(100, "phone"), (1102, None)]


async def test_a_row_with_a_bad_email_does_not_pass_for_someone_who_shares_its_phone(tidings):
    await upload(tidings, "email,phone,name\nkid@,+12025550142,Kid\n", USERS)
    assert (await tidings.get("/v1/users/ada"))["name"] == "Ada"


LEFT_OUT = {
    "a duplicate": "email,subscribed_marketing_email,subscribed\nnoa@example.com,yes,\nnoa@example.com,,no\n",
    "without its id": "id,email,subscribed\n,noa@example.com,no\n",
    "a comma too many": "name,email,subscribed\nRoe, Noa,noa@example.com,no\n",
    "an unclear answer": "email,subscribed_orders,subscribed_marketing\nnoa@example.com,maybe,no\n",
    "hidden": workbook(S=[["email", "subscribed"], ["noa@example.com", "no"]], hidden_rows=[2]),
}


@either
@pytest.mark.parametrize("how", LEFT_OUT)
async def test_the_no_of_a_row_that_is_left_out_is_kept(tidings, route, how):
    report = await upload(tidings, LEFT_OUT[how], route)

    assert report["invalid"] + report["duplicates"] == 1
    assert not await gets(tidings, "noa@example.com")
    await tidings.add_user("later", email="noa@example.com")
    assert (await gets(tidings, "noa@example.com"), await gets(tidings, "noa@example.com", "login")) == (False, True)


@either
async def test_a_no_for_an_address_that_several_users_have_holds_for_all(tidings, route):
    await tidings.add_user("twin", email="ada@example.com")
    assert (await upload(tidings, "email,subscribed\nada@example.com,no\n", route))["invalid"] == 1
    assert not await gets(tidings, "ada@example.com")


async def test_a_later_files_no_takes_back_an_earlier_files_narrower_yes_but_not_the_reverse(tidings):
    for content in ("id,subscribed_marketing_email\nada,yes\n", "id,status\nada,unsubscribed\n"):
        await upload(tidings, content, USERS)
    await upload(tidings, "id,Accepts Email Marketing\nada,yes\n", USERS)

    assert not await gets(tidings, "ada@example.com")


async def test_an_undated_no_that_a_yes_outranks_is_never_passed_over_in_silence(tidings):
    yes = {"kind": "marketing", "channel": "email", "enabled": True}
    await tidings.put("/v1/users/ada/preferences", preferences=[yes])
    content = "email,Accepts Email Marketing\nada@example.com,no\n"

    assert [each["lines"] for each in (await upload(tidings, content, USERS))["warnings"]] == [[2]]
    assert tallies(await upload(tidings, content)) == (0, 0, 1)
    assert await gets(tidings, "ada@example.com")


async def test_a_column_may_name_a_kind_as_it_was_formerly_called(world):
    node = await world.start(kinds={"marketing": {"formerly": ["promo"]}})
    await upload(node, "email,subscribed_promo\nnoa@example.com,no\n")
    assert not await gets(node, "noa@example.com")


@pytest.mark.parametrize(
    ("content", "query", "reason", "scope"),
    [
        ("email,reason\n{},unsubscribed", {}, "unsubscribed", "optional"),
        ("email,reason\n{},Spam report", {}, "complained", "optional"),
        ("email,reason\n{},bounced", {"reason": "unsubscribed"}, "bounced", "all"),
        ("email,reason,scope\n{},complained,ALL", {}, "complained", "all"),
        ("email\n{}", {}, "manual", "all"),
        ("email\n{}", {"reason": "unsubscribed", "scope": "all"}, "unsubscribed", "all"),
        ("email,created\n{},1650000000", {"reason": "unsubscribed"}, "unsubscribed", "optional"),
        ("status,reason,email,created\n5.1.1,No such user here,{},1650000000", {}, "bounced", "all"),
        ("email,reason\n{},550 rejected as spam", {}, "bounced", "all"),
        ("Email Address,UNSUB_TIME,UNSUB_REASON\n{},2022-05-06 11:00:00,", {}, "unsubscribed", "optional"),
        ("Email,Portal Bounce,Portal Spam Report\n{},FALSE,TRUE", {}, "complained", "optional"),
    ],
)
async def test_the_scope_of_an_imported_suppression_follows_its_reason(tidings, content, query, reason, scope):
    report = await upload(tidings, content.format("ada@example.com"), SUPPRESSIONS, **query)

    [found] = (await tidings.get("/v1/suppressions"))["items"]
    assert (found["reason"], found["scope"], report["problems"]) == (reason, scope, [])
    assert await gets(tidings, "ada@example.com", "login") == (scope == "optional")


async def test_the_scope_of_a_single_suppression_follows_its_reason_too(tidings):
    await tidings.post("/v1/suppressions", channel="email", address="ada@example.com", reason="unsubscribed")
    assert (await gets(tidings, "ada@example.com"), await gets(tidings, "ada@example.com", "login")) == (False, True)


@pytest.mark.parametrize(
    ("content", "column"),
    [
        ('Email Address,Address\n{},"1 Main St, Leeds"', "Address"),
        ("email,Phone\n{},0171 2345678", "Phone"),
        ("email,Reason\n{},too many mails", "Reason"),
        ("address,channel\n{},e-post", "channel"),
        ("email,scope\n{},global", "scope"),
        ("reason,email\nbounced, twice,{}", "email"),
    ],
)
async def test_one_bad_cell_does_not_cost_a_suppression(tidings, content, column):
    report = await upload(tidings, content.format("ada@example.com"), SUPPRESSIONS)

    assert (report["imported"], report["invalid"], listed(report)[0]) == (1, 0, (2, column))
    assert not await gets(tidings, "ada@example.com")


async def test_a_hidden_row_of_a_suppression_list_is_a_no_all_the_same(tidings):
    report = await upload(tidings, LEFT_OUT["hidden"], SUPPRESSIONS)
    assert (report["imported"], [each["lines"] for each in report["warnings"]]) == (1, [[2]])
