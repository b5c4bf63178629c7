"""Faults in the service's own processes, and in what they stand on."""

import asyncio
import random
import signal
import time
from collections.abc import Awaitable, Callable

from tidings.drill.audit import Crash, Finding
from tidings.drill.provider import Exchange, healthy
from tidings.drill.runs import Runs
from tidings.drill.site import Node, SetupError
from tidings.drill.trial import CLUSTER, CONCURRENCY, Plan, Trial, open_trial

PAST_THE_LEASE = 13
CLUSTER_CONCURRENCY = 32  # Calls in flight can arrive in a bunch, which must not pass for a broken rate.


async def kill(plan: Plan) -> list[Finding]:
    """SIGKILL at random moments under load, each followed by a restart."""
    async with open_trial(plan, users=_users(plan)) as trial:
        await _restart_under_load(trial, plan, trial.caller.send, trial.kill)
        audit = await trial.audit()
        return [*audit.always(), *audit.after_crashes(CONCURRENCY)]


async def runs(plan: Plan) -> list[Finding]:
    """SIGKILL at random moments, while runs of a workflow with three steps are started and woken."""
    async with open_trial(plan, users=_users(plan)) as trial:
        await (backend := Runs(trial.caller)).prepare()
        await _restart_under_load(trial, plan, backend.start, trial.kill)
        found = await backend.follow_to_the_end()
        open_ended = [run["id"] for run in found if run["status"] != "finished"]
        figures = f"{len(found):,} runs, {len(open_ended):,} unfinished"
        audit = await trial.audit()  # Steps that wait keep no order with those of other runs.
        each_step = [audit.durable(), audit.accounted_for(), audit.no_duplicates()]
        return [*each_step, Finding("Every run ends", not open_ended, figures, open_ended[:5])]


async def stop(plan: Plan) -> list[Finding]:
    """SIGTERM at random moments under load, each followed by a restart."""
    codes: list[int] = []

    async def end(node: Node) -> None:
        codes.append(await node.stop())

    async with open_trial(plan, users=_users(plan)) as trial:
        await _restart_under_load(trial, plan, trial.caller.send, end)
        clean = Finding("A graceful stop is clean", not any(codes), f"{codes.count(0)} of {len(codes)} exited with 0")
        return [*(await trial.audit()).always(), clean]


