"""A file means what it says, from the upload to the message."""

import pytest

from tests.campaigns.support import draft, started, tallies, upload
from tests.support.harness import ok
from tests.tables.support import workbook

USERS = "/v1/imports/users"
ANN, BOB = "+12025550150", "+12025550151"
POLISH = "id,email,city,name\nlw,lw@example.com,Łódź,Łukasz Wałęsa\nmd,md@example.com,,Małgorzata Dąbrowska\n"


def saying(text):
    return {"email": {"subject": "Hi", "text": text}}


def warned(report):
    return [(each["lines"], each["detail"]) for each in report["warnings"]]


async def phones(node):
    return [(await node.get(f"/v1/users/{id}"))["phone"] for id in ("ann", "bob")]


@pytest.mark.parametrize("route", ["/v1/audiences", USERS, "/v1/imports/suppressions"])
async def test_every_reply_shows_the_encoding_and_every_upload_can_override_it(tidings, route):
    guessed = await upload(tidings, POLISH.encode("cp1250"), route)
    given = await upload(tidings, POLISH.encode("cp852"), route, encoding="CP852")

    assert (guessed["encoding"], given["encoding"]) == ("windows-1250", "cp852")
    assert guessed["non_ascii"] == given["non_ascii"] == ["Łukasz Wałęsa", "Małgorzata Dąbrowska"]


async def test_garbled_names_are_mended_by_uploading_again_with_the_encoding(tidings):
    for encoding in ("windows-1252", "windows-1250"):
        await upload(tidings, POLISH.replace("Łódź", "").encode("cp1250"), encoding=encoding)
    assert (await tidings.get("/v1/users/lw"))["name"] == "Łukasz Wałęsa"


async def test_no_name_outlives_its_erasure_as_an_example(tidings):
    await upload(tidings, POLISH)
    ok(await tidings.api.delete("/v1/users/lw"))
    assert "Łukasz" not in str(await tidings.get("/v1/audiences"))


@pytest.mark.parametrize("first_route", ["/v1/audiences", USERS])
async def test_a_corrected_file_replaces_what_an_earlier_one_gave(tidings, first_route):
    await upload(tidings, f"id,phone\nann,{BOB}\nbob,{ANN}\n", first_route)
    audience = await upload(tidings, f"id,phone\nann,{ANN}\nbob,{BOB}\n")

    assert (await phones(tidings), audience["differing"]) == ([ANN, BOB], 0)
    assert warned(audience) == [([2, 3], "`phone` replaced the user's.")]


async def test_what_the_backend_set_stays_and_is_listed_unless_it_is_overwritten(tidings):
    await upload(tidings, f"id,phone\nann,{BOB}\nbob,{ANN}\n")
    await tidings.add_user("ann", phone=BOB)
    await upload(tidings, f"id,phone\nann,{BOB}\n", USERS)
    corrected = f"id,phone,email\nann,{ANN},\nbob,+12025550152,\nada,,ADA@example.com\n"

    audience = await upload(tidings, corrected)
    assert (await phones(tidings), audience["differing"]) == ([BOB, "+12025550152"], 1)
    assert [lines for lines, detail in warned(audience) if "`overwrite`" in detail] == [[2]]

    assert (await upload(tidings, corrected, overwrite=True))["differing"] == 0
    assert (await phones(tidings))[0] == ANN


SUMS = (
    "{{ (price + shipping) | money('USD') }} {{ points * 2 }} "
    "{{ 'VIP' if vip else 'plain' }} {{ agent }} {{ due | date }}"
)
CELLS = {
    "commas": "email,price,shipping,points,vip,agent,due\nyan@example.com,20,5,15,FALSE,007,1/31/2030\n",
    "semicolons": "email;price;shipping;points;vip;agent;due\nyan@example.com;19,50;5,5;15;FALSCH;007;31.01.2030\n",
    "a workbook": workbook(
        S=[
            ["email", "price", "shipping", "points", "vip", "agent", "due"],
            ["yan@example.com", 19.5, 5.5, 15, False, "007", "2030-01-31"],
        ]
    ),
}


@pytest.mark.parametrize("how", CELLS)
async def test_a_campaigns_cells_compute_as_what_they_spell(tidings, gateway, how):
    campaign = await started(tidings, CELLS[how], template=saying(SUMS))
    assert (await campaign.state(), gateway.texts) == (("finished", {"sent": 1}), ["$25.00 30 plain 007 Jan 31, 2030"])


async def test_the_campaigns_own_text_stays_text_where_it_fills_an_empty_cell(tidings, gateway):
    content = "id,email,n\na,a@example.com,15\nb,b@example.com,\nc,c@example.com,4\n"
    await (await started(tidings, content, template=saying("{{ n * 2 }}"), data={"n": "15"})).state()
    assert sorted(gateway.texts) == ["1515", "30", "8"]


