"""Which faults there are, and what each needs."""

import inspect
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from msgspec import Struct

from tidings.drill import node_faults, process_faults, provider_faults
from tidings.drill.audit import Finding
from tidings.drill.trial import Plan
from tidings.model.problems import Invalid, suggest
from tidings.pipeline.send import launching

LEAST_PER_KILL = 100

FAULTS: dict[str, Callable[[Plan], Awaitable[list[Finding]]]] = {
    "kill": process_faults.kill,
    "runs": process_faults.runs,
    "stop": process_faults.stop,
    "freeze": process_faults.freeze,
    "down": provider_faults.down,
    "failover": provider_faults.failover,
    "slow": provider_faults.slow,
    "throttle": provider_faults.throttle,
    "drop": provider_faults.drop,
    "flood": provider_faults.flood,
    "hang": provider_faults.hang,
    "template": node_faults.template,
    "clock": node_faults.clock,
    "child": node_faults.child,
    "node-kill": process_faults.node_kill,
    "node-freeze": process_faults.node_freeze,
    "database-restart": process_faults.database_restart,
    "broker-restart": process_faults.broker_restart,
}

# The fields of the plan, and so the options, that a fault cannot do without.
_NEEDS = {
    "node-kill": ["store"],
    "node-freeze": ["store"],
    "database-restart": ["store", "restart_database"],
    "broker-restart": ["store", "queue", "restart_broker"],
}


class Result(Struct):
    fault: str
    description: str
    seconds: float
    findings: list[Finding]

    @property
    def held(self) -> bool:
        return all(finding.held for finding in self.findings)


def choose(names: Sequence[str], plan: Plan) -> list[str]:
    """With no names, every fault that the plan allows."""
    if plan.store and not plan.store.startswith(("postgresql://", "postgres://")):
        raise Invalid("--store must look like postgresql://user@host/postgres. Leave it out for SQLite.")
    if plan.queue and not plan.queue.startswith("kafka://"):
        raise Invalid("--queue must look like kafka://broker:9092. Leave it out for lanes in the store.")
    if plan.size < LEAST_PER_KILL * plan.kills:
        raise Invalid(f"--size must be at least {LEAST_PER_KILL} for each of --kills. Raise it, or kill less often.")
    for name in names:
        if name not in FAULTS:
            raise Invalid(f"There is no fault {name!r}. {suggest(name, FAULTS)}")
        if lacking := _lacking(name, plan):
            raise Invalid(f"The fault {name} needs {' and '.join(lacking)}.")
    return list(dict.fromkeys(names)) or [name for name in FAULTS if not _lacking(name, plan)]


def describe(name: str) -> str:
    return inspect.getdoc(FAULTS[name]) or name


async def run(name: str, plan: Plan) -> Result:
    began = time.monotonic()
    findings = await FAULTS[name](replace(plan, directory=plan.directory / name))
    return Result(name, describe(name), round(time.monotonic() - began, 1), findings)


def _lacking(name: str, plan: Plan) -> list[str]:
    if name == "child" and not launching.helps():
        return ["Linux and two cores, without which a node has no child"]
    return [f"--{need.replace('_', '-')}" for need in _NEEDS.get(name, ()) if not getattr(plan, need)]
