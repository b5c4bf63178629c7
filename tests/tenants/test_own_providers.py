"""A tenant's own providers: what they carry, their keys, and their receipts."""

import asyncio

import pytest

from tests.providers.test_expo import fault
from tests.receipts.support import post, report, signed
from tests.receipts.test_polled import Expo, register
from tests.reliability.support import delivery, items, statuses, within_rate
from tests.support.clock import until
from tests.support.gateway import HANG
from tests.support.harness import ADA, ok, problem
from tests.support.smtp import SmtpServer
from tests.tenants.own import KEY, give_gateway, start, texts_to
from tidings.features.tenants.own_providers import reencrypt
from tidings.model.problems import Conflict
from tidings.service import Duties

OWN = "/v1/tenants/acme/providers/own"
NEW_KEY = "another key, also of over 32 characters"
MAIL = {"email": {"subject": "Hello", "text": "Hello"}}
SENT = ("sent", None)


@pytest.fixture
async def tidings(world):
    return await start(world, "acme", "globex")


async def give_smtp(node, server):
    await node.put(OWN, type="smtp", channels=["email"], **server.options)


async def health(node, tenant="acme"):
    found = await items(node, f"/v1/tenants/{tenant}/providers")
    return {each["name"]: (each["breaker_open"], each["last_error"]) for each in found}


async def test_it_carries_its_tenants_messages_on_its_channels_and_no_others(tidings, gateway):
    own = await give_gateway(tidings)

    id = await tidings.text("acme", tenant="acme")
    await tidings.text("globex", tenant="globex")
    await tidings.text("none")
    await tidings.send(user="ada", tenant="acme", content=MAIL)

    assert (await delivery(tidings, id))["provider"] == "acme/own"
    assert (own.texts, sorted(gateway.texts)) == (["acme"], ["Hello", "globex", "none"])


async def test_mail_goes_through_the_tenants_smtp_server_with_its_login(tidings, gateway):
    async with SmtpServer(login=("acme", "a password")) as server:
        await give_smtp(tidings, server)

        assert await tidings.fate(await tidings.send(user="ada", tenant="acme", content=MAIL)) == SENT
        assert ([mail.to for mail in server.mails], server.logins, gateway.calls) == ([ADA["email"]], 1, [])


async def test_adding_changing_and_deleting_hold_at_once_on_another_node(world, gateway):
    api = await start(world, "acme", duties=Duties(roles=frozenset({"api"})))
    await start(world)

    async def send(text):
        await api.text(text, tenant="acme")
        await world.advance("2s")  # Nodes that share a SQLite file hear of each other's work by polling.

    await send("before")
    first = await give_gateway(api)
    await send("added")
    second = await give_gateway(api)
    await send("changed")
    ok(await api.api.delete(OWN))
    await send("deleted")

    assert (gateway.texts, first.texts, second.texts) == (["before", "deleted"], ["added"], ["changed"])


async def test_a_failing_one_opens_only_its_own_breaker_and_never_falls_back(world, tidings, gateway):
    broken, working = await give_gateway(tidings), await give_gateway(tidings, "globex")
    broken.answer = 503

    await texts_to(tidings, range(20), "acme")
    await texts_to(tidings, range(20), "globex")
    await texts_to(tidings, range(3))

    assert (working.texts, gateway.texts) == (["globex"] * 20, ["none"] * 3)
    is_open, error = (await health(tidings))["own"]
    assert is_open
    assert "503" in error
    assert await health(tidings, "globex") == {"own": (False, None)}
    assert not any(each["breaker_open"] for each in await items(tidings, "/v1/providers"))


@pytest.mark.parametrize("is_deleted", [False, True])
async def test_what_waited_for_a_broken_one_leaves_once_it_is_mended_or_deleted(world, tidings, gateway, is_deleted):
    (await give_gateway(tidings)).answer = 401
    ids = await texts_to(tidings, range(30), "acme")
    assert len(await items(tidings, "/v1/alerts")) == 1

    if is_deleted:
        ok(await tidings.api.delete(OWN))
    far_side = gateway if is_deleted else await give_gateway(tidings)
    await world.advance("10m", step="1m")

    assert (len(far_side.taken), set(await statuses(tidings, ids))) == (30, {"sent"})
    assert await items(tidings, "/v1/alerts") == []


async def test_late_failures_of_the_old_settings_do_not_count_against_the_new(world, tidings):
    old = await give_gateway(tidings)
    old.answer = HANG
    await texts_to(tidings, range(8), "acme")
    new = await give_gateway(tidings)

    old.release(401)
    await until(lambda: not tidings.service.worker.calls)

    assert await health(tidings) == {"own": (False, None)}
    await texts_to(tidings, range(10, 15), "acme")
    assert len(new.taken) == 5


async def test_calls_that_outlast_their_tenant_leave_no_alert_about_it(world, tidings):
    own = await give_gateway(tidings)
    own.answer = HANG
    await texts_to(tidings, range(8), "acme")
    ok(await tidings.api.delete("/v1/tenants/acme"))

    own.release(401)
    await until(lambda: not tidings.service.worker.calls)

    assert await items(tidings, "/v1/alerts") == []


