"""What links and user tokens give away, and how a token or a user's messages are stopped."""

from base64 import urlsafe_b64decode

import pytest

from tests.consent.support import MAIL, erase, link_from
from tests.enduser.support import client_for, notify, stream_of
from tests.operating.support import count
from tests.support.harness import ok, problem
from tidings.model.problems import Unavailable
from tidings.recipients import erasure


@pytest.fixture
async def tidings(world):
    node = await world.start(channels={"inbox": {}})
    await node.add_user()
    return node


async def revoke(node, user="ada"):
    ok(await node.api.delete(f"/v1/users/{user}/tokens"))


@pytest.mark.parametrize("recipient", [{"user": {"id": "customer-77"}}, {}])
async def test_a_link_shows_neither_its_user_nor_its_address_nor_its_kind(tidings, recipient):
    link = await link_from(tidings, "marketing", to={"email": "guest@example.com"}, **recipient)
    raw = urlsafe_b64decode(link.removeprefix("/u/") + "==")

    assert not [word for word in (b"customer", b"guest", b"marketing") if word in raw]
    assert (await tidings.api.get(link)).status_code == 200


async def test_revoking_refuses_her_earlier_tokens_on_every_node_and_no_others(tidings, world):
    other = await world.start(channels={"inbox": {}})
    await tidings.add_user("bob", name="Bob")
    bobs = await client_for(tidings, "bob")
    for _ in range(2):  # All within one millisecond.
        hers = await client_for(other)
        assert (await hers.get("/v1/me/inbox")).status_code == 200
        await revoke(tidings)
        assert "revoked" in problem(await hers.get("/v1/me/inbox"), 401)

    assert (await bobs.get("/v1/me/inbox")).status_code == 200


async def test_the_tokens_of_one_who_is_not_a_user_yet_can_be_revoked(tidings):
    strangers = await client_for(tidings, "new")
    await revoke(tidings, "new")

    assert "revoked" in problem(await strangers.get("/v1/me/inbox"), 401)


@pytest.mark.parametrize("end", [revoke, erase])
async def test_an_open_stream_ends_and_is_given_nothing_more(tidings, end):
    async with stream_of(await client_for(tidings)) as stream:
        await end(tidings)
        await tidings.add_user()
        await notify(tidings, "Private")

        assert await stream.next() is None


async def test_a_revocation_is_kept_until_every_token_before_it_has_expired(tidings, world):
    hers = await client_for(tidings, expires_in="24h")
    await revoke(tidings)
    await world.advance("23h")
    assert "revoked" in problem(await hers.get("/v1/me/inbox"), 401)

    await world.advance("2d", step="1d")
    assert await count(tidings, "revocations") == 0


async def test_nothing_leaves_and_no_token_works_from_the_moment_an_erasure_begins(tidings, gateway, monkeypatch):
    def cut_short(tx, **_):
        raise Unavailable("The store is away.")

    hers = await client_for(tidings)
    await tidings.post("/v1/lanes/email/default/pause")
    await tidings.read(waiting := await tidings.send(user="ada", content=MAIL))
    monkeypatch.setattr(erasure, "_erase_some", cut_short)
    problem(await tidings.api.delete("/v1/users/ada"), 503)
    await tidings.post("/v1/lanes/email/default/resume")

    assert await tidings.fate(waiting) == await tidings.fate(await tidings.text("Later")) == ("cancelled", None)
    assert gateway.calls == []
    problem(await hers.get("/v1/me/inbox"), 401)
