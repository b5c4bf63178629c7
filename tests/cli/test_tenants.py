import json

import pytest

from tests.cli.support import edit

OLD, NEW = "the old key, of 32 characters or more", "the new key, of 32 characters or more"


async def test_putting_a_tenant_keeps_what_is_not_given(cli):
    made = "tenants put acme --name Acme --from hi@acme.example -d logo=a.png -d seats:=3 --default marketing/sms=off"
    assert "default.marketing/sms  off" in (await cli(made)).ok

    changed = (await cli("tenants put acme --daily-limit 5 --from '' -d seats= --default orders=off --json")).json

    assert [changed[name] for name in ("name", "from", "data", "daily_limit")] == ["Acme", None, {"logo": "a.png"}, 5]
    assert [each["kind"] for each in changed["preferences"]] == ["marketing", "orders"]
    assert (await cli("tenants list --json")).json == [changed]
    assert "a whole number" in (await cli("tenants put acme --daily-limit lots")).error
    assert "Aborted" in (await cli("tenants delete acme")).error
    assert (await cli("tenants delete acme --yes")).ok == "Erased acme.\n"
    assert "acme" in (await cli("tenants get acme")).error


async def test_a_broadcast_is_sent_followed_and_cancelled(cli, tidings, gateway):
    await tidings.put("/v1/tenants/acme", name="Acme")
    await tidings.add_template("comment", "orders", sms={"text": "{{ tenant.name }} to {{ user.id }}"})
    for n, id in enumerate(("bo", "cy")):
        await tidings.add_user(id, phone=f"+1202555015{n}")
    assert "task:9: 3." in (await cli("topics subscribe task:9 ada bo cy --tenant acme")).ok
    assert "project:1" in (await cli("users prefer cy off --topic project:1 --tenant acme")).ok
    line = "send comment --tenant acme --topic task:9"

    sent = (await cli(f"{line} --except bo --about project:1 --wait --json")).json

    assert (gateway.texts, sent["status"], sent["counts"]["skipped"]) == (["Acme to ada"], "finished", 1)
    assert "sent: 1, skipped: 1" in (await cli(f"status {sent['id']}")).ok
    assert len((await cli("status --tenant acme --topic project:1 --template comment --json")).json) == 2
    assert (await cli("status --topic project:2 --json")).json == []
    assert "add --tenant" in (await cli("topics list")).ok
    assert (await cli("campaigns segment --topic task:9 --tenant acme --json")).json["size"] == 3
    [later] = (await cli(f"{line} --send-at 2030-01-01T00:00:00Z")).ok.split()
    assert (await cli(f"cancel {later}")).ok == f"{later} is cancelled.\n"
    assert [each["id"] for each in (await cli("broadcasts --tenant acme --json")).json] == [later, sent["id"]]


async def test_a_replay_and_a_lifted_suppression_stay_within_their_tenant(local, world, gateway):
    tidings, gateway.answer = await world.start(channels={"sms": {"retry": []}}), 503
    env = {"TIDINGS_URL": tidings.url, "TIDINGS_API_KEY": tidings.key}
    await tidings.add_user()
    for tenant in ("acme", "globex"):
        await tidings.put(f"/v1/tenants/{tenant}")
        await tidings.read(await tidings.text(tenant, tenant=tenant))
        await tidings.post("/v1/suppressions", channel="email", address="bo@example.com", tenant=tenant)

    [letter] = (await local("dead-letters list --tenant acme --json", **env)).json
    assert (await local("dead-letters replay --tenant acme --dry-run --json", **env)).json["replayed"] == 1
    assert "--tenant" in (await local("suppressions remove bo@example.com", **env)).error
    assert (await local("suppressions remove bo@example.com --tenant acme", **env)).ok

    [left] = (await tidings.get("/v1/suppressions"))["items"]
    assert (letter["tenant"], left["tenant"]) == ("acme", "globex")


@pytest.mark.store("sqlite")
async def test_a_provider_is_saved_tried_and_outlives_its_encryption_key(local, world, tmp_path):
    own, allowed = await world.gateway(), {"allow_private": ["127.0.0.1"]}
    tidings = await world.start(server={"encryption_key": OLD, **allowed})
    env = {"TIDINGS_URL": tidings.url, "TIDINGS_API_KEY": tidings.key}
    await tidings.put("/v1/tenants/acme")
    settings = "".join(f"{key} = {json.dumps(value)}\r\n" for key, value in own.provider(channels=["sms"]).items())
    (tmp_path / "own.toml").write_text(f"[providers.own]\r\n{settings}", "utf-8-sig")
    assert "[providers.other]" in (await local("tenants providers put acme other own.toml", **env)).error
    assert "own now carries sms" in (await local("tenants providers put acme own own.toml", **env)).ok
    own.answer = (401, {}, "Wrong password")
    refused = await local("tenants providers test acme own +12025550142", **env)
    assert (refused.code, "Wrong password" in refused.out) == (1, True)

    store = f"store.url = {json.dumps(tidings.service.runtime.settings.store.url)}\n"
    (config := tmp_path / "rotating.toml").write_text(f'{store}server.encryption_key = ["{NEW}"]\n')
    assert "acme/own" in (await local(f"secrets reencrypt --config {config}")).error
    edit(config, "]", f', "{OLD}"]')
    assert "first key: 1." in (await local(f"secrets reencrypt --config {config}")).ok
    await tidings.stop()

    env["TIDINGS_URL"], own.answer = (await world.start(server={"encryption_key": NEW, **allowed})).url, 200
    assert (await local("tenants providers test acme own +12025550142 --json", **env)).json["ok"]
    assert "/v1/receipts/acme/own" in (await local("tenants providers list acme", **env)).ok
