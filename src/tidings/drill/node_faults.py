"""Trouble inside a node that stays up: a template that is slow, a clock that jumps, a child that dies."""

import asyncio
import os
import signal
import time

from tidings.drill.audit import RESUME_WITHIN, Finding
from tidings.drill.caller import CHANNELS
from tidings.drill.site import WITH_STEPPED_CLOCK, SetupError
from tidings.drill.stepped_clock import SteppedClock
from tidings.drill.trial import CONCURRENCY, Plan, Trial, open_trial
from tidings.model.time import MINUTE

# It formats 400 moments and prints none, which takes some tens of milliseconds.
_SLOW_TEXT = "{% for n in range(400) if not n | datetime('long') %}{% endfor %}{{ serial }}"


async def template(plan: Plan) -> list[Finding]:
    """Codes are sent beside bulk whose template takes tens of milliseconds to render."""
    async with open_trial(plan, users=200) as trial:
        caller = trial.caller
        await caller.put_template("bulk", _SLOW_TEXT)
        await _switch_bulk(trial, "pause")  # So that a worker finds it all waiting at once, as a campaign would be.
        await caller.send(200, ["bulk"])
        await _switch_bulk(trial, "resume")
        began = time.time()
        codes = await caller.send_codes(seconds=4)
        audit = await trial.audit()
        return [*audit.always(), audit.codes_on_time(codes), audit.kept_moving("bulk", began), audit.claims_were_used()]


async def clock(plan: Plan) -> list[Finding]:
    """The nodes' clock is set back ten minutes, and later put right, while a provider with a rate has a backlog."""
    rate = 200
    async with open_trial(plan, users=500, program=WITH_STEPPED_CLOCK, rate=f"{rate}/s", concurrency=32) as trial:
        await trial.caller.send(9 * rate, ["default"])
        began, stepped = time.time(), SteppedClock(trial.site.config)
        stepped.set_behind(10 * MINUTE)
        codes = await trial.caller.send_codes(seconds=7)
        stepped.set_behind(0)
        audit = await trial.audit()
        return [
            *audit.always(),
            audit.codes_on_time(codes),
            audit.kept_moving("default", began),
            audit.rate_holds(rate),
        ]


async def child(plan: Plan) -> list[Finding]:
    """The child process that makes a node's calls is killed under load."""
    async with open_trial(plan, users=500) as trial:
        node = trial.site.nodes[0]
        if len(first := node.children()) != 1:
            raise SetupError(f"The node has no child process.\n{node.last_words()}")

        async def strike() -> Finding:
            await trial.until_calls(200)
            os.kill(min(first), signal.SIGKILL)
            trial.crashed()
            began = time.monotonic()
            while not (is_replaced := bool(now := node.children()) and now.isdisjoint(first)):
                if time.monotonic() > began + RESUME_WITHIN:
                    break
                await asyncio.sleep(0.05)
            figures = f"{'after' if is_replaced else 'not within'} {time.monotonic() - began:.1f} s"
            return Finding("A dead child is replaced", is_replaced, figures)

        _, replaced = await asyncio.gather(trial.caller.send(2000, over=2), strike())
        audit = await trial.audit()
        return [*audit.always(), *audit.after_crashes(CONCURRENCY), replaced, await _nobody_blamed(trial)]


async def _switch_bulk(trial: Trial, action: str) -> None:
    for channel in CHANNELS:
        await trial.caller.request("POST", f"/v1/lanes/{channel}/bulk/{action}")


async def _nobody_blamed(trial: Trial) -> Finding:
    failures = await trial.caller.provider_failures()
    return Finding("A healthy provider is not blamed", not failures, "; ".join(failures) or "no failure on record")
