import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.harness import ok

TRACE, SPAN = "1f" * 16, "2e" * 8
PARENT = f"00-{TRACE}-{SPAN}-01"
SEND = {"user": "ada", "content": {"sms": {"text": "private words"}}}


async def send(node, traceparent, **fields):
    return ok(await node.api.post("/v1/notifications", json=SEND | fields, headers={"traceparent": traceparent}))


async def test_a_traceparent_is_kept_and_a_retry_from_another_span_is_still_a_repeat(tidings):
    first = await send(tidings, PARENT, idempotency_key="k")
    assert (await send(tidings, f"00-{TRACE}-{'3d' * 8}-01", idempotency_key="k"))["duplicate"]
    assert (await tidings.read(first["id"]))["traceparent"] == PARENT


async def test_an_item_of_a_batch_may_have_a_traceparent_of_its_own(tidings):
    own = f"00-{'4c' * 16}-{SPAN}-00"
    body = {"notifications": [SEND, SEND | {"traceparent": own}]}
    results = ok(await tidings.api.post("/v1/notifications/batch", json=body, headers={"traceparent": PARENT}))
    assert [(await tidings.read(each["id"]))["traceparent"] for each in results["results"]] == [PARENT, own]


@pytest.mark.parametrize("header", ["nonsense", f"00-{'0' * 32}-{SPAN}-01", f"{PARENT}f"])
async def test_a_malformed_traceparent_is_ignored(tidings, header):
    notification = await tidings.read((await send(tidings, header))["id"])
    assert (notification["status"], notification["traceparent"]) == ("sent", None)


async def test_each_traced_attempt_is_a_span_in_the_callers_trace(world, gateway, monkeypatch):
    collector = await world.gateway()
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    node = await world.start()
    await node.add_user()
    await node.read(await node.text("not traced"))
    gateway.answer = 500
    id = (await send(node, PARENT))["id"]
    await world.settle()
    gateway.answer = 200
    await world.advance("5s")
    await node.stop()

    exports = [ExportTraceServiceRequest.FromString(call.body) for call in collector.calls]
    spans = [span for each in exports for span in each.resource_spans[0].scope_spans[0].spans]
    assert [(span.trace_id.hex(), span.parent_span_id.hex()) for span in spans] == [(TRACE, SPAN)] * 2
    said = [{each.key: each.value.string_value for each in span.attributes} for span in spans]
    assert [(each["tidings.notification"], each["tidings.outcome"]) for each in said] == [
        (id, "temporary"),
        (id, "accepted"),
    ]
    assert not any(private in call.body for call in collector.calls for private in (b"private", b"2025550142"))
