"""Faults on the far side, and floods."""

import asyncio
from collections.abc import Callable

from tidings.drill.audit import Finding
from tidings.drill.provider import Exchange, healthy
from tidings.drill.trial import Plan, Trial, open_trial


async def down(plan: Plan) -> list[Finding]:
    """The only provider answers 503 for 4 s."""
    async with open_trial(plan) as trial:
        await _send_through(trial, Exchange.fail, seconds=4)
        audit = await trial.audit()
        return [*audit.always(), audit.outage_cost_nothing()]


async def failover(plan: Plan) -> list[Finding]:
    """The first of two providers answers 503 for 2 s."""

    def main_fails(exchange: Exchange) -> None:
        (Exchange.fail if exchange.call.provider == "main" else healthy)(exchange)

    async with open_trial(plan, backup=True) as trial:
        await _send_through(trial, main_fails, seconds=2)
        audit = await trial.audit()
        return [*audit.always(), audit.outage_cost_nothing()]


async def throttle(plan: Plan) -> list[Finding]:
    """The provider answers 429 with Retry-After for 1 s."""
    async with open_trial(plan) as trial:
        await _send_through(trial, Exchange.throttle, seconds=1)
        audit = await trial.audit()
        return [*audit.always(), audit.waited_when_throttled()]


async def slow(plan: Plan) -> list[Finding]:
    """The provider takes 100 ms a call, and over some of them longer than a lease."""
    async with open_trial(plan, workers=False, timeout="60s") as trial:
        await trial.add_worker()  # On its own, so that only renewal keeps the other node from taking its work.
        calls = trial.provider.calls
        trial.provider.behave = lambda exchange: exchange.accept(after=12 if len(calls) <= 20 else 0.1)
        await trial.caller.send(1000)
        return (await trial.audit()).always()


async def drop(plan: Plan) -> list[Finding]:
    """The provider takes one message in 40 and drops the connection."""
    dropped: set[int] = set()

    def drop_some(exchange: Exchange) -> None:
        if (serial := exchange.call.serial) % 40 or serial in dropped:
            return healthy(exchange)
        dropped.add(serial)
        return exchange.drop()

    async with open_trial(plan) as trial:
        trial.provider.behave = drop_some
        await trial.caller.send(1000)
        return (await trial.audit()).always()


async def flood(plan: Plan) -> list[Finding]:
    """Codes are sent behind ten seconds' worth of bulk, to a provider with a rate."""
    rate = 300
    async with open_trial(plan, users=1000, rate=f"{rate}/s", concurrency=32) as trial:
        await trial.caller.send(10 * rate, ["bulk"])
        codes = await trial.caller.send_codes(seconds=5)
        audit = await trial.audit()
        return [*audit.always(), audit.codes_on_time(codes), audit.rate_holds(rate)]


async def hang(plan: Plan) -> list[Finding]:
    """Codes are sent while every bulk call hangs past its timeout."""
    hanging: list[Exchange] = []
    async with open_trial(plan, users=500) as trial:

        def bulk_hangs(exchange: Exchange) -> None:
            is_bulk = trial.caller.messages[exchange.call.serial].priority == "bulk"
            (hanging.append if is_bulk else healthy)(exchange)

        trial.provider.behave = bulk_hangs
        await trial.caller.send(1500, ["bulk"])
        await trial.until(lambda: hanging, "a bulk call")
        codes = await trial.caller.send_codes(seconds=13)  # Through the 10 s timeout, which opens the breaker.
        trial.provider.behave = healthy
        for exchange in hanging:
            exchange.drop()
        audit = await trial.audit()
        return [*audit.always(), audit.codes_on_time(codes)]


async def _send_through(trial: Trial, fault: Callable[[Exchange], None], *, seconds: float) -> None:
    """Send mixed messages, with the provider at fault for a while in the middle."""

    async def misbehave() -> None:
        await trial.until_calls(100)
        trial.provider.behave = fault
        await trial.until(lambda: not all(call.taken for call in trial.provider.calls), "a call to refuse")
        await asyncio.sleep(seconds)
        trial.provider.behave = healthy

    await asyncio.gather(trial.caller.send(1500, over=seconds + 1), misbehave())