async def freeze(plan: Plan) -> list[Finding]:
    """A worker is frozen in mid-call past its lease, another takes over, and the first wakes to stale answers."""
    waiting: list[Exchange] = []
    async with open_trial(plan, workers=False, timeout="5m") as trial:
        frozen, caller = await trial.add_worker(), trial.caller
        trial.provider.behave = waiting.append
        await caller.send(40, ["bulk"])  # First, or it would never get a slot.
        await trial.until(lambda: waiting, "a bulk call")
        await caller.send(600)
        await trial.until(lambda: len(waiting) >= CONCURRENCY // 2, "the worker to fill its slots")
        await _freeze_between_writes(trial, frozen)
        trial.provider.behave = healthy
        for index, exchange in enumerate(waiting):
            # A late failure is what an unfenced worker would act on, by sending again what has been sent.
            (Exchange.fail if index % 2 else Exchange.accept)(exchange)
        await trial.add_worker()
        await trial.drain()

        sent = {id for id, record in (await caller.records()).items() if record.status == "sent"}
        held = [caller.messages[exchange.call.serial] for exchange in waiting]
        resent = [each for each in held if each.notification in sent]
        woken_at = time.time()
        frozen.signal(signal.SIGCONT)
        await frozen.stop()  # Which it does only once it has reported all that it knows.
        audit = await trial.audit()
        return [*audit.always(), *audit.after_crashes(CONCURRENCY), audit.fenced(resent, woken_at)]


async def node_kill(plan: Plan) -> list[Finding]:
    """One of three nodes is killed under load, and stays dead."""
    return await _in_a_cluster(plan, lambda trial: trial.kill(random.choice(trial.site.nodes)))


async def node_freeze(plan: Plan) -> list[Finding]:
    """One of three nodes is frozen under load, whatever it is doing, and woken after its lease."""

    async def fault(trial: Trial) -> None:
        node = trial.caller.nodes.pop()  # As a load balancer would.
        node.signal(signal.SIGSTOP)
        trial.crashed()
        await asyncio.sleep(PAST_THE_LEASE)
        node.signal(signal.SIGCONT)
        trial.caller.nodes.append(node)

    return await _in_a_cluster(plan, fault)


async def database_restart(plan: Plan) -> list[Finding]:
    """The database is restarted under three nodes."""

    async def fault(trial: Trial) -> None:
        await _restart(trial, plan, plan.restart_database or "")
        trial.crashed(CLUSTER)  # Any node may have missed the answer to a commit.

    return await _in_a_cluster(plan, fault)


async def broker_restart(plan: Plan) -> list[Finding]:
    """The Kafka broker is restarted under three nodes, which excuses nothing."""
    return await _in_a_cluster(plan, lambda trial: _restart(trial, plan, plan.restart_broker or ""))


async def _restart(trial: Trial, plan: Plan, command: str) -> None:
    """Restart a server that the nodes depend on, by the operator's own command."""
    log = plan.directory / "restart.log"
    with log.open("wb") as output:  # Not a pipe, which the new server would inherit and hold open.
        shell = await asyncio.create_subprocess_shell(command, stdout=output, stderr=output)
    await trial.until(lambda: shell.returncode is not None, "the restart command to end")
    if shell.returncode:
        raise SetupError(f"The restart command exited with {shell.returncode}:\n{log.read_text()[-2000:]}")


async def _in_a_cluster(plan: Plan, fault: Callable[[Trial], Awaitable[None]]) -> list[Finding]:
    # Low enough that the nodes could exceed it, and that the work outlasts the fault.
    rate = min(max(200, plan.size // 20), 1000)
    async with open_trial(plan, users=_users(plan), rate=f"{rate}/s", concurrency=CLUSTER_CONCURRENCY) as trial:

        async def strike() -> None:
            await trial.until_calls(random.randint(1, min(2 * rate, plan.size // 2)))
            await fault(trial)

        await asyncio.gather(trial.caller.send(plan.size, over=plan.size / rate / 2), strike())
        audit = await trial.audit()
        recovery = audit.after_crashes(CLUSTER_CONCURRENCY) if trial.crashes else []
        return [*audit.always(), *recovery, audit.rate_holds(rate)]


async def _restart_under_load(
    trial: Trial, plan: Plan, load: Callable[[int], Awaitable[None]], end: Callable[[Node], Awaitable[None]]
) -> None:
    """Each life of the service gets an equal share of the load, and ends somewhere in the middle of it."""

    async def strike(share: int) -> None:
        moment = trial.caller.accepted + random.randrange(share)
        await trial.until_calls(1)
        await trial.until(lambda: trial.caller.accepted >= moment, "requests to be accepted")
        await asyncio.sleep(random.uniform(0, 0.02))  # Or it would always come just after a reply.
        await end(node := random.choice(trial.site.nodes))
        await node.start()

    for life in range(plan.kills):
        share = len(range(life, plan.size, plan.kills))
        await asyncio.gather(load(share), strike(share))


async def _freeze_between_writes(trial: Trial, node: Node) -> None:
    """SQLite has one write lock, and nobody can take over from a process that is frozen holding it."""
    for _ in range(20):
        node.signal(signal.SIGSTOP)
        frozen_at = time.time()
        if await trial.caller.try_once("PUT", "/v1/users/witness", {"name": str(frozen_at)}, within=2):
            trial.crashes.append(Crash(frozen_at))
            return
        node.signal(signal.SIGCONT)
        await asyncio.sleep(0.1)
    raise SetupError("The store could not be written while a node was frozen, in 20 tries.")


def _users(plan: Plan) -> int:
    """Few enough that each has several messages to keep in order."""
    return max(100, plan.size // 12)
