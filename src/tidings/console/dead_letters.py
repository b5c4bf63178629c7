"""Dead letters, grouped by cause, and replaying them."""

from collections import defaultdict
from typing import Any
from urllib.parse import urlencode

from msgspec.structs import replace
from starlette.responses import Response

from tidings.api.http.access import SUPPORT, check_access
from tidings.api.routes import operating
from tidings.console.causes import Cause, cause_of
from tidings.console.page_call import PageCall, Tone, own_page
from tidings.console.routing import Pages
from tidings.model.deliveries import Delivery
from tidings.model.ids import parse_id
from tidings.model.replays import ReplayReport
from tidings.model.views import DeadLetter, Page
from tidings.operations import dead_letters, operators
from tidings.operations.dead_letters import Replay, Replayable

pages = Pages()

GROUPED = 500  # The page groups only the newest, so that it stays quick after a long outage.
FILTERS = ("tenant", "topic", "template")  # A replay from a filtered page takes no more than the page shows.


@pages("GET /console/dead-letters")
async def show(call: PageCall) -> Response:
    query = operating.DeadLetterSearch(
        status=_status(call), limit=GROUPED, cursor=call.paging().cursor, **call.given(*FILTERS)
    )
    if call.param("cause"):
        return await _show_cause(call, query)
    found = await call.ask(operating.list_dead_letters, query)
    groups: defaultdict[Cause, list[DeadLetter]] = defaultdict(list)
    for letter in found.items:
        groups[_cause_of_letter(letter)].append(letter)
    largest_first = sorted(groups.items(), key=lambda group: -len(group[1]))
    return call.page("dead_letters", groups=largest_first, found=found, chosen=query.status, filters=FILTERS)


@pages("POST /console/dead-letters")
async def replay(call: PageCall) -> Response:
    status, id = _status(call), call.field("id")
    if "cause" in call.form:
        report = await _replay_cause(call)
    else:
        request = Replay(status=status, ids=[id] if id else None, all=bool(call.field("all")), **_posted_filters(call))
        report = await call.do(operating.replay, body=request)
    path = (
        own_page(call.field("back"))
        or f"/console/dead-letters?{urlencode({'status': status, **_posted_filters(call)})}"
    )
    if not (report.replayed or report.not_replayed):
        return call.done(path, "Nothing was left to replay. Someone may have done it already.", "warn")
    tone: Tone = "warn" if report.not_replayed else "good"
    return call.done(path, report.in_words(), tone)


async def _show_cause(call: PageCall, query: operating.DeadLetterSearch) -> Response:
    """A page holds those with this cause among the next of its channel and provider, and so may be short."""
    query = replace(query, channel=call.param("channel") or None, provider=call.param("provider") or None)
    near = await call.ask(operating.list_dead_letters, query)
    letters = [each for each in near.items if _cause_of_letter(each).id == call.param("cause")]
    paging = call.paging()
    found = paging.page(letters, lambda each: parse_id("dlv", each.id) or 0, list)
    cause = _cause_of_letter(letters[0]) if letters else None
    return call.page(
        "cause", cause=cause, found=Page(found.items, found.next or near.next), chosen=query.status, filters=FILTERS
    )


async def _replay_cause(call: PageCall) -> ReplayReport:
    """All that have this cause, and not only those shown."""
    check_access(call.session.key, SUPPORT)
    request = Replay(
        status=_status(call),
        channel=call.field("channel"),
        provider=call.field("provider") or None,
        **_posted_filters(call),
    )
    report = await dead_letters.replay(
        call.runtime, request, lambda each: cause_of_delivery(each).id == call.field("cause")
    )
    if dead_letters.has_changed_any(report):
        await operators.record(call.runtime, call.session.key, "console", "replay", detail=request.describe(report))
    return report


def cause_of_delivery(ended: Delivery) -> Cause:
    return cause_of(ended.channel, ended.provider, ended.address, dead_letters.ending(ended).detail)


def _cause_of_letter(letter: DeadLetter) -> Cause:
    return cause_of(letter.channel, letter.provider, letter.to, letter.last_error)


def _posted_filters(call: PageCall) -> dict[str, Any]:
    return {name: value for name in FILTERS if (value := call.field(name))}


def _status(call: PageCall) -> Replayable:
    return "uncertain" if call.param("status") == "uncertain" else "dead"
