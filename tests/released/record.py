"""Records what a release must go on honouring: `python -m tests.released.record tests/released/N`.

The folder holds a configuration already. This fills a store through the API, and writes its dump, what the
API said of it, and the names that the manual shows.
"""

import asyncio
import io
import json
import os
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
    await _leave_work_waiting(tidings)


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
    documents = {
        "openapi.json": await tidings.get("/openapi.json"),
        "answers.json": {"key": tidings.key, "link": link, "replies": await answers(tidings)},
        "names.json": shown_names(Path(__file__).parents[2]),
    }
    await world.close()
    (release / "store.sql").write_text(dump(scratch / "tidings.db"))
    for name, document in documents.items():
        (release / name).write_text(json.dumps(document, indent=1) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        asyncio.run(record(Path(sys.argv[1]).resolve(), Path(directory)))