async def test_its_rate_is_its_own_and_is_shared_by_all_nodes(world, tidings, gateway):
    await start(world)
    slow, other = await give_gateway(tidings, rate="10/s"), await give_gateway(tidings, "globex", rate="1000/s")

    await texts_to(tidings, range(40), "acme")
    await texts_to(tidings, range(40), "globex")
    assert len(slow.taken) <= 10
    assert len(other.taken) == 40
    await world.advance("6s", step="200ms")

    assert len(slow.taken) == 40
    assert within_rate(slow.calls, 10)


async def test_a_tenants_providers_fail_over_in_the_order_in_which_they_were_added(tidings, gateway):
    first, second = await give_gateway(tidings, name="zulu"), await give_gateway(tidings, name="alpha")
    await tidings.fate(await tidings.text("one", tenant="acme"))
    first.answer = 503

    assert await tidings.fate(await tidings.text("two", tenant="acme")) == SENT
    assert (first.texts, second.texts, gateway.calls) == (["one"], ["two"], [])


async def test_the_test_route_sends_one_message_and_says_what_the_answer_means(tidings):
    own, to = await give_gateway(tidings), {"sms": "+1 202 555 0199"}

    assert (await tidings.post(f"{OWN}/test", to=to))["ok"]
    assert [(each["to"], each["tenant"]) for each in own.taken] == [("+12025550199", "acme")]
    own.answer = 401
    result = await tidings.post(f"{OWN}/test", to=to)
    assert (result["ok"], result["outcome"]) == (False, "misconfigured")
    assert "credentials" in result["meaning"]
    assert "`to`" in problem(await tidings.api.post(f"{OWN}/test", json={"to": {"email": ADA["email"]}}), 422)
    assert "own" in problem(await tidings.api.post("/v1/tenants/acme/providers/onw/test", json={"to": to}), 404)


async def test_the_test_route_reaches_an_smtp_server(tidings):
    async with SmtpServer() as server:
        await give_smtp(tidings, server)

        assert (await tidings.post(f"{OWN}/test", to={"email": "ops@example.com"}))["ok"]
        assert [(mail.to, mail.subject) for mail in server.mails] == [("ops@example.com", "A test from Tidings")]


async def test_idle_ones_hold_no_connection_while_others_are_busy(world, tidings):
    connections = set()

    async def answer(reader, writer):
        connections.add(writer)
        while data := await reader.read(65536):
            writer.write(b"HTTP/1.1 204 No Content\r\n\r\n" * data.endswith(b"}}"))
        connections.remove(writer)
        writer.close()

    async with SmtpServer() as server, await asyncio.start_server(answer, "127.0.0.1", 0) as listener:
        url = f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}/"
        await give_smtp(tidings, server)
        await tidings.put("/v1/tenants/globex/providers/own", type="http", url=url, channels=["sms"])
        assert (server.connections, connections) == (0, set())
        assert await tidings.fate(await tidings.text("hello", tenant="globex")) == SENT
        assert connections

        try:
            for _ in range(4):
                assert await tidings.fate(await tidings.send(user="ada", tenant="acme", content=MAIL)) == SENT
                await world.advance("15s")
            await until(lambda: not connections, seconds=10)
        finally:
            for each in connections:
                each.close()
        await world.advance("40s", step="10s")
        await server.until(lambda: not server.sessions)
        assert await tidings.fate(await tidings.send(user="ada", tenant="acme", content=MAIL)) == SENT


async def test_a_channel_may_be_left_to_tenants_own_providers(world):
    tidings = await start(world, "acme", "globex", channels={"chat": {"providers": []}})
    own = await give_gateway(tidings, channels=["chat"])
    request = {"to": {"chat": "#general"}, "content": {"chat": {"text": "Hello"}}}

    assert await tidings.fate(await tidings.send(tenant="acme", **request)) == SENT
    for tenant in ("globex", None):
        refusal = await tidings.api.post("/v1/notifications", json={"tenant": tenant, **request})
        assert "own providers" in problem(refusal, 422)
    assert own.texts == ["Hello"]


async def test_work_on_such_a_channel_outlasts_the_deletion_of_its_provider(world):
    tidings = await start(world, "acme", channels={"chat": {"providers": []}})
    (await give_gateway(tidings, channels=["chat"])).answer = 401
    id = await tidings.send(tenant="acme", to={"chat": "#general"}, content={"chat": {"text": "Hello"}})
    await world.settle()

    ok(await tidings.api.delete(OWN))
    await world.advance("1m")
    assert (await tidings.fate(id))[0] == "retrying"
    await give_gateway(tidings, channels=["chat"])

    assert await tidings.fate(id) == SENT


