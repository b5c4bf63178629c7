"""Records what operators do, and clears out what the console no longer needs."""

from collections.abc import Mapping

import structlog

from tidings.model.keys import ApiKey
from tidings.model.problems import Unavailable
from tidings.model.time import DAY, MINUTE, Instant
from tidings.pipeline.ledger import traffic
from tidings.runtime.loop import Loop
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import forms, minutes, operators
from tidings.store.queries.operators import Via

log = structlog.get_logger()

ACTIONS_KEPT = 365 * DAY
FORMS_KEPT = 30 * DAY


async def record(runtime: Runtime, key: ApiKey, via: Via, action: str, target: str = "", detail: str = "") -> None:
    """The action has happened, so a store that has just gone away must not make it look failed."""
    try:
        await runtime.db.write(lambda tx: operators.record(tx, key.id, via, action, target, detail))
    except Unavailable:
        log.warning("action_not_recorded", key=key.name, via=via, action=action, target=target)


def target_of(path: str, arguments: Mapping[str, object], result: object) -> str:
    """What a route acted on: what its path names, or what it made. The record outlives erasure, so never a user."""
    if path.startswith("/v1/users/"):
        return ""
    named = "/".join(each for each in arguments.values() if isinstance(each, str))
    chosen = getattr(arguments.get("body"), "ids", None) or []
    return named or getattr(result, "id", "") or (chosen[0] if len(chosen) == 1 else "")


class ConsoleSweeper(Loop):
    poll = 10 * MINUTE

    async def step(self) -> Instant | None:
        await self.runtime.db.write(_sweep, "bulk")
        return None


def _sweep(tx: Transaction) -> None:
    minutes.prune(tx, tx.now - traffic.SHOWN * MINUTE)
    operators.prune(tx, tx.now - ACTIONS_KEPT)
    forms.prune(tx, tx.now - FORMS_KEPT)
