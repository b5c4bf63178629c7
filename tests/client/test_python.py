import asyncio
import io
import json
from datetime import timedelta

import pytest

from tests.client.conftest import LOSE_REPLY
from tests.support.gateway import SECRET
from tidings import Client, verify_webhook
from tidings.client import Accepted, BatchInterrupted, Conflict, Invalid, NotFound, Unauthorized, Unreachable
from tidings.model.time import to_datetime

HELLO = {"user": "ada", "content": {"sms": {"text": "Hello"}}}
LATER = HELLO | {"send_at": "2030-01-01T00:00:00Z"}


async def test_a_send_is_read_back_typed(client, world, gateway):
    await client.put_template("hi", {"sms": {"text": "Hi {{ user.name }}"}})
    await client.put_user("zoë ?#%", name="Zoë", phone="+12025550143")

    accepted = await client.send(user="zoë ?#%", template="hi", expires_in=timedelta(hours=1), idempotency_key="clé")
    await world.settle()

    assert gateway.texts == ["Hi Zoë"]
    assert (await client.get_notification(accepted.id)).deliveries[0].status == "sent"
    [found] = await client.list_notifications(idempotency_key="clé", since=to_datetime(world.clock.now()))
    assert found.id == accepted.id
    assert (await client.request("GET", "/v1/templates/hi"))["version"] == 1
    assert (await client.create_user_token("ada")).startswith("tiu_")


async def test_refusals_are_typed_and_not_retried(client):
    await client.send(**HELLO, idempotency_key="k")
    with pytest.raises(Conflict) as conflict:
        await client.send(**LATER, idempotency_key="k")
    with pytest.raises(Invalid, match="Did you mean `template`"):
        await client.send(user="ada", templat="x")
    with pytest.raises(NotFound):
        await client.get_user("nobody")

    assert (conflict.value.status, conflict.value.code, client.pauses) == (409, "idempotency_conflict", [])


@pytest.mark.parametrize("id", ["..", "", "a/b"])
async def test_an_id_never_reaches_another_route(client, proxy, id):
    with pytest.raises(Invalid):
        await client.delete_device("ada", id)
    assert proxy.paths == []


async def test_a_lost_reply_is_retried_and_sends_once(client, proxy, world, gateway):
    proxy.faults = [LOSE_REPLY, (503, {"Retry-After": "7"})]

    assert (await client.send(**HELLO)).duplicate
    await world.settle()

    assert gateway.texts == ["Hello"]
    assert client.pauses[0] < 1
    assert 7 <= client.pauses[1] < 9


async def test_giving_up_hands_over_the_key_that_makes_a_repeat_safe(client, proxy):
    proxy.faults = [LOSE_REPLY, (503, {"Retry-After": "3600"})]
    with pytest.raises(Unreachable) as failure:
        await client.send(**HELLO)

    assert (failure.value.retry_after, len(client.pauses)) == (3600, 1)
    assert (await client.send(**HELLO, idempotency_key=failure.value.idempotency_key)).duplicate


async def test_a_post_that_is_not_safe_to_repeat_is_made_once(client, proxy):
    proxy.faults = [LOSE_REPLY]
    with pytest.raises(Unreachable):
        await client.request("POST", "/v1/keys", {"name": "new", "scope": "read"})

    assert [key["name"] for key in await client.items("/v1/keys")].count("new") == 1


async def test_a_long_batch_keeps_its_order_and_resumes_after_an_interruption(client, proxy):
    sends = [LATER] * 1001 + [{"user": "nobody", "template": "x"}]
    proxy.faults = [None, *[(502, {})] * 4]
    with pytest.raises(BatchInterrupted) as failure:
        await client.send_batch(sends)
    assert failure.value.results[1000:] == [None, None]

    *accepted, refused = await client.send_batch(sends, idempotency_key=failure.value.idempotency_key)

    assert [each.duplicate for each in accepted] == [True] * 1000 + [False]
    assert refused.error.status == 422
    assert [each.id for each in await client.list_notifications()] == [each.id for each in reversed(accepted)]


async def test_items_refused_for_load_are_sent_again(connect, world, gateway):
    tidings = await world.start(queue={"refuse_bulk_at": 2})
    await tidings.add_user()
    client = connect(tidings.url, tidings.key)
    client.on_pause = world.settle

    sends = [{"user": "ada", "content": {"sms": {"text": text}}, "priority": "bulk"} for text in "abc"]
    results = await client.send_batch(sends)
    await world.settle()

    assert [type(each) for each in results] == [Accepted] * 3
    assert (gateway.texts, [pause >= 30 for pause in client.pauses]) == (["a", "b", "c"], [True])


async def test_a_real_webhook_verifies_and_a_changed_or_stale_one_does_not(world):
    hook = await world.gateway()
    tidings = await world.start(webhooks={"app": {"url": hook.url, "secret": SECRET, "events": ["delivery.sent"]}})
    id = await tidings.send(to={"sms": "+12025550142"}, content=HELLO["content"])
    await world.settle()
    [call], now = hook.calls, to_datetime(world.clock.now())

    event = verify_webhook(call.body, call.headers, SECRET, now=now)

    assert (event.type, event.data["notification"], event.id) == ("delivery.sent", id, call.headers["webhook-id"])
    with pytest.raises(Unauthorized, match="does not match"):
        verify_webhook(call.body + b" ", call.headers, SECRET, now=now)
    with pytest.raises(Unauthorized, match="five minutes"):
        verify_webhook(call.body, call.headers, SECRET, now=now + timedelta(minutes=6))


async def test_a_download_writes_the_reply_and_never_a_refusal(tidings):
    file = io.BytesIO()
    with Client(tidings.url, tidings.key) as client:
        with pytest.raises(NotFound):
            await asyncio.to_thread(client.download, "/v1/users/nobody", file)
        await asyncio.to_thread(client.download, "/v1/users/ada", file)

    assert json.loads(file.getvalue())["name"] == "Ada"


async def test_a_file_goes_up_with_its_encoding_and_the_meaning_of_its_columns(client):
    file = "Courriel,name\nzoe@example.com,Zoë\n".encode("cp1252")
    options = {"encoding": "windows-1252", "columns": {"Courriel": "email"}}

    audience = await client.upload_audience(file, overwrite=True, **options)
    assert (audience.size, audience.non_ascii, audience.columns["Courriel"]) == (1, ["Zoë"], "email")
    assert (await client.import_users(file, **options)).imported == 1
    assert (await client.import_suppressions(file, reason="complained", **options)).imported == 1
    assert [each.scope for each in await client.list_suppressions()] == ["optional"]
