"""A real service on a real port and store, with a clock that the test controls."""

import ssl
from contextlib import AsyncExitStack

import httpx

from tests.support.children import Children
from tests.support.clock import ManualClock, until
from tests.support.gateway import Gateway
from tests.support.kafka import LaneWatcher
from tidings.config import parse_settings
from tidings.model.time import Duration
from tidings.operations.webhook_sender import WebhookSender
from tidings.pipeline.send.sidecar import ChildPlan
from tidings.server import serving
from tidings.service import Duties
from tidings.store.queries import keys

ADA = {"name": "Ada", "email": "ada@example.com", "phone": "+12025550142"}
KINDS = {
    "login": {"priority": "transactional", "consent": "none"},
    "orders": {},
    "marketing": {"priority": "bulk"},
}
_NO_TRUST = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # Loading the system's certificates is slow, and unneeded.


class World:
    """All that outlives a restart: the clock, the store and the far sides."""

    def __init__(self, directory, store):
        self.directory, self.store = directory, store
        self.clock = ManualClock()
        self.stack = AsyncExitStack()
        self.gateways = []
        self.nodes = []
        self.lanes = LaneWatcher()
        self.children = Children()

    async def gateway(self):
        self.gateways.append(await self.stack.enter_async_context(Gateway(self.clock)))
        return self.gateways[-1]

    def configuration(self, **sections):
        """Email, SMS and push through the first gateway. Tables given are merged in, and None removes one."""
        base = {
            "server": {"port": 0},
            "providers": {"main": self.gateways[0].provider()},
            "channels": {channel: {"providers": ["main"]} for channel in ("email", "sms", "push")},
            "kinds": KINDS,
        }
        return merged(merged(base, self.store), sections)

    async def start(self, duties=None, **sections):
        node = Node(self)
        node.sections = sections
        await node.start(node.settings(), duties or Duties())
        return node

    async def settle(self):
        """Wait until nothing more can happen without the clock moving or a hanging call being answered."""
        await until(self._is_still)

    async def advance(self, duration, step=None):
        """Move the clock, all at once or a step at a time, and let what comes due happen."""
        end = self.clock.now() + Duration.parse(duration)
        await self.settle()
        while self.clock.now() < end:
            self.clock.set(min(end, self.clock.now() + Duration.parse(step or duration)))
            await self.settle()

    async def go_to(self, moment):
        await self.settle()
        self.clock.set(moment)
        await self.settle()

    async def close(self):
        for gateway in self.gateways:
            gateway.answer = 200
            gateway.release()
        for node in list(self.nodes):
            await node.stop()
        await self.stack.aclose()

    def _is_still(self):
        services = [node.service for node in self.nodes]
        loops = [loop for service in services for loop in service.loops if not loop.finished]
        calls = sum(len(service.worker.calls) for service in services if service.worker)
        calls += sum(len(loop.posts) for loop in loops if isinstance(loop, WebhookSender))
        if not self.lanes.are_quiet(services):
            return False
        asleep = all(loop.wake in self.clock.waiting and not loop.wake.is_set() for loop in loops)
        return asleep and calls <= sum(gateway.hanging for gateway in self.gateways)


class Node:
    """One running service. `api` is an HTTP client that holds an admin key."""

    def __init__(self, world):
        self.world = world
        self.sections = {}
        self._stack = AsyncExitStack()

    async def start(self, settings, duties):
        child = ChildPlan(self.world.children.launch)
        running = serving(settings, self.world.clock, duties, child, self.settings)
        self.service = await self._stack.enter_async_context(running)
        self.url = f"http://127.0.0.1:{settings.server.port}"
        self.key = await self.create_key("admin")
        self.api = await self.client(self.key)
        self.world.nodes.append(self)

    def settings(self):
        return parse_settings(self.world.configuration(**self.sections), self.world.directory)

    async def reload(self, **sections):
        """As if its file now had these sections, in place of those that it started with."""
        self.sections = sections
        return await self.api.post("/v1/reload")

    async def stop(self):
        await self._stack.aclose()
        self.world.nodes.remove(self)

    async def create_key(self, scope):
        _, token = await self.service.runtime.db.write(lambda tx: keys.create(tx, scope, scope))
        return token

    async def client(self, token=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        client = httpx.AsyncClient(base_url=self.url, headers=headers, verify=_NO_TRUST, trust_env=False, timeout=60)
        return await self._stack.enter_async_context(client)

    async def get(self, path, **params):
        return ok(await self.api.get(path, params=params or None))

    async def post(self, path, **body):
        return ok(await self.api.post(path, json=body))

    async def put(self, path, **body):
        return ok(await self.api.put(path, json=body))

    async def add_user(self, id="ada", **fields):
        return await self.put(f"/v1/users/{id}", **(fields or ADA))

    async def add_template(self, name, kind=None, locales=None, **channels):
        return await self.put(f"/v1/templates/{name}", kind=kind, channels=channels, locales=locales or {})

    async def send(self, **request):
        return (await self.post("/v1/notifications", **request))["id"]

    async def text(self, text, user="ada", **request):
        """Send a literal SMS."""
        return await self.send(user=user, content={"sms": {"text": text}}, **request)

    async def send_batch(self, requests):
        results = (await self.post("/v1/notifications/batch", notifications=list(requests)))["results"]
        assert all("id" in result for result in results), results
        return [result["id"] for result in results]

    async def read(self, id):
        """The notification, once things have settled."""
        await self.world.settle()
        return await self.get(f"/v1/notifications/{id}")

    async def fate(self, id):
        """The status and reason of a notification's only delivery."""
        [delivery] = (await self.read(id))["deliveries"]
        return delivery["status"], delivery["reason"]


def ok(response):
    assert response.is_success, response.text
    return response.json() if response.content else None


def problem(response, status):
    """The detail of a refusal, which must have this status and be problem+json."""
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    return response.json()["detail"]


def merged(base, changes):
    both = dict(base)
    for key, value in changes.items():
        both[key] = merged(base[key], value) if isinstance(value, dict) and key in base else value
    return {key: value for key, value in both.items() if value is not None}
