"""A backend that starts runs of a workflow. Each step is a message of its own to the audit."""

import asyncio
import random
import time
from typing import Any

from tidings.drill.caller import BATCH, Caller
from tidings.model.statuses import Priority

# One step of each sort: taken on acceptance, woken by a delivery, and woken by time.
STEPS: list[tuple[str, Priority, dict[str, str]]] = [
    ("email", "default", {"name": "first"}),
    ("sms", "transactional", {"name": "second", "after": "1h", "sooner_if": "first.sent"}),
    ("email", "bulk", {"name": "third", "after": "1s"}),
]
STANDSTILL = 30


class Runs:
    def __init__(self, caller: Caller) -> None:
        self._caller = caller
        self._first_serials: dict[str, int] = {}  # By run.

    async def prepare(self) -> None:
        for index, (_, priority, step) in enumerate(STEPS):
            await self._caller.put_template(priority, f"{{{{ serial + {index} }}}}", name=step["name"])
        steps = [step | {"template": step["name"], "channels": [channel]} for channel, _, step in STEPS]
        await self._caller.request("PUT", "/v1/workflows/drill", {"steps": steps})

    async def start(self, messages: int) -> None:
        """Enough runs to make this many."""
        for done in range(0, messages, BATCH * len(STEPS)):
            serials = [self._expect_run() for _ in range(done, min(messages, done + BATCH * len(STEPS)), len(STEPS))]
            results = await self._caller.batch(
                "/v1/notifications/batch", {"notifications": [*map(self._body, serials)]}
            )
            self._first_serials.update(zip((each["id"] for each in results), serials, strict=True))
            self._caller.accepted += len(serials) * len(STEPS)

    async def follow_to_the_end(self) -> list[dict[str, Any]]:
        """Returns the runs. If they stop moving, it gives up and leaves them for the audit to find."""
        newest, moved_at = None, time.monotonic()
        while time.monotonic() < moved_at + STANDSTILL:
            page = await self._caller.request("GET", "/v1/runs?status=running&limit=1000")
            if not self._caller.page(page, dict[str, Any]).items:
                break
            newest, moved_at = page, moved_at if page == newest else time.monotonic()
            await asyncio.sleep(0.5)
        found = [run async for run in self._caller.listing("/v1/runs", dict[str, Any])]
        for run in found:
            for index, step in enumerate(run["steps"] if run["id"] in self._first_serials else ()):
                self._caller.messages[self._first_serials[run["id"]] + index].notification = step["notification"] or ""
        return found

    def _expect_run(self) -> int:
        user = random.randrange(self._caller.users)
        return min(self._caller.expect(user, priority, channel).serial for channel, priority, _ in STEPS)

    def _body(self, serial: int) -> dict[str, object]:
        user = self._caller.messages[serial].user
        return {"user": user, "workflow": "drill", "data": {"serial": serial}, "idempotency_key": f"drill-{serial}"}
