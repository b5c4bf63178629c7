"""Schemathesis over every operation of the OpenAPI document: no 5xx, and no reply outside the schema."""

import asyncio
import os
from itertools import pairwise
from unittest import SkipTest

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from hypothesis.errors import Unsatisfiable
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.core.failures import FailureGroup
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from tests.reliability.support import listen
from tests.support.harness import ok
from tidings.api.app import ENDPOINTS
from tidings.service import Duties

EXAMPLES = int(os.environ.get("TIDINGS_TEST_EXAMPLES", "8"))
CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]


async def furnish(node):
    """Real names for the paths, so that requests get past the 404. By the segment before each parameter."""
    await node.add_template("hello", sms={"text": "Hello"})
    await node.put("/v1/partials/footer", source="Bye")
    audience = ok(await node.api.post("/v1/audiences", content="id\nada\n", headers={"content-type": "text/csv"}))
    node.world.gateways[0].answer = 500
    dead = await node.read(await node.text("dead"))
    node.world.gateways[0].answer = 200
    sent = await node.read(
        await node.send(user="ada", content={"email": {"subject": "s", "text": "t"}, "inbox": {"text": "t"}})
    )
    await node.put("/v1/workflows/later", steps=[{"name": "text", "template": "hello", "after": "1d"}])
    await node.put("/v1/schedules/daily", cron="0 9 * * *", send={"user": "ada", "template": "hello"})
    await node.put("/v1/tenants/acme")  # With no `encryption_key` it can get no provider, so none can be tried.
    await node.post("/v1/topics/news/subscribers", add=["ada"])
    return {
        "tenants": "acme",
        "{tenant}": "own",
        "topics": "news",
        "broadcasts": await node.send(topics=["news"], template="hello", send_at="2027-02-01T00:00:00Z"),
        "users": "ada",
        "workflows": "later",
        "runs": await node.send(user="ada", workflow="later"),
        "schedules": "daily",
        "templates": "hello",
        "partials": "footer",
        "audiences": audience["id"],
        "campaigns": (await node.post("/v1/campaigns", audience=audience["id"], template="hello"))["id"],
        "notifications": sent["id"],
        "dead-letters": dead["deliveries"][0]["id"],
        "devices": (await node.post("/v1/users/ada/devices", token="t", platform="fcm"))["id"],
        "suppressions": (await node.post("/v1/suppressions", channel="email", address="x@example.com"))["id"],
        "keys": (await node.post("/v1/keys", name="spare", scope="read"))["id"],
        "u": node.world.gateways[0].taken[-1]["unsubscribe_url"].rpartition("/")[2],
        "c": "unsigned",  # A real link redirects, and the client would follow it.
        "lanes": "sms",
        "{channel}": "bulk",
        "providers": "main",
        "receipts": "main",
        "webhooks": "backend",
    }


def try_operation(operation, mode, node, token, names):
    segments = operation.path.split("/")
    real = {each.strip("{}"): names[before] for before, each in pairwise(segments) if each.startswith("{")}

    @seed(1)
    @settings(
        max_examples=EXAMPLES,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(operation.as_strategy(generation_mode=mode), st.sampled_from([True, True, False]))
    def attempt(case, with_real_names):
        if with_real_names:
            case.path_parameters = real
        case.call_and_validate(base_url=node.url, headers={"Authorization": f"Bearer {token}"}, checks=CHECKS)

    attempt()


@pytest.mark.timeout(600)
@pytest.mark.parametrize("mode", list(GenerationMode))
async def test_no_request_gets_a_server_error_or_a_reply_outside_the_schema(world, mode):
    # Nothing is sent while it runs, and no URL that it makes up is ever called.
    node = await world.start(channels={"inbox": {}, "sms": {"retry": []}})
    await node.add_user()
    names, user_token = await furnish(node), (await node.post("/v1/users/ada/tokens"))["token"]
    await node.stop()
    _, webhooks = await listen(world, "*")
    node = await world.start(Duties(roles=["api", "router"]), channels={"inbox": {}}, webhooks=webhooks)
    schema = schemathesis.openapi.from_dict(await node.get("/openapi.json"))
    operations = sorted((each.ok() for each in schema.get_all_operations()), key=lambda each: each.method == "delete")
    assert len(operations) == len(ENDPOINTS)
    failures = []
    for operation in operations:
        token = user_token if operation.path.startswith("/v1/me/") else node.key
        if operation.path.endswith("/stream"):
            token = node.key  # A stream never ends, so only its refusal can be tried here.
        try:
            await asyncio.to_thread(try_operation, operation, mode, node, token, names)
        except (Unsatisfiable, SkipTest):
            assert mode is GenerationMode.NEGATIVE, operation.label  # It takes nothing that could be wrong.
        except FailureGroup as failure:
            failures.append(f"{operation.label}: {failure.message}")
    assert not failures, "\n".join(failures)