async def test_metrics_name_no_tenant(world, tidings):
    own, broken = await give_gateway(tidings, rate="100/s"), await give_gateway(tidings, "globex")
    broken.answer = 503
    await tidings.put("/v1/tenants/acme", daily_limit=1)
    await texts_to(tidings, range(2), "acme")
    await texts_to(tidings, range(8), "globex")
    await report(tidings, "delivered", "acme/own", id=own.taken[0]["id"])

    metrics = (await tidings.api.get("/metrics")).text

    assert 'provider="(tenants)"' in metrics
    assert [word for word in ("acme", "globex", "tenant=") if word in metrics] == []


async def test_without_an_encryption_key_none_can_be_saved(world, gateway):
    tidings = await start(world, "acme", key=[])

    assert "`server.encryption_key`" in problem(
        await tidings.api.put(OWN, json=gateway.provider(channels=["sms"])), 409
    )


async def test_the_encryption_key_can_be_rotated(world, tidings):
    own = await give_gateway(tidings)
    await tidings.stop()

    both = await start(world, key=[NEW_KEY, KEY])
    assert await both.fate(await both.text("with both", tenant="acme")) == SENT
    assert await reencrypt(both.service.runtime) == 1
    await both.stop()
    new = await start(world, key=NEW_KEY)

    assert await new.fate(await new.text("with the new", tenant="acme")) == SENT
    assert own.texts == ["with both", "with the new"]


async def test_one_that_no_key_opens_does_not_keep_the_others_from_a_new_key(world, tidings):
    await give_gateway(tidings)
    await tidings.stop()
    second = await start(world, key=NEW_KEY)
    await give_gateway(second, "globex")
    await second.stop()

    third = await start(world, key=[NEW_KEY.upper(), NEW_KEY])
    with pytest.raises(Conflict, match="acme/own"):
        await reencrypt(third.service.runtime)
    await third.stop()

    last = await start(world, key=NEW_KEY.upper())
    assert await last.fate(await last.text("hello", tenant="globex")) == SENT


@pytest.mark.parametrize("wrong", [NEW_KEY, []], ids=["lost", "missing"])
async def test_without_its_key_messages_and_receipts_wait_until_it_is_back(world, tidings, gateway, wrong):
    own = await give_gateway(tidings)
    await tidings.stop()
    keyless = await start(world, key=wrong)

    id = await keyless.text("hello", tenant="acme")
    await world.advance("3d", step="6h")
    assert (await keyless.fate(id))[0] == "retrying"
    assert "`server.encryption_key`" in (await health(keyless))["own"][1]
    problem(await post(keyless, signed(keyless, "delivered", id="dlv_1"), "acme/own"), 503)
    await keyless.stop()
    restored = await start(world)
    await world.advance("2m")

    assert (await restored.fate(id), own.texts, gateway.calls) == (SENT, ["hello"], [])


async def test_its_receipts_touch_only_what_it_sent(tidings):
    await give_gateway(tidings)
    await give_gateway(tidings, "globex")
    ids = [await tidings.text("hello", tenant=tenant) for tenant in ("acme", "globex", None)]

    for id in ids:
        await report(tidings, "delivered", "acme/own", id=(await delivery(tidings, id))["id"])

    assert await statuses(tidings, ids) == ["delivered", "sent", "sent"]
    [view] = await items(tidings, "/v1/tenants/acme/providers")
    assert view["receipt_url"].endswith("/v1/receipts/acme/own")
    problem(await post(tidings, signed(tidings, "delivered", id="dlv_1", secret="whsec_" + "A" * 32), "acme/own"), 401)
    problem(await post(tidings, signed(tidings, "delivered", id="dlv_1"), "acme/main"), 404)


@pytest.mark.parametrize("news", ["bounced", "complained", "stop", "gone"])
async def test_it_suppresses_an_address_for_its_tenant_alone(tidings, news):
    own = await give_gateway(tidings)
    own.answer = 410 if news == "gone" else 200
    sent = await delivery(tidings, await tidings.text("hello", tenant="acme"))
    if news == "stop":
        await report(tidings, "unsubscribed", "acme/own", to=ADA["phone"])
    elif news != "gone":
        await report(tidings, news, "acme/own", id=sent["id"])

    ids = [await tidings.text("offer", kind="marketing", tenant=tenant) for tenant in ("acme", "globex", None)]

    assert [await tidings.fate(id) for id in ids] == [("skipped", "suppressed"), SENT, SENT]


async def test_a_tenants_expo_account_is_asked_for_its_receipts(world, tidings):
    expo = await world.stack.enter_async_context(Expo())
    await tidings.put(OWN, type="expo", endpoint=expo.address, channels=["push"])
    await register(tidings)
    id = await tidings.send(user="ada", tenant="acme", content={"push": {"text": "Hello"}})
    assert await tidings.fate(id) == SENT

    expo.receipts["ticket-1"] = fault("DeviceNotRegistered")
    await world.advance("17m", step="1m")

    assert await tidings.fate(id) == ("failed", "bounced")
    assert len(await items(tidings, "/v1/users/ada/devices")) == 1  # Other tenants may still reach it.
