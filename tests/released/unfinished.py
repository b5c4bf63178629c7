"""Records a store on each database as a crash would leave it, with work in every state.

It runs on the code of the release. From a checkout of that, with a configuration in FOLDER:

    PYTHONPATH=. .venv/bin/python PATH/TO/unfinished.py FOLDER

Each message's text names its state, and is also its user's id unless the user has several.
"""

import asyncio
import json
import re
import string
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from twilio.request_validator import RequestValidator

from tests.released.record import dump
from tests.support.clock import until
from tests.support.gateway import DROP, HANG, SECRET
from tests.support.harness import Node, World, merged, ok
from tests.support.postgres import PostgresServer
from tidings.config import parse_settings
from tidings.providers.conformance import Answer, HttpServer
from tidings.service import ROLES, Duties


class Installation:
    """The folder's configuration, with a far side for each of its providers and for its webhook."""

    def __init__(self, world, folder):
        self.world, self.folder = world, folder
        self.document = tomllib.loads((folder / "tidings.toml").read_text())

    async def open(self):
        self.main, self.backup, self.backend = [await self.world.gateway() for _ in range(3)]
        twilio = HttpServer(lambda request: Answer(201, {"sid": _reference(_text_of(request))}))
        self.twilio = await self.world.stack.enter_async_context(twilio)
        return self

    async def start(self, roles=ROLES):
        main, backup, backend = ({"url": each.url, "secret": SECRET} for each in (self.main, self.backup, self.backend))
        providers = {"main": main, "backup": backup, "twilio": {"endpoint": self.twilio.address}}
        document = merged(self.document, {"providers": providers, "webhooks": {"backend": backend}, **self.world.store})
        node = Node(self.world)
        await node.start(parse_settings(document, self.folder), Duties(roles=roles))
        return node

    @property
    def sent(self):
        """The text of every call to a provider, however it was answered."""
        posted = [call.data["content"]["text"] for call in self.main.calls + self.backup.calls]
        return posted + [_text_of(request) for request in self.twilio.requests]

    async def twilio_reports(self, node, text, status, **more):
        path, fields = "/v1/receipts/twilio", {"MessageSid": _reference(text), "MessageStatus": status, **more}
        signer = RequestValidator(self.document["providers"]["twilio"]["auth_token"])
        signature = signer.compute_signature(node.url + path, fields)
        ok(await node.api.post(path, data=fields, headers={"X-Twilio-Signature": signature}))


def _reference(text):
    return f"SM-{text.rstrip(string.digits)}"  # The API shows references, so none may hold a code.


def _text_of(request):
    return parse_qs(request.body.decode())["Body"][0]


def mail(text, user=None, kind="orders", **request):
    user = user or text
    content = {"email": {"subject": "Hello", "text": text}}
    return {"user": {"id": user, "email": f"{user}@example.com"}, "kind": kind, "content": content, **request}


def flood():
    """Enough requests together that SQLite stages their keys."""
    return [mail(f"flood-{number:02}", idempotency_key=f"key-{number}") for number in range(20)]


