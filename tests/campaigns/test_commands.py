import asyncio
import json
import os
import sys

import pytest

from tests.campaigns.support import OFFER, people


@pytest.fixture
def run(tidings, tmp_path):
    async def run(*arguments, exits=0):
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-c", "from tidings.cli import main; main()", *arguments),
            env=os.environ | {"TIDINGS_URL": tidings.url, "TIDINGS_API_KEY": tidings.key},
            cwd=tmp_path,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
        output = (await process.communicate())[0].decode()
        assert process.returncode == exits, output
        return output

    return run


async def test_a_campaign_goes_from_a_file_to_its_results_in_the_terminal(run, tidings, tmp_path, gateway):
    await tidings.add_template("offer", "marketing", **OFFER)
    (tmp_path / "list.csv").write_text(people(3) + "bare,bare@example.com,\n")
    audience = json.loads(await run("campaigns", "upload", "list.csv", "--json"))
    id = json.loads(await run("campaigns", "create", audience["id"], "offer", "--json"))["id"]

    preflight = await run("campaigns", "preflight", id)
    assert "No message for 1 (lines 5)" in preflight
    assert "| Use for-u0000" in preflight
    await run("campaigns", "test", id, "me@example.com")
    assert "3 sent, 1 failed" in await run("campaigns", "start", id, "--watch")
    assert "finished" in await run("campaigns", "list")
    await run("campaigns", "results", id, "--output", "results.csv")

    assert len((tmp_path / "results.csv").read_text().splitlines()) == 5
    assert len(gateway.taken) == 4


async def test_imports_report_bad_rows_by_line(run, tidings, tmp_path):
    (tmp_path / "moved.csv").write_text("id;email\nbo;bo@example.com\ncy;oops\n")
    for subject in ("users", "suppressions"):
        output = await run(subject, "import", "moved.csv", exits=1)
        assert "Imported: 1; duplicates: 0; invalid: 1." in output
        assert "Line 3: " in output
    assert [each["address"] for each in (await tidings.get("/v1/users/bo"))["suppressions"]] == ["bo@example.com"]


async def test_each_upload_takes_an_encoding_and_columns_and_shows_how_it_was_read(run, tidings, tmp_path):
    (tmp_path / "list.csv").write_text("Adres,name,phone\nada@example.com,Łukasz Wałęsa,12\n", encoding="cp852")
    options = ("list.csv", "--encoding", "cp852", "--columns", "Adres=email")

    kept = await run("campaigns", "upload", *options)
    assert "bad cells: 1; differing: 1." in kept
    assert "Line 2: `name` differs" in kept
    assert "Line 2: `name` replaced" in await run("campaigns", "upload", *options, "--overwrite")
    for output in (kept, *[await run(each, "import", *options, exits=1) for each in ("users", "suppressions")]):
        assert "Read as cp852: Łukasz Wałęsa." in output
        assert "Adres = email" in output
        assert "Line 2, only the cell under phone: " in output


async def test_a_segment_is_counted_before_it_is_made_and_is_sent_at_local_time(run, tidings):
    await tidings.add_template("offer", "marketing", **OFFER)
    for id, locale in [("bo", "de"), ("cy", "de-AT")]:
        fields = {"email": f"{id}@example.com", "timezone": "Europe/Berlin", "attributes": {"seats": 7}}
        await tidings.add_user(id, locale=locale, **fields)
    segment = ("campaigns", "segment", "--where", "locale=de", "--where", 'attributes.seats:={"gte": 5}')

    counted = await run(*segment)
    for words in ("Matching: 1 of 3 users.", "bo@example.com", "de is not de-AT", "add --yes"):
        assert words in counted
    assert "names locale twice" in await run(*segment, "--where", "locale=fr", exits=1)
    assert (await tidings.get("/v1/audiences"))["items"] == []

    audience = json.loads(await run(*segment, "--yes", "--json"))["id"]
    options = ("--data", "coupon=X", "--send-at-local", "2027-01-13T10:00", "--json")
    id = json.loads(await run("campaigns", "create", audience, "offer", *options))["id"]
    assert "Europe/Berlin 2027-01-14 09:00:00Z 1 yes" in " ".join((await run("campaigns", "preflight", id)).split())
