"""Saying no, and seeing what still arrives."""

from tests.support.harness import ok

MAIL = {"email": {"subject": "Hello", "text": "Hello"}}
SENT, OPTED_OUT = ("sent", None), ("skipped", "opted_out")


async def choose(node, kind, enabled, user="ada", channel="*"):
    node.world.clock.advance("1s")
    await node.put(
        f"/v1/users/{user}/preferences", preferences=[{"kind": kind, "channel": channel, "enabled": enabled}]
    )


async def mail(node, kind, **recipient):
    """What becomes of one, to Ada unless another recipient is given."""
    return await node.fate(await node.send(kind=kind, content=MAIL, **(recipient or {"user": "ada"})))


async def link_from(node, kind, **recipient):
    """The path of the link in a mail that is sent now."""
    assert await mail(node, kind, **recipient) == SENT
    return path_of(node.world.gateways[0].taken[-1]["unsubscribe_url"])


def path_of(link):
    return link[link.index("/u/") :]


async def click(node, link):
    node.world.clock.advance("1s")
    reply = await node.api.post(link, data={"List-Unsubscribe": "One-Click"})
    assert "You are unsubscribed" in reply.text


async def erase(node, user="ada"):
    ok(await node.api.delete(f"/v1/users/{user}"))


async def restart(node, **sections):
    await node.stop()
    return await node.world.start(**sections)
