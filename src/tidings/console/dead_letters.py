"""Dead letters, grouped by cause, and replaying them."""

from collections import defaultdict

from msgspec.structs import replace
from starlette.responses import Response

from tidings.api import operating
from tidings.api.access import ADMIN, check_access
from tidings.console.causes import Cause, cause_of
from tidings.console.routing import Pages
from tidings.console.visit import Tone, Visit, own_page
from tidings.model.deliveries import Delivery
from tidings.model.ids import parse_id
from tidings.model.replays import ReplayReport
from tidings.model.views import DeadLetter, Page
from tidings.pipeline.operating import dead_letters, operators
from tidings.pipeline.operating.dead_letters import Replay, Replayable

pages = Pages()

GROUPED = 500  # The page groups only the newest, so that it stays quick after a long outage.


@pages("GET /console/dead-letters")
async def show(visit: Visit) -> Response:
    query = operating.DeadLetterSearch(status=_status(visit), limit=GROUPED, cursor=visit.paging().cursor)
    if visit.param("cause"):
        return await _show_cause(visit, query)
    found = await visit.ask(operating.list_dead_letters, query)
    groups: defaultdict[Cause, list[DeadLetter]] = defaultdict(list)
    for letter in found.items:
        groups[_cause_of_letter(letter)].append(letter)
    largest_first = sorted(groups.items(), key=lambda group: -len(group[1]))
    return visit.page("dead_letters", groups=largest_first, found=found, chosen=query.status)


@pages("POST /console/dead-letters")
async def replay(visit: Visit) -> Response:
    status, id = _status(visit), visit.field("id")
    if "cause" in visit.form:
        report = await _replay_cause(visit)
    else:
        request = Replay(status=status, ids=[id] if id else None, all=bool(visit.field("all")))
        report = await visit.do(operating.replay, body=request)
    path = own_page(visit.field("back")) or f"/console/dead-letters?status={status}"
    if not (report.replayed or report.not_replayed):
        return visit.done(path, "Nothing was left to replay. Someone may have done it already.", "warn")
    tone: Tone = "warn" if report.not_replayed else "good"
    return visit.done(path, report.in_words(), tone)


async def _show_cause(visit: Visit, query: operating.DeadLetterSearch) -> Response:
    """A page holds those with this cause among the next of its channel and provider, and so may be short."""
    query = replace(query, channel=visit.param("channel") or None, provider=visit.param("provider") or None)
    near = await visit.ask(operating.list_dead_letters, query)
    letters = [each for each in near.items if _cause_of_letter(each).id == visit.param("cause")]
    paging = visit.paging()
    found = paging.page(letters, lambda each: parse_id("dlv", each.id) or 0, list)
    cause = _cause_of_letter(letters[0]) if letters else None
    return visit.page("cause", cause=cause, found=Page(found.items, found.next or near.next), chosen=query.status)


async def _replay_cause(visit: Visit) -> ReplayReport:
    """All that have this cause, and not only those shown."""
    check_access(visit.session.key, ADMIN)
    request = Replay(status=_status(visit), channel=visit.field("channel"), provider=visit.field("provider") or None)
    report = await dead_letters.replay(
        visit.core, request, lambda each: cause_of_delivery(each).id == visit.field("cause")
    )
    if dead_letters.has_changed_any(report):
        await operators.record(visit.core, visit.session.key, "console", "replay", detail=request.describe(report))
    return report


def cause_of_delivery(ended: Delivery) -> Cause:
    return cause_of(ended.channel, ended.provider, ended.address, dead_letters.ending(ended).detail)


def _cause_of_letter(letter: DeadLetter) -> Cause:
    return cause_of(letter.channel, letter.provider, letter.to, letter.last_error)


def _status(visit: Visit) -> Replayable:
    return "uncertain" if visit.param("status") == "uncertain" else "dead"
