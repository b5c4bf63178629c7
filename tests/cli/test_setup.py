import json
import sys

import httpx
import pytest
import tomli_w

from tests.cli.support import TIDINGS, edit, line_with, run, started
from tests.support.clock import until
from tests.support.programs import free_port


async def test_init_passes_check_and_never_overwrites(local, tmp_path):
    mine = tmp_path / "my app/templates/offer.toml"
    mine.parent.mkdir(parents=True)
    mine.write_text("channels.sms.text = 'mine'")

    assert "Kept  my app/templates/offer.toml" in (await local("init 'my app'")).ok
    assert "login-code, offer, order-shipped" in (await local("check", TIDINGS_CONFIG="my app/tidings.toml")).ok
    edit(config := tmp_path / "my app/tidings.toml", "retention", "retension")
    assert "nothing was written" in (await local("init 'my app'")).ok

    assert mine.read_text() == "channels.sms.text = 'mine'"
    assert "Did you mean `retention`?" in (await local(f"check --config '{config}'")).error


async def test_a_missing_file_or_key_or_service_is_named_with_its_fix(local, tmp_path):
    (tmp_path / "file").touch()
    nobody = {"TIDINGS_URL": f"http://127.0.0.1:{free_port()}"}

    assert "Run `tidings init`" in (await local("check")).error
    assert "Name another directory" in (await local("init file")).error
    assert "Set TIDINGS_API_KEY" in (await local("status", **nobody)).error
    assert "`tidings serve` is running" in (await local("status", TIDINGS_API_KEY="tid_1", **nobody)).error


async def test_send_to_tries_each_provider_and_says_what_is_wrong(local, world, gateway, tmp_path):
    refusing = await world.gateway()
    refusing.answer = 401
    providers = {"refusing": refusing.provider(), "down": gateway.provider(url=f"http://127.0.0.1:{free_port()}")}
    channels = {"sms": {"providers": ["refusing", "down", "main"]}}
    (tmp_path / "tidings.toml").write_text(tomli_w.dumps(world.configuration(providers=providers, channels=channels)))

    trial = await local("check --send-to '+1 (202) 555-0142'")

    assert trial.code == 1
    assert "FAILED  refusing does not work with these settings" in trial.out
    assert "FAILED  down could not be reached" in trial.out
    assert "ok      main took the message" in trial.out
    assert "main took" in (await local("check --send-to push=token --platform fcm")).ok
    assert [data["to"] for data in gateway.taken] == ["+12025550142", "token"]
    assert "has no [channels.chat]" in (await local("check --send-to chat=general")).error


async def test_a_key_works_at_once_and_stops_when_revoked(local, tmp_path):
    (tmp_path / "tidings.toml").touch()
    assert "up to date" in (await local("migrate")).ok
    async with started(TIDINGS, "serve", "--port", "0", cwd=tmp_path) as server, httpx.AsyncClient() as http:
        url = f"http://127.0.0.1:{json.loads(await line_with(server, 'serving'))['port']}/v1/lanes"
        [key] = (await local("keys create ci --scope read")).ok.splitlines()

        async def is_refused():
            return (await http.get(url, headers={"Authorization": f"Bearer {key}"})).status_code == 401

        assert not await is_refused()
        assert "keys list" in (await local("keys revoke other")).error
        assert "Revoked ci" in (await local("keys revoke ci")).ok
        await until(is_refused)
    listed = await local("keys list --json")
    assert [(each["name"], bool(each["revoked_at"])) for each in listed.json] == [("ci", True)]
    assert key not in listed.out


async def test_vapid_keys_are_a_pair_that_the_provider_takes(local, tmp_path):
    pair = dict(line.split("=") for line in (await local("keys vapid")).ok.splitlines())
    keys = {"private_key": "${VAPID_PRIVATE_KEY}", "public_key": "${VAPID_PUBLIC_KEY}"}
    provider = {"type": "webpush", "subject": "mailto:ops@example.com", **keys}
    (tmp_path / "tidings.toml").write_text(tomli_w.dumps({"providers": {"web": provider}}))

    assert "is valid" in (await local("check", **pair)).ok


@pytest.mark.parametrize(
    ("statement", "unwanted"),
    [
        ("import tidings.testing.plugin", {"httpx", "msgspec"}),
        ("import tidings.cli", {"httpx", "starlette", "tidings.store", "tidings.config"}),
        ("from tidings import Client", {"starlette", "typer", "tidings.store", "tidings.config", "tidings.providers"}),
    ],
)
async def test_nothing_is_loaded_before_it_is_needed(statement, unwanted, tmp_path):
    loaded = await run(sys.executable, "-c", f"{statement}; import sys; print(*sys.modules)", cwd=tmp_path)

    assert not unwanted & set(loaded.ok.split())
