"""How the SMTP provider opens, shares and gives up its connections."""

import asyncio

import pytest

from tests.providers.test_smtp import connected, mail, verdicts
from tests.support.smtp import DROP, HANG
from tidings.model.time import Clock


@pytest.mark.parametrize("goodbye", [None, "421 4.4.2 Idle for too long"])
async def test_connections_closed_while_idle_cost_no_try_and_no_slot(goodbye):
    async with connected(settings={"concurrency": 2}) as (smtp, server):
        for _ in range(3):
            server.gate.clear()
            sending = asyncio.create_task(verdicts(smtp, range(5)))
            await server.until(lambda: server.held == 2)
            server.gate.set()
            assert await sending == ["accepted"] * 5
            await server.hang_up(goodbye)
    assert (len(server.mails), server.connections) == (15, 6)


@pytest.mark.parametrize("fault", [DROP, "421 4.4.2 Timeout", "450 No more mail in this session"])
async def test_a_connection_found_worn_at_its_next_use_costs_no_try(fault):
    async with connected() as (smtp, server):
        await smtp.send(mail(0))
        server.script("MAIL", fault)
        assert await verdicts(smtp, [1]) == ["accepted"]
    assert [got.connection for got in server.mails] == [1, 2]


async def test_mail_in_single_file_needs_one_connection():
    async with connected() as (smtp, server):
        assert server.connections == 0
        for number in range(5):
            await smtp.send(mail(number))
    assert (len(server.mails), server.connections) == (5, 1)


async def test_a_slow_server_gets_a_connection_for_each_mail():
    async with connected() as (smtp, server):
        server.gate.clear()
        sending = asyncio.create_task(verdicts(smtp, range(40)))
        await server.until(lambda: server.held == 40)
        server.gate.set()
        assert (await sending, server.connections) == (["accepted"] * 40, 40)


@pytest.mark.parametrize("limits", [{"max_connections": 1}, {"max_connections": 10}, {"max_messages": 3}])
async def test_a_servers_limits_cost_no_mail(limits):
    async with connected(**limits) as (smtp, server):
        assert await verdicts(smtp, range(128)) == ["accepted"] * 128
    assert len({got.to for got in server.mails}) == len(server.mails) == 128
    assert server.connections <= 2 * limits.get("max_connections", 64) + 4


async def test_a_server_that_ignores_further_connections_costs_no_mail():
    async with connected() as (smtp, server):
        await smtp.send(mail())
        server.script("connect", HANG, times=None)
        assert await verdicts(smtp, range(20)) == ["accepted"] * 20


async def test_a_login_code_gets_the_next_free_connection():
    async with connected(max_connections=1) as (smtp, server):
        server.gate.clear()
        bulk = [asyncio.create_task(smtp.send(mail(n, priority="bulk"))) for n in range(10)]
        await server.until(lambda: server.held)
        code = asyncio.create_task(smtp.send(mail(subject="Code", priority="transactional")))
        server.gate.set()
        await asyncio.gather(code, *bulk)
    assert server.mails[1].subject == "Code"


async def test_waiting_too_long_for_a_connection_is_throttling():
    async with connected(max_connections=1, settings={"timeout": 1500}) as (smtp, server):
        server.gate.clear()
        first = asyncio.create_task(smtp.send(mail(0)))
        await server.until(lambda: server.held)
        assert await verdicts(smtp, [1]) == ["throttled"]
        server.gate.set()
        await first


async def test_a_cancelled_send_frees_its_slot():
    async with connected(settings={"concurrency": 1}) as (smtp, server):
        server.gate.clear()
        sending = asyncio.gather(smtp.send(mail(0)), smtp.send(mail(1)))
        await server.until(lambda: server.held)
        sending.cancel()
        with pytest.raises(asyncio.CancelledError):
            await sending
        server.gate.set()
        assert await verdicts(smtp, [2]) == ["accepted"]


async def test_idle_connections_are_closed():
    class Hurried(Clock):
        instant = 0

        def now(self):
            return self.instant

        async def wait(self, event, until):
            self.instant = until

    async with connected(settings={"clock": Hurried()}) as (smtp, server):
        assert await verdicts(smtp, [0]) == ["accepted"]
        await server.until(lambda: not server.sessions)
