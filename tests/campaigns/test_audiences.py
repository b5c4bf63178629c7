import asyncio
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.campaigns.support import draft, people, post_file, tallies, upload
from tests.support.clock import until
from tests.support.harness import ok, problem
from tests.tables.support import workbook
from tidings.config import parse_settings
from tidings.features.campaigns import audiences
from tidings.features.campaigns.rows import PersonParser
from tidings.model.addresses import parse_email
from tidings.model.problems import Invalid
from tidings.tables import Column


async def user_with(node, email):
    [user] = (await node.get("/v1/users", email=email))["items"]
    return user


async def rows_in(node, table):
    return await node.service.runtime.db.read(lambda tx: tx.value(f"SELECT count(*) FROM {table}"))


async def test_the_first_column_is_found_behind_a_byte_order_mark(tidings):
    assert tallies(await upload(tidings, b"\xef\xbb\xbfemail,name\r\nfay@example.com,Fay\r\n")) == (1, 0, 0)
    assert (await user_with(tidings, "fay@example.com"))["name"] == "Fay"


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
async def test_a_name_is_intact_with_semicolons_in_either_encoding(tidings, encoding):
    await upload(tidings, 'email;name\nfay@example.com;"Roe, Fée"\n'.encode(encoding))
    assert (await user_with(tidings, "fay@example.com"))["name"] == "Roe, Fée"


async def test_a_phone_in_scientific_notation_is_refused_with_its_line_and_the_cause(tidings):
    audience = await upload(tidings, "phone\n+12025550143\n1.20256E+10\n")
    [bad] = audience["problems"]
    assert (tallies(audience), bad["line"]) == ((1, 0, 1), 3)
    assert "scientific notation" in bad["detail"]


async def test_addresses_that_differ_in_case_are_one_recipient_and_a_blank_line_is_none(tidings):
    assert tallies(await upload(tidings, "email\ngus@example.com\nGUS@example.com\n\nhal@example.com\n")) == (2, 1, 0)


async def test_every_data_row_lands_in_one_count_across_many_chunks(tidings):
    bad = "".join(f"x{n},nonsense,\n" for n in range(150))
    audience = await upload(tidings, people(2500) + bad + people(1200).partition("\n")[2] + "stranger,,\n,a@b.com,\n")
    assert tallies(audience) == (2500, 1200, 152)
    assert [each["line"] for each in audience["problems"]] == list(range(2502, 2602))
    assert await tidings.get(f"/v1/audiences/{audience['id']}") == audience
    assert (await tidings.get("/v1/audiences"))["items"] == [audience]


async def test_a_workbook_is_an_audience_too(tidings):
    audience = await upload(tidings, workbook(S=[["ID", "Email", "Coupon code"], [7, "fay@example.com", "A"]]))
    assert (tallies(audience), audience["variables"]) == ((1, 0, 0), ["coupon_code"])
    assert (await tidings.get("/v1/users/7"))["email"] == "fay@example.com"


async def test_an_audience_fills_only_what_is_empty(tidings):
    await upload(tidings, "id,email,name,locale\nada,other@example.com,Other,pt_br\n")
    ada = await tidings.get("/v1/users/ada")
    assert (ada["email"], ada["name"], ada["locale"]) == ("ada@example.com", "Ada", "pt-BR")


async def test_without_ids_the_address_finds_the_user_unless_several_have_it(tidings):
    for id in ("twin1", "twin2"):
        await tidings.add_user(id, email="twins@example.com")
    await tidings.add_user("bo", phone="+12025550199")
    rows = "ADA@example.com,\ntwins@example.com,\nbo@example.com,+12025550199\nkid@example.com,+12025550142\n"
    campaign = await draft(tidings, "email,phone\n" + rows, data={"coupon": "A"})

    assert [row["id"][:4] for row in await campaign.results()] == ["ada", "bo", "usr_"]
    [audience] = (await tidings.get("/v1/audiences"))["items"]
    assert [(each["line"], each["detail"][:7]) for each in audience["problems"]] == [(3, "2 users")]


async def test_uploads_at_once_make_one_user_for_an_address(tidings):
    content = "email\n" + "".join(f"p{n}@example.com\n" for n in range(300))
    made = await asyncio.gather(*(upload(tidings, content) for _ in range(4)))
    assert {tallies(each) for each in made} == {(300, 0, 0)}
    assert len((await tidings.get("/v1/users", limit=1000))["items"]) == 301


@pytest.mark.parametrize(
    "content", [people(3000) + 'z,"z@example.com\nzz,zz@example.com,\n', "id,count\nnew,1\n"], ids=len
)
async def test_a_file_that_is_refused_as_a_whole_writes_nothing(tidings, content):
    problem(await post_file(tidings, content), 422)
    assert [user["id"] for user in (await tidings.get("/v1/users"))["items"]] == ["ada"]
    assert await rows_in(tidings, "audiences") == 0


