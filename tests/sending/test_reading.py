import pytest

from tests.support.harness import problem

BOTH = {"email": {"subject": "s", "text": "t"}, "sms": {"text": "t"}}


@pytest.fixture
async def sent(tidings, gateway, world):
    """One notification in each of several states, a minute apart."""
    gateway.answer = lambda data: 422 if data["content"]["text"] == "bad" else 200
    await tidings.add_user("bo", email="Bo@example.com")
    await tidings.post("/v1/lanes/sms/bulk/pause")
    requests = {
        "sent": {"user": "ada", "content": BOTH, "idempotency_key": "first"},
        "half": {"user": "bo", "content": BOTH, "kind": "orders"},
        "failed": {"user": "ada", "content": {"sms": {"text": "bad"}}},
        "skipped": {"user": "bo", "content": {"sms": {"text": "t"}}},
        "scheduled": {"user": "ada", "content": BOTH, "send_at": "2028-01-01T00:00:00Z"},
        "queued": {"user": "ada", "content": BOTH, "kind": "marketing"},
    }
    names = {}
    for name, request in requests.items():
        names[await tidings.send(**request)] = name
        await world.advance("1m")
    return names


async def test_filters_find_exactly_what_they_name_newest_first(tidings, sent):
    for filters, expected in [
        ({}, "queued scheduled skipped failed half sent"),
        ({"user": "bo"}, "skipped half"),
        ({"to": "BO@example.com"}, "half"),
        ({"to": "+1 (202) 555-0142"}, "queued scheduled failed sent"),
        ({"status": "sent"}, "half sent"),
        ({"status": "failed"}, "failed"),
        ({"status": "skipped"}, "skipped"),
        ({"status": "scheduled"}, "scheduled"),
        ({"status": "queued"}, "queued"),
        ({"status": "skipped", "user": "bo"}, "skipped"),
        ({"delivery_status": "skipped"}, "skipped half"),
        ({"delivery_status": "sent", "channel": "sms"}, "sent"),
        ({"channel": "email"}, "queued scheduled half sent"),
        ({"kind": "orders"}, "half"),
        ({"idempotency_key": "first"}, "sent"),
        ({"idempotency_key": "other"}, ""),
        ({"since": "2027-01-13T12:01:00Z", "until": "2027-01-13T13:03:00+01:00"}, "failed half"),
    ]:
        found, cursor = [], {}
        for _ in sent:
            page = await tidings.get("/v1/notifications", limit=2, **filters, **cursor)
            found += [sent[each["id"]] for each in page["items"]]
            if not page["next"]:
                break
            cursor = {"cursor": page["next"]}
        assert found == expected.split(), filters


async def test_a_key_works_at_once_is_listed_without_itself_and_can_be_revoked(tidings):
    created = await tidings.post("/v1/keys", name="shop", scope="read")
    reader = await tidings.client(created["key"])
    assert (await reader.get("/v1/lanes")).status_code == 200
    assert created["key"] not in (await tidings.api.get("/v1/keys")).text

    await tidings.api.delete(f"/v1/keys/{created['id']}")

    assert "revoked" in problem(await reader.get("/v1/lanes"), 401)


async def test_health_and_the_openapi_document_need_no_key(tidings):
    anyone = await tidings.client()

    assert [(await anyone.get(path)).status_code for path in ("/healthz", "/readyz")] == [200, 200]
    send = (await anyone.get("/openapi.json")).json()["paths"]["/v1/notifications"]["post"]
    assert send["requestBody"]["content"]["application/json"]["schema"] == {"$ref": "#/components/schemas/SendRequest"}
    assert "Authorization" in problem(await anyone.get("/v1/lanes"), 401)
