"""Records what operators do, and clears out what the console no longer needs."""

from collections.abc import Mapping

import structlog

from tidings.model.keys import ApiKey
from tidings.model.problems import Unavailable
from tidings.model.time import DAY, MINUTE, Instant
from tidings.pipeline.core import Core
from tidings.pipeline.loop import Loop
from tidings.pipeline.recording import traffic
from tidings.store import Transaction, minutes, operators
from tidings.store.operators import Via

log = structlog.get_logger()

ACTIONS_KEPT = 365 * DAY


async def record(core: Core, key: ApiKey, via: Via, action: str, target: str) -> None:
    """The action has happened, so a store that has just gone away must not make it look failed."""
    try:
        await core.db.write(lambda tx: operators.record(tx, key.id, via, action, target))
    except Unavailable:
        log.warning("action_not_recorded", key=key.name, via=via, action=action, target=target)


async def record_call(
    core: Core, key: ApiKey, via: Via, action: str, path: str, arguments: Mapping[str, object], result: object
) -> None:
    """Record a route's work. The record outlives erasure, so it holds no user's id and no body."""
    if getattr(arguments.get("body"), "dry_run", False):
        return
    named = "/".join(each for each in arguments.values() if isinstance(each, str))
    made = next((str(getattr(result, field)) for field in ("id", "replayed") if hasattr(result, field)), "")
    await record(core, key, via, action, "" if path.startswith("/v1/users/") else named or made)


class ConsoleSweeper(Loop):
    poll = 10 * MINUTE

    async def step(self) -> Instant | None:
        await self.core.db.write(_sweep, "bulk")
        return None


def _sweep(tx: Transaction) -> None:
    minutes.prune(tx, tx.now - traffic.SHOWN * MINUTE)
    operators.prune(tx, tx.now - ACTIONS_KEPT)
