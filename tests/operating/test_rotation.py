from copy import copy

import pytest
from standardwebhooks import Webhook

from tests.receipts.support import post, signed
from tests.support.gateway import SECRET
from tests.support.harness import ok, problem
from tidings.model.time import to_datetime
from tidings.operations import rotation
from tidings.recipients.consent import Link
from tidings.store.queries import signing

NEW_SECRET = "whsec_YW5vdGhlci10ZXN0LXNlY3JldC05ODc2NTQzMjEw"


@pytest.fixture
async def nodes(world, tidings):
    return [tidings, await world.start()]


async def link(node, gateway):
    await node.send(user="ada", kind="marketing", content={"email": {"subject": "s", "text": "t"}})
    await node.world.settle()
    return "/u/" + gateway.taken[-1]["unsubscribe_url"].rpartition("/")[2]


async def opens(nodes, path):
    return [(await node.api.get(path)).status_code == 200 for node in nodes]


async def token(node):
    return (await node.post("/v1/users/ada/tokens", expires_in="24h"))["token"]


async def works(node, token):
    return (await (await node.client(token)).get("/v1/me/preferences")).status_code == 200


async def test_an_api_key_is_replaced_without_a_moment_when_neither_works(world, nodes):
    old, new = [await nodes[0].post("/v1/keys", name="backend", scope="read") for _ in range(2)]

    async def answers(key):
        return [(await (await node.client(key["key"])).get("/v1/lanes")).status_code for node in nodes]

    assert await answers(old) == await answers(new) == [200, 200]
    ok(await nodes[0].api.delete(f"/v1/keys/{old['id']}"))
    await world.advance("1s")
    assert (await answers(old), await answers(new)) == ([401, 401], [200, 200])


async def test_links_from_before_and_after_a_rotation_work_on_every_node(world, nodes, gateway):
    old, unaware = await link(nodes[0], gateway), copy(nodes[0].service.runtime.keyring)

    def has_old_secret(path):
        return unaware.unseal(b"unsubscribe", path.removeprefix("/u/"), Link) is not None

    await nodes[0].service.runtime.db.write(signing.add)
    await world.advance("30s")
    assert has_old_secret(await link(nodes[0], gateway)), "a node signed with a secret that others may not know"
    await world.advance("40s")
    new = await link(nodes[0], gateway)
    assert not has_old_secret(new)
    await world.advance("400d")
    assert await opens(nodes, old) == await opens(nodes, new) == [True, True]


async def test_an_old_secret_makes_user_tokens_only_until_all_its_own_have_expired(world, nodes):
    keyring = nodes[0].service.runtime.keyring
    before, leaked = await token(nodes[0]), keyring.signing
    await nodes[0].service.runtime.db.write(signing.add)
    await world.advance("23h")
    assert await works(nodes[1], before)
    await world.advance("2h")
    assert await works(nodes[1], await token(nodes[0]))
    keyring.signing = leaked
    assert not await works(nodes[1], await token(nodes[0]))


async def test_retiring_refuses_what_earlier_secrets_signed(world, nodes, gateway):
    old, db = await link(nodes[0], gateway), nodes[0].service.runtime.db
    await db.write(signing.add)
    assert await db.write(rotation.retire) == 0, "it is still signing"
    await world.advance("70s")
    assert await db.write(rotation.retire) == 1
    await world.advance("5s")
    assert await opens(nodes, old) == [False, False]
    assert await opens(nodes, await link(nodes[0], gateway)) == [True, True]


async def test_a_shared_secret_is_replaced_by_listing_both(world, gateway):
    node = await world.start(providers={"main": {"secret": [NEW_SECRET, SECRET]}})
    await node.add_user()
    await node.read(await node.text("hello"))
    [call] = gateway.calls
    for secret in (SECRET, NEW_SECRET):
        moment = to_datetime(call.at)
        expected = Webhook(secret).sign(call.headers["webhook-id"], moment, call.body.decode())
        assert expected in call.headers["webhook-signature"].split()
        ok(await post(node, signed(node, "delivered", secret=secret, id=call.data["id"])))
    problem(await post(node, signed(node, "delivered", secret="whsec_" + "A" * 40, id=call.data["id"])), 401)
