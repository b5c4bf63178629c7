"""Reports as a caller reads them, and a count of the history to hold them against."""

import re
from collections import Counter
from itertools import combinations
from urllib.parse import urlsplit

from tidings.model.ids import public_id
from tidings.model.time import to_text

MEASURES = ("sent", "delivered", "failed", "skipped", "read", "clicked", "unsubscribed", "complained")
KEYS = ("template", "kind", "channel", "provider", "tenant", "campaign", "day")
TRACKED = {"marketing": {"track_clicks": True}, "orders": {"track_clicks": True}}

_ACTIONS = ("read", "clicked", "unsubscribed")
_OF_THE_NOTIFICATION = {"template", "kind", "tenant", "campaign"}
_COUNTS_AS = {
    "sent": ["sent"],
    "delivered": ["sent", "delivered"],
    "failed": ["failed"],
    "dead": ["failed"],
    "skipped": ["skipped"],
}


async def counts(node, by="template", **query):
    """The figures that are not zero, by each item's keys."""
    report = await node.get("/v1/reports", by=by, **query)
    assert report["totals"] == {name: sum(item[name] for item in report["items"]) for name in MEASURES}
    names = by.split(",")
    keys = [tuple(item[name] for name in names) if len(names) > 1 else item[by] for item in report["items"]]
    assert len(set(keys)) == len(keys)
    return {
        key: {name: item[name] for name in MEASURES if item[name]}
        for key, item in zip(keys, report["items"], strict=True)
    }


def links_in(data):
    return [urlsplit(each).path for each in re.findall(r"http\S+", data["content"]["text"])]


async def unsubscribe(visitor, data):
    [link] = [each for each in links_in(data) if each.startswith("/u/")]
    assert (await visitor.post(link, data={"List-Unsubscribe": "One-Click"})).is_success


async def every_notification(node):
    page = await node.get("/v1/notifications", limit=1000)
    assert page["next"] is None
    return page["items"]


async def agree_with_history(node, unsubscribed=(), since="390d"):
    """Every report by one key or two. `unsubscribed` has the notifications whose link was used."""
    await node.world.settle()
    facts = await history(node, unsubscribed)
    for by in (*combinations(KEYS, 1), *combinations(KEYS, 2)):
        # The history does not say which delivery an action was put under, nor where a complaint found its delivery.
        compared = MEASURES if _OF_THE_NOTIFICATION.issuperset(by) else MEASURES[:4]
        expected = Counter((*(each[key] for key in by), each["what"]) for each in facts if each["what"] in compared)
        items = (await node.get("/v1/reports", by=",".join(by), since=since))["items"]
        found = {(*(item[key] for key in by), name): item[name] for item in items for name in compared if item[name]}
        assert found == dict(expected), by


async def history(node, unsubscribed=()):
    """One fact for each thing that a report should count."""
    rows = await node.service.runtime.db.read(lambda tx: tx.rows("SELECT id, due_at FROM history"))
    days, facts = {public_id("dlv", id): to_text(due_at)[:10] for id, due_at in rows}, []
    for each in await every_notification(node):
        own = {key: each[key] for key in _OF_THE_NOTIFICATION}
        done = zip(_ACTIONS, (each["read_at"], each["clicked_at"], each["id"] in unsubscribed), strict=True)
        facts += [own | {"what": action} for action, was_done in done if was_done]
        complaints = {entry["delivery"] for entry in each["timeline"] if entry["event"] == "receipt.complained"}
        for delivery in each["deliveries"]:
            keys = own | {"channel": delivery["channel"], "provider": delivery["provider"]}
            whats = _COUNTS_AS.get(delivery["status"], []) + ["complained"] * (delivery["id"] in complaints)
            facts += [keys | {"day": days.get(delivery["id"]), "what": what} for what in whats]
    return facts