class Recording:
    def __init__(self, site):
        self.site, self.world = site, site.world
        self.ids, self.campaigns = {}, {}

    async def fill(self):
        """Returns what the holders of keys, tokens and links know, and what the API said last."""
        self.node = await self.site.start()
        self.site.backend.answer = 503
        known = await self._give_out_links_and_a_token()
        for step in (self._erase_a_user, self._await_receipts, self._fail, self._schedule, self._run_campaigns):
            await step()
        await self._queue()
        await self._leave_calls_in_flight()
        await self._leave_requests_unrouted()
        paths = [f"/v1/notifications/{id}" for id in self.ids.values()] + list(self.campaigns.values())
        replies = {path: await self.node.get(path) for path in paths}
        return known | {"key": self.node.key, "ids": self.ids, "campaigns": self.campaigns, "replies": replies}

    async def _go_on_with(self, *roles):
        await self.world.settle()
        await self.node.stop()
        self.node = await self.site.start(roles)

    async def _send(self, name, **request):
        self.ids[name] = await self.node.send(**request)
        await self.world.settle()

    async def _mail(self, text, *arguments, **request):
        await self._send(text, **mail(text, *arguments, **request))

    async def _text(self, text, phone, kind="orders"):
        await self._send(text, user={"id": text, "phone": phone}, kind=kind, content={"sms": {"text": text}})

    async def _push(self, text, **request):
        await self.node.add_user(text, name=text)
        await self.node.post(f"/v1/users/{text}/devices", token=f"token-of-{text}", platform="fcm")
        await self._send(text, user=text, kind="orders", content={"push": {"text": text}}, **request)

    async def _change_address(self, user):
        await self.node.add_user(user, email=f"new-{user}@example.com")

    async def _give_out_links_and_a_token(self):
        await self._mail("member")
        await self._send("guest", to={"email": "guest@example.com"}, kind="orders", content=mail("guest")["content"])
        await self._send("inbox", user="member", kind="orders", content={"inbox": {"text": "inbox"}})
        token = await self.node.post("/v1/users/member/tokens", expires_in="24h")
        links = {data["content"]["text"]: urlsplit(data["unsubscribe_url"]).path for data in self.site.main.taken}
        return {"links": links, "token": token["token"]}

    async def _erase_a_user(self):
        await self._mail("erased")
        await self.node.put(
            "/v1/users/erased/preferences", preferences=[{"kind": "orders", "channel": "*", "enabled": False}]
        )
        await self.world.settle()
        ok(await self.node.api.delete("/v1/users/erased"))
        del self.ids["erased"]

    async def _await_receipts(self):
        await self._mail("sent")
        await self._change_address("sent")
        await self._text("sent-by-reference", "+12025550101")
        await self.node.add_user("sent-by-reference", phone="+12025550102")

    async def _fail(self):
        main, backup = self.site.main, self.site.backup
        main.answer = 503
        await self._mail("failed-over")
        await self._push("dead")
        backup.answer = 503
        await self._mail("retrying")
        await self._mail("blocked", "retrying")
        main.answer = backup.answer = DROP
        await self._mail("unanswered")
        await self._mail("uncertain", kind="marketing")
        main.answer = backup.answer = 200
        for user in ("failed-over", "unanswered", "uncertain"):
            await self._change_address(user)

    async def _schedule(self):
        await self._mail("send_at", send_at="2027-01-13T12:30:00Z")
        await self._mail("cancelled", send_at="2027-01-13T12:30:00Z")
        await self.node.post(f"/v1/notifications/{self.ids['cancelled']}/cancel")
        await self.node.add_user("quiet_hours", quiet_hours={"start": "11:00", "end": "13:00"})
        await self._mail("quiet_hours")
        for text in ("under-the-cap", "capped"):
            await self._mail(text, "capped", "tips")
        await self.node.add_template("moved", "orders", email={"subject": "Moved", "text": "{{ what }} of {{ count }}"})
        await self.node.add_template("liked", "activity", email={"subject": "Liked", "text": "{{ what }}"})
        for what in ("older", "newer"):
            await self._send(what, user="member", template="moved", data={"what": what}, collapse_key="parcel")
        for what in ("one", "two"):
            await self._send(what, user="member", template="liked", data={"what": what})

    async def _run_campaigns(self):
        await self.node.add_template("offer", "marketing", email={"subject": "Offer", "text": "{{ code }}"})
        await self.node.post("/v1/lanes/email/bulk/pause")
        await self._start_campaign("paused")
        await self.node.post(f"{self.campaigns['paused']}/pause")
        await self.node.post("/v1/lanes/email/bulk/resume")
        await self._start_campaign("running", rate="6/h")

    async def _start_campaign(self, name, **options):
        rows = "id,email,code\n" + "".join(f"{name}-{n},{name}-{n}@example.com,{name}-{n}\n" for n in range(3))
        audience = ok(await self.node.api.post("/v1/audiences", content=rows, headers={"content-type": "text/csv"}))
        campaign = await self.node.post("/v1/campaigns", audience=audience["id"], template="offer", **options)
        self.campaigns[name] = f"/v1/campaigns/{campaign['id']}"
        await self.node.post(f"{self.campaigns[name]}/start")
        await self.world.settle()

    async def _queue(self):
        await self.node.post("/v1/lanes/push/default/pause")
        await self._push("queued")
        await self._push("expiring", expires_in="30s")
        await self.node.post("/v1/providers/twilio/pause")
        await self._send("code", to={"sms": "+12025550103"}, kind="login", content={"sms": {"text": "code-314159"}})
        await self._text("reported-early", "+12025550104")
        await self.site.twilio_reports(self.node, "reported-early", "delivered")

    async def _leave_calls_in_flight(self):
        await self._go_on_with("api", "router")
        await self._mail("sending")
        await self._mail("sending-bulk", kind="marketing")
        self.site.main.answer = HANG
        await self.site.start(["worker"])
        await until(lambda: self.site.main.hanging == 2)
        await self._change_address("sending-bulk")

    async def _leave_requests_unrouted(self):
        await self._go_on_with("api")
        await self._mail("unrouted")
        self.ids["flood-00"], *_ = await self.node.send_batch(flood())
        await self.node.put(
            "/v1/users/member/preferences", preferences=[{"kind": "tips", "channel": "*", "enabled": False}]
        )
        await self.world.settle()


def dump_postgres(url):
    """Plain statements, without what only psql or one version of the server understands."""
    command = ["pg_dump", "--no-owner", "--column-inserts", "--rows-per-insert=1000", url]
    text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    needless = r"--.*|\\.*|SET (?!check_function_bodies).*|SELECT pg_catalog.set_config.*|"
    return re.sub(rf"^({needless})\n", "", text, flags=re.MULTILINE)


async def record(folder, database, url, dump_store):
    world = World(folder, {"store": {"url": url}})
    known = await Recording(await Installation(world, folder).open()).fill()
    (folder / f"{database}.sql").write_text(dump_store())  # Before the calls in flight can end.
    (folder / f"{database}.json").write_text(json.dumps(known, indent=1) + "\n")
    await world.close()


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch, PostgresServer() as server:
        file, url = Path(scratch) / "tidings.db", server.create_database()
        asyncio.run(record(folder, "sqlite", f"sqlite:///{file}", lambda: dump(file)))
        asyncio.run(record(folder, "postgres", url, lambda: dump_postgres(url)))
