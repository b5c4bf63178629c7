"""What the tests of tenants' own providers and of their turns share."""

from tests.reliability.support import sms
from tests.support.harness import ADA

KEY = "a key for the tests, of over 32 characters"
LOOPBACK = ["127.0.0.1"]


async def start(world, *tenants, key=KEY, allow_private=LOOPBACK, duties=None, **sections):
    """A node whose tenants may have providers on loopback."""
    node = await world.start(duties, server={"encryption_key": key, "allow_private": allow_private}, **sections)
    await node.add_user("ada", **ADA)
    for id in tenants:
        await node.put(f"/v1/tenants/{id}")
    return node


async def give_gateway(node, tenant="acme", name="own", channels=("sms",), **settings):
    """Returns the far side of the tenant's new provider."""
    gateway = await node.world.gateway()
    await node.put(f"/v1/tenants/{tenant}/providers/{name}", **gateway.provider(channels=channels, **settings))
    return gateway


async def texts_to(node, users, tenant=None, kind="orders"):
    """One to each of these numbered users. Its text is the name of the tenant."""
    ids = await node.send_batch(sms(tenant or "none", user, kind, tenant=tenant) for user in users)
    await node.world.settle()
    return ids
