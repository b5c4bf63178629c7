"""Dead letters, grouped by cause, and replaying them."""

import re
from collections import defaultdict
from typing import NamedTuple

from starlette.responses import Response

from tidings.api import operating
from tidings.api.access import ADMIN, check_access
from tidings.console.routing import Pages
from tidings.console.visit import Visit
from tidings.model.parsing import convert
from tidings.model.views import DeadLetter, Page
from tidings.pipeline.operating import operators
from tidings.pipeline.operating.dead_letters import Replay, Replayable

pages = Pages()

GROUPED = 500  # The page groups only the newest, so that it stays quick after a long outage.

_PARTICULAR = re.compile(r"\b(?=[\w-]*\d)[\w-]{8,}")  # Request ids and the like.


class Cause(NamedTuple):
    channel: str
    provider: str
    error: str


def cause_of(letter: DeadLetter) -> Cause:
    error = (letter.last_error or "")[:500].replace(letter.to or "\0", "…")
    return Cause(letter.channel, letter.provider or "", " ".join(_PARTICULAR.sub("…", error).split()))


@pages("GET /console/dead-letters")
async def show(visit: Visit) -> Response:
    found = await _newest(visit, cursor=None)
    groups: defaultdict[Cause, list[DeadLetter]] = defaultdict(list)
    for letter in found.items:
        groups[cause_of(letter)].append(letter)
    largest_first = sorted(groups.items(), key=lambda group: -len(group[1]))
    return visit.page("dead_letters", groups=largest_first, found=found, chosen=_status(visit))


@pages("POST /console/dead-letters")
async def replay(visit: Visit) -> Response:
    status, id = _status(visit), visit.field("id")
    if "error" in visit.form:
        count = await _replay_cause(visit, Cause(*map(visit.field, Cause._fields)))
    else:
        request = Replay(status=status, ids=[id] if id else None, all=bool(visit.field("all")))
        count = (await visit.do(operating.replay, body=request)).replayed
    path = f"/console/dead-letters?status={status}"
    if not count:
        return visit.done(path, "Nothing was replayed. A sensitive message cannot be, since its data is gone.", "bad")
    return visit.done(path, f"Replayed {count:,}.")


async def _replay_cause(visit: Visit, cause: Cause) -> int:
    """All that have this cause, not only those shown; and oldest first, to keep each user's order."""
    check_access(visit.session.key, ADMIN)
    ids: list[str] = []
    cursor: str | None = ""
    while cursor is not None:
        found = await _newest(visit, cursor=cursor, channel=cause.channel, provider=cause.provider or None)
        ids += [letter.id for letter in found.items if cause_of(letter) == cause]
        cursor = found.next
    ids.reverse()
    count = 0
    for start in range(0, len(ids), GROUPED):
        request = Replay(status=_status(visit), ids=ids[start : start + GROUPED])
        count += (await visit.ask(operating.replay, request)).replayed
    await operators.record(visit.core, visit.session.key, "console", "replay", str(count))
    return count


async def _newest(visit: Visit, **filters: str | None) -> Page[DeadLetter]:
    query = convert({"status": _status(visit), "limit": GROUPED, **filters}, operating.DeadLetterSearch)
    return await visit.ask(operating.list_dead_letters, query)


def _status(visit: Visit) -> Replayable:
    return "uncertain" if visit.param("status") == "uncertain" else "dead"