async def test_a_form_is_refused_with_the_fix(tidings):
    assert "--data-binary" in problem(await tidings.api.post("/v1/audiences", files={"file": people(1)}), 422)


async def test_a_caller_who_hangs_up_during_the_import_leaves_no_audience(tidings, monkeypatch):
    monkeypatch.setattr(audiences, "CHUNK", 1)
    posting = asyncio.create_task(upload(tidings, people(9000)))
    await until(lambda: rows_in(tidings, "members"))
    assert (await tidings.get("/v1/audiences"))["items"] == []
    posting.cancel()

    async def cleared():
        return not await rows_in(tidings, "audiences")

    await until(cleared)
    assert await rows_in(tidings, "members") == 0
    assert await rows_in(tidings, "users") < 9000


async def test_subscribers_are_those_whom_the_consent_rules_let_through(world):
    node = await world.start(kinds={"news": {"consent": "opt_in"}})
    choices = {"yes": ("news", "email", True), "off": ("*", "*", False), "no-email": ("marketing", "email", False)}
    for id, (kind, channel, enabled) in choices.items():
        await node.add_user(id)
        await node.put(
            f"/v1/users/{id}/preferences", preferences=[{"kind": kind, "channel": channel, "enabled": enabled}]
        )
    await upload(node, people(1500))

    assert (await node.post("/v1/audiences", subscribed_to="news"))["size"] == 1
    assert (await node.post("/v1/audiences", subscribed_to="marketing"))["size"] == 1502
    assert (await node.post("/v1/audiences", subscribed_to="marketing", channel="email"))["size"] == 1501
    assert "`news`" in problem(await node.api.post("/v1/audiences", json={"subscribed_to": "new"}), 422)


async def test_an_audience_can_be_deleted_unless_a_campaign_needs_it(tidings):
    campaign, spare = await draft(tidings, people(2)), await upload(tidings, people(3))
    assert campaign.id in problem(await tidings.api.delete(f"/v1/audiences/{(await campaign.look())['audience']}"), 409)
    ok(await tidings.api.delete(f"/v1/audiences/{spare['id']}"))
    problem(await tidings.api.get(f"/v1/audiences/{spare['id']}"), 404)
    await tidings.world.settle()
    assert await rows_in(tidings, "members") == 2


async def test_importing_users_sets_their_fields_and_keeps_other_columns_as_attributes(tidings):
    content = "id,email,name,Plan\nada,new@example.com,,gold\nbo,bo@example.com,Bo,\nada,x@example.com,,\ncy,oops,,\n"
    report = await upload(tidings, content, "/v1/imports/users")
    assert (report["imported"], report["duplicates"], report["invalid"]) == (2, 1, 1)
    ada = await tidings.get("/v1/users/ada")
    assert (ada["email"], ada["name"], ada["attributes"]) == ("new@example.com", "Ada", {"plan": "gold"})
    assert (await tidings.get("/v1/audiences"))["items"] == []


async def test_importing_users_never_overrides_a_later_choice(tidings):
    await tidings.put(
        "/v1/users/ada/preferences", preferences=[{"kind": "marketing", "channel": "*", "enabled": False}]
    )
    for date in ("", "2026-05-01"):
        rows = f"id,Subscribed: marketing,subscribed_at\nada,yes,{date}\nbo,No,\ncy,maybe,\n"
        assert [each["line"] for each in (await upload(tidings, rows, "/v1/imports/users"))["problems"]] == [4]
    for id in ("ada", "bo"):
        assert [each["enabled"] for each in (await tidings.get(f"/v1/users/{id}/preferences"))["preferences"]] == [
            False
        ]
    typo = await post_file(tidings, "id,subscribed_marketting\nada,no\n", "/v1/imports/users")
    assert "`subscribed_marketing`" in problem(typo, 422)


async def test_importing_suppressions_takes_what_a_row_leaves_out_from_the_query(tidings):
    rows = "Address;Reason\nAda@example.com;Bounced\n+12025550142;\nada@example.com;\nx@example.com;bored\n"
    report = await upload(tidings, rows, "/v1/imports/suppressions", reason="unsubscribed")
    assert (report["imported"], report["duplicates"], [each["line"] for each in report["problems"]]) == (3, 1, [5])
    found = (await tidings.get("/v1/users/ada"))["suppressions"]
    assert {(each["channel"], each["reason"]) for each in found} == {("email", "bounced"), ("sms", "unsubscribed")}


@settings(derandomize=True, deadline=None)
@given(st.text("aZ9._+-", max_size=70), st.sampled_from(["example.com", "xn--bcher-kva.de", "a..com", "-a.com", "com"]))
def test_an_email_in_a_file_means_what_it_means_in_a_request(local, domain):
    try:
        expected = parse_email(f"{local}@{domain}")
    except Invalid:
        expected = None

    column = Column(0, "email", "email", "email", is_open=False)
    parser = PersonParser(parse_settings({}, Path()), [column], 0, needs_every_cell=True)
    assert parser.parse(1, [f"{local}@{domain}"]).profile.email == expected
