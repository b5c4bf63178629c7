"""A request that meets a fault of ours, or a panic in a compiled library, is refused alone."""

import asyncio

import pytest

from tests.support.harness import ok, problem
from tidings.pipeline.accept import drafts
from tidings.pipeline.route import router
from tidings.recipients import profiles
from tidings.store.queries import counters


class Panic(BaseException):
    """Like pyo3's PanicException, it is no Exception."""


def mail(words):
    return {"user": "ada", "kind": "login", "content": {"email": {"subject": "s", "html": words}}}


def break_on(monkeypatch, module, name, fault):
    """Have a function raise whenever its arguments mention poison."""
    real = getattr(module, name)

    def broken(*args, **named):
        if "poison" in repr(args):
            raise fault
        return real(*args, **named)

    monkeypatch.setattr(module, name, broken)


@pytest.mark.parametrize("fault", [ValueError, Panic, asyncio.CancelledError])
@pytest.mark.parametrize("place", [(drafts, "literal"), (router, "route")], ids=["drafting", "routing"])
async def test_the_request_that_raises_is_refused_and_the_rest_go_on(
    world, tidings, gateway, monkeypatch, place, fault
):
    break_on(monkeypatch, *place, fault)
    words = ["a", "b", "poison", "c", "poison", "d"]

    async with asyncio.timeout(30):
        batch = await tidings.post("/v1/notifications/batch", notifications=[mail(each) for each in words])
        singles = await asyncio.gather(*(tidings.api.post("/v1/notifications", json=mail(each)) for each in words))

    statuses = [202, 202, 500, 202, 500, 202]
    assert [each["error"]["status"] if "error" in each else 202 for each in batch["results"]] == statuses
    assert [each.status_code for each in singles] == statuses
    assert "log" in problem(singles[2], 500)
    await world.settle()
    assert (gateway.texts[:4], sorted(gateway.texts[4:])) == (list("abcd"), list("abcd"))


async def test_a_panic_in_any_route_is_answered_as_a_problem(tidings, monkeypatch):
    break_on(monkeypatch, profiles, "parse_changes", Panic)
    problem(await tidings.api.put("/v1/users/bob", json={"name": "poison"}), 500)
    ok(await tidings.api.put("/v1/users/bob", json={"name": "Bob"}))


async def test_a_panic_in_a_transaction_undoes_that_one_alone(tidings):
    db = tidings.service.runtime.db

    def count(tx, name):
        counters.add(tx, {f"tried/{name}": 1})
        if name == "poison":
            raise Panic

    async with asyncio.timeout(30):
        writes = [db.write(lambda tx, name=name: count(tx, name)) for name in ("a", "poison", "b")]
        ended = await asyncio.gather(*writes, return_exceptions=True)

    assert [type(each) for each in ended] == [type(None), Panic, type(None)]
    assert await db.read(lambda tx: counters.under(tx, "tried")) == {"a": 1, "b": 1}