async def test_an_audience_from_before_columns_were_surveyed_computes_too(tidings, gateway):
    campaign = await draft(tidings, CELLS["commas"], template=saying(SUMS))
    await tidings.service.runtime.db.write(lambda tx: tx.run("UPDATE audiences SET notations = NULL"))
    await campaign.act("start")
    await campaign.state()
    assert gateway.texts == ["$25.00 30 plain 007 Jan 31, 2030"]


async def test_cells_compute_in_a_digest(world, gateway):
    node = await world.start(kinds={"marketing": {"digest": {"template": "sum", "window": "1h"}}})
    await node.add_template("sum", **saying("{% for item in items %}{{ item.data.points * 2 }}{% endfor %}"))
    await started(node, CELLS["commas"], template=saying("{{ points }}"))
    await world.advance("2h", step="30m")
    assert gateway.texts == ["30"]


async def test_an_imported_attribute_computes_until_the_backend_sets_it(tidings, gateway, world):
    await tidings.add_template("t", sms={"text": "{{ user.attributes.a * 2 }} {{ user.attributes.b * 2 }}"})
    await upload(tidings, "id;a;b\nada;1,5;15\n", USERS)
    await tidings.read(await tidings.send(user="ada", template="t"))
    assert (await tidings.add_user(attributes={"b": "15"}))["attributes"] == {"a": "1,5", "b": "15"}
    await tidings.read(await tidings.send(user="ada", template="t"))

    assert gateway.texts == ["3.0 30", "3.0 1515"]


async def test_a_column_whose_day_and_month_cannot_be_told_apart_says_so_at_once_and_in_the_preflight(tidings):
    campaign = await draft(tidings, "email,Due\nyan@example.com,01/02/2030\n", template=saying("{{ due | date }}"))

    [audience] = (await tidings.get("/v1/audiences"))["items"]
    [warning], [fault] = audience["warnings"], (await tidings.get(f"{campaign.path}/preflight"))["problems"]
    assert warning["column"] == "Due"
    assert all("day and month cannot be told apart" in each["detail"] for each in (warning, fault))


async def test_neither_a_workbooks_error_nor_its_hidden_row_is_mailed(tidings, gateway):
    rows = [["email", "coupon"], ["a@example.com", "#N/A"], ["b@example.com", "HIDDEN"], ["c@example.com", "OWN"]]
    await (await started(tidings, workbook(S=rows, hidden_rows=[3]), data={"coupon": "DEFAULT"})).state()

    [audience] = (await tidings.get("/v1/audiences"))["items"]
    assert (gateway.texts, tallies(audience)) == (["Use OWN"], (1, 0, 2))
    assert ["#N/A" in each["detail"] or "hidden" in each["detail"] for each in audience["problems"]] == [True, True]


async def test_headings_with_vowel_signs_reach_the_template(tidings, gateway):
    content = "email,दिन,दान,पूरा नाम\nyan@example.com,1,2,यान\n"
    await (await started(tidings, content, template=saying("{{ दिन + दान }} {{ पूरानाम }}"))).state()
    assert gateway.texts == ["3 यान"]


@pytest.mark.parametrize("typed", ["+52 1 55 1234 5678", "+5215512345678", "+52 55 1234 5678"])
async def test_an_older_mexican_number_is_the_same_number(tidings, typed):
    await upload(tidings, f"id,phone\nann,{typed}\n")
    assert (await tidings.get("/v1/users/ann"))["phone"] == "+525512345678"


async def test_two_ids_with_one_address_are_mentioned_however_far_apart(tidings):
    between = "".join(f"u{n},u{n}@example.com,\n" for n in range(1100))
    rows = f"a,home@example.com,{ANN}\nb,,{ANN}\n{between}c,HOME@example.com,\nd,ada@example.com,\n"
    audience = await upload(tidings, f"id,email,phone\n{rows}")

    assert [(lines, "same phone" in detail) for lines, detail in warned(audience)] == [([3], True), ([1104], False)]


async def test_a_row_of_totals_makes_no_user(tidings):
    done = await upload(tidings, "id,email,spent\nann,ann@example.com,5\nTotal,,5\n", "/v1/imports/users")

    assert done["invalid"] == 1
    assert (await tidings.api.get("/v1/users/Total")).status_code == 404


async def test_a_reason_in_full_width_letters_is_understood(tidings):
    await upload(tidings, "email,reason\nann@example.com,ｕｎｓｕｂｓｃｒｉｂｅｄ\n", "/v1/imports/suppressions")

    [only] = (await tidings.get("/v1/suppressions"))["items"]
    assert (only["reason"], only["scope"]) == ("unsubscribed", "optional")
