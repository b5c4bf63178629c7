"""Receipts as a gateway would post them."""

import json
from itertools import count

from standardwebhooks import Webhook

from tests.support.gateway import SECRET
from tidings.model.time import to_datetime, to_text

_ids = count()


def signed(node, event, *, at=None, signed_at=None, secret=SECRET, **data):
    """The arguments of a POST. `at=False` leaves the timestamp out."""
    now, id = node.world.clock.now(), f"msg_{next(_ids)}"
    dated = {} if at is False else {"timestamp": to_text(at or now)}
    body, moment = json.dumps({"type": f"message.{event}", "data": data, **dated}), to_datetime(signed_at or now)
    signature = Webhook(secret).sign(id, moment, body)
    headers = {"webhook-id": id, "webhook-timestamp": str(int(moment.timestamp())), "webhook-signature": signature}
    return {"content": body, "headers": headers}


async def post(node, request, provider="main"):
    return await node.api.post(f"/v1/receipts/{provider}", **request)


async def report(node, event, provider="main", **data):
    await node.world.settle()
    reply = await post(node, signed(node, event, **data), provider)
    assert reply.is_success, reply.text
    await node.world.settle()


async def suppressions(node):
    found = (await node.get("/v1/suppressions"))["items"]
    return [(each["channel"], each["address"], each["reason"], each["scope"]) for each in found]
