"""Records what a release must go on honouring: `python -m tests.released.record tests/released/N`.

The folder holds a configuration already. This fills a store through the API, and writes its dump, what the
API said of it, and the names that the manual shows.
"""

import asyncio
import io
import json
import os
import re
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import apsw.shell

from tests.released.surface import shown_names
from tests.support.gateway import SECRET
from tests.support.harness import Node, World, ok
from tidings.config import load_settings
from tidings.service import Duties

ORDER = {"user": "ada", "template": "order", "data": {"order": 1042}, "idempotency_key": "order-1042"}


async def start(world, release, store_url, environment=os.environ):
    hook = await world.gateway()
    environment.update(STORE_URL=store_url, GATEWAY_URL=world.gateways[0].url, HOOK_URL=hook.url, GATEWAY_SECRET=SECRET)
    node = Node(world)
    await node.start(load_settings(release / "tidings.toml"), Duties())
    return node


async def fill(tidings):
    await tidings.add_user(name="Ada", email="ada@example.com", phone="+12025550142", attributes={"plan": "gold"})
    await tidings.add_user("bo", email="bo@example.com", locale="pt-BR", timezone="America/Sao_Paulo")
    await tidings.post("/v1/users/ada/devices", token="token-of-ada", platform="fcm")
    await tidings.put("/v1/users/bo/preferences", preferences=[{"kind": "orders", "channel": "*", "enabled": False}])
    await tidings.post("/v1/suppressions", channel="email", address="gone@example.com", reason="bounced")
    text = {"text": "Order {{ order }}"}
    await tidings.add_template("order", "orders", email=text | {"subject": "Shipped"}, push=text, inbox=text)
    await tidings.add_template("liked", "activity", email={"subject": "Liked", "text": "{{ what }}"})
    await tidings.add_template("offer", "marketing", email={"subject": "Offer", "text": "Use {{ code }}"})

    await tidings.send(**ORDER)
    await tidings.send(user="bo", template="order", data={"order": 1043})
    await tidings.text("314159", kind="login")
    await tidings.world.settle()
    await _fill_a_tenant(tidings)
    await _leave_work_waiting(tidings)


async def _fill_a_tenant(tidings):
    """With a run, a schedule and a broadcast that have not finished."""
    acme, later = {"tenant": "acme"}, "2027-01-13T12:45:00Z"
    await tidings.put("/v1/tenants/acme", name="Acme", data={"logo": "acme.png"}, daily_limit=100)
    own = {"type": "http", "url": "https://push.example.com/", "secret": SECRET, "channels": ["push"]}
    await tidings.put("/v1/tenants/acme/providers/own", **own)
    ok(await tidings.api.post("/v1/topics/project/subscribers", params=acme, json={"add": ["ada", "bo"]}))
    await tidings.put("/v1/users/bo/preferences", preferences=[{"topic": "project", "enabled": False, **acme}])
    html = '<a href="https://app.example.com/comments">Read it</a>'
    await tidings.add_template("comment", "comments", email={"subject": "Comment", "html": html})
    await tidings.add_template("bell", "comments", inbox={"title": "{{ tenant.name }}"})
    await tidings.add_template("step", "comments", email={"subject": "Unread", "text": "step"})
    steps = [{"name": "bell", "template": "bell"}, {"name": "mail", "template": "step", "after": "40m"}]
    await tidings.put("/v1/workflows/unread", steps=steps)

    await tidings.send(topics=["project"], template="comment", **acme)
    await tidings.send(user="ada", workflow="unread", **acme)
    await tidings.send(topics=["project"], content=_mail("broadcast"), send_at=later, **acme)
    await tidings.send(user="ada", content=_mail("keyed"), send_at="2027-02-01T00:00:00Z", cancel_key="trial")
    await tidings.put("/v1/schedules/daily", cron="0 13 * * *", send={"user": "ada", "content": _mail("recurring")})
    await tidings.world.settle()


def _mail(text):
    return {"email": {"subject": "Hi", "text": text}}


async def _leave_work_waiting(tidings):
    world, later = tidings.world, "2027-01-13T12:30:00Z"
    for gateway in world.gateways:
        gateway.answer = 503
    await tidings.text("dead")
    await tidings.send(to={"email": "guest@example.com"}, content={"email": {"subject": "Hi", "text": "retrying"}})
    await world.settle()
    await tidings.post("/v1/lanes/sms/default/pause")
    await tidings.text("queued")
    file = {"filename": "note.txt", "content_base64": "bm90ZQ=="}
    await tidings.send(
        user="ada", content={"email": {"subject": "Hi", "text": "scheduled"}}, attachments=[file], send_at=later
    )
    for what in ("one", "two"):
        await tidings.send(user="ada", template="liked", data={"what": what})
    rows = "id,email,code\ncy,cy@example.com,SPRING\n"
    audience = ok(await tidings.api.post("/v1/audiences", content=rows, headers={"content-type": "text/csv"}))
    campaign = await tidings.post("/v1/campaigns", audience=audience["id"], template="offer", send_at=later)
    await tidings.post(f"/v1/campaigns/{campaign['id']}/start")
    await world.settle()


async def answers(tidings):
    lists = ("notifications", "suppressions", "campaigns", "audiences", "dead-letters", "lanes", "templates/order")
    lists += ("runs", "schedules/daily", "workflows/unread", "broadcasts", "tenants", "tenants/acme/providers")
    lists += ("topics/project/subscribers?tenant=acme", "reports?by=template,tenant")
    users = ("ada", "ada/devices", "ada/export", "bo/preferences")
    return {path: await tidings.get(path) for path in [f"/v1/{n}" for n in lists] + [f"/v1/users/{n}" for n in users]}


def dump(file):
    with closing(apsw.Connection(str(file))) as store:
        apsw.shell.Shell(stdout=(text := io.StringIO()), db=store).process_command(".dump")
    return text.getvalue()[text.getvalue().index("BEGIN TRANSACTION") :]  # The header names the machine.


def load(dump, file):
    with closing(apsw.Connection(str(file))) as store:
        store.execute(dump.read_text())


async def record(release, scratch):
    world = World(scratch, {})
    gateway = await world.gateway()
    tidings = await start(world, release, f"sqlite:///{scratch}/tidings.db")
    await fill(tidings)
    link = next(data["unsubscribe_url"] for data in gateway.taken if data["channel"] == "email")
    [click] = {found for data in gateway.taken for found in re.findall(r"/c/[\w.~-]+", str(data["content"]))}
    documents = {
        "openapi.json": await tidings.get("/openapi.json"),
        "answers.json": {"key": tidings.key, "link": link, "click": click, "replies": await answers(tidings)},
        "names.json": shown_names(Path(__file__).parents[2]),
    }
    await world.close()
    (release / "store.sql").write_text(dump(scratch / "tidings.db"))
    for name, document in documents.items():
        (release / name).write_text(json.dumps(document, indent=1) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        asyncio.run(record(Path(sys.argv[1]).resolve(), Path(directory)))
