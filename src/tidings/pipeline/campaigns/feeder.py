"""Feeds each running campaign to the lanes a little at a time.

A campaign's place in its audience moves in the transaction that makes the notifications, under a lock on
the campaign, so a crash or a second feeder reaches nobody twice. Deliveries that were held, by a pause or
by quiet hours, come back through the feeder too, and so at the campaign's pace.
"""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from math import ceil

import msgspec
from msgspec.structs import replace

from tidings.model.campaigns import Campaign, Member
from tidings.model.deliveries import Delivery
from tidings.model.ids import public_id
from tidings.model.notifications import Notification
from tidings.model.time import Instant
from tidings.pipeline.campaigns import lifecycle
from tidings.pipeline.cases import load_cases
from tidings.pipeline.core import Core
from tidings.pipeline.faults import end_faulty_deliveries, find_faulty
from tidings.pipeline.loop import Loop
from tidings.pipeline.recording.events import raise_alert
from tidings.pipeline.routing.admission import Admission
from tidings.pipeline.routing.cancelling import cancel_deliveries
from tidings.pipeline.routing.router import fail_unrouted, route
from tidings.rules import pacing
from tidings.rules.decisions import OPEN
from tidings.store import Transaction, audiences, campaigns, deliveries

BATCH = 250
BATCH_BYTES = 500_000  # Of `data`, which each notification carries a copy of.
TICK = 50  # A campaign with a rate is fed this often at most, so that it is still fed in batches.


class Feeder(Loop):
    def __init__(self, core: Core) -> None:
        super().__init__(core, campaigns.CHANGED)

    async def step(self) -> Instant | None:
        """Each campaign that needs one gets one turn."""
        core = self.core
        due = await core.db.read(self._look, "bulk")
        for id in [id for id, at in due.items() if at == 0]:
            if not await core.db.write(partial(_take_turn, core=core, id=id), "bulk"):
                del due[id]
        return min(due.values(), default=None)

    async def end_faulty(self) -> bool:
        """Where no recipient is to blame, the campaign pauses, so that the others go on."""
        core = self.core

        def take_turns(tx: Transaction, ids: Sequence[int]) -> None:
            for id in ids:
                _take_turn(tx, core, id)

        going = [each.id for each in await core.db.read(campaigns.under_way, "bulk")]
        ended = False
        for id, detail in await find_faulty(core, going, take_turns, "bulk"):
            is_mended = await _end_faulty_held(core, id) or await _end_faulty_members(core, id)
            ended |= is_mended or await core.db.write(partial(_pause_faulty, core=core, id=id, cause=detail), "bulk")
        return ended

    def _look(self, tx: Transaction) -> dict[int, Instant]:
        turns = (_Turn(tx, self.core, campaign) for campaign in campaigns.under_way(tx))
        return {turn.campaign.id: at for turn in turns if (at := turn.due_at()) is not None}


def _take_turn(tx: Transaction, core: Core, id: int) -> bool:
    campaign = campaigns.get(tx, id, to_change=True)
    if campaign is None or not _Turn(tx, core, campaign).take():
        return False
    campaigns.save(tx, campaign)
    return True


async def _end_faulty_held(core: Core, id: int) -> bool:
    held = await core.db.read(lambda tx: campaigns.live_deliveries(tx, id, BATCH, awaiting_turn=True), "bulk")
    return await end_faulty_deliveries(core, held, lambda tx, found: _release(tx, core, found), "bulk")


async def _end_faulty_members(core: Core, id: int) -> bool:
    """Members are fed in order, so this feeds those before the first faulty one, and then fails that one."""
    campaign = await core.db.read(lambda tx: campaigns.get(tx, id), "bulk")
    if campaign is None or campaign.status != "running":
        return False
    members = await core.db.read(lambda tx: audiences.members(tx, campaign.audience_id, campaign.fed_up_to, BATCH))

    def feed(tx: Transaction, some: Sequence[Member]) -> None:
        route(tx, core, _notify(tx, core, campaign, some))

    def feed_up_to(tx: Transaction, faulty: Member, detail: str) -> None:
        current = campaigns.get(tx, id, to_change=True)
        if current and (current.status, current.fed_up_to) == ("running", campaign.fed_up_to):
            feed(tx, members[: members.index(faulty)])
            # Without the member's cells, which may be what fails.
            [made] = _notify(tx, core, replace(campaign, variables={}), [faulty])
            fail_unrouted(tx, core, made, detail)
            campaigns.save(tx, replace(current, fed_up_to=faulty.user_id))

    faulty = await find_faulty(core, members, feed, "bulk")
    if faulty:
        await core.db.write(lambda tx: feed_up_to(tx, *faulty[0]), "bulk")
    return bool(faulty)


def _pause_faulty(tx: Transaction, core: Core, id: int, cause: str) -> bool:
    campaign = campaigns.get(tx, id, to_change=True)
    if campaign is None or campaign.status not in ("scheduled", "running"):
        return False
    _Turn(tx, core, campaign).pause(cause)
    campaigns.save(tx, campaign)
    return True


def _notify(tx: Transaction, core: Core, campaign: Campaign, members: Sequence[Member]) -> list[Notification]:
    made = lifecycle.notifications_for(tx, core, campaign, members, tx.reserve_ids(len(members))) if members else []
    tx.verbs.add_notifications(made)
    core.meter.count_accepted(tx, made)
    return made


def _release(tx: Transaction, core: Core, held: list[Delivery]) -> int:
    cases = load_cases(tx, core, [each for each in held if each.reason == "campaign"])
    for case in cases:
        case.gate, case.delivery.due_at = OPEN, tx.now
    Admission(tx, core, cases).save()
    return len({case.notification.id for case in cases})


class _Turn:
    def __init__(self, tx: Transaction, core: Core, campaign: Campaign) -> None:
        self._tx, self._core, self.campaign = tx, core, campaign
        self._totals: Counter[str] = campaigns.totals(tx, campaign.id)

    def due_at(self) -> Instant | None:
        """0 for now, and None if it waits for its deliveries."""
        campaign, now = self.campaign, self._tx.now
        if campaign.status == "scheduled":
            return 0 if (campaign.send_at or 0) <= now else campaign.send_at
        if campaign.status == "cancelled" or self._is_over() or self._danger() or self._allowance():
            return 0
        return max(ceil(campaign.next_at), now + TICK) if self._room() else None

    def take(self) -> bool:
        """Whether it changed anything."""
        campaign, now = self.campaign, self._tx.now
        if campaign.status == "scheduled" and self.due_at() == 0:
            lifecycle.run(campaign, now)
        elif campaign.status not in ("running", "cancelled") or campaign.ended_at:
            return False
        elif self._is_over():
            campaign.status = "finished" if campaign.status == "running" else "cancelled"
            campaign.ended_at, campaign.fed_up_to = now, ""
        elif campaign.status == "cancelled":
            return self._cancel_some()
        elif cause := self._danger():
            self.pause(cause)
        else:
            allowance = self._allowance()
            moved = allowance and (self._release(allowance) or self._feed(allowance))
            pacing.spend(campaign, moved, now)
            return bool(moved)
        return True

    def _is_over(self) -> bool:
        return not any(self._totals[name] for name in ("pending", "queued", "scheduled", "in_digests"))

    def _danger(self) -> str | None:
        return pacing.danger(lifecycle.reputation(self._totals), self.campaign.forgiven, self._core.settings)

    def _room(self) -> int:
        """How many recipients fit in its window; none until that is worth a transaction."""
        campaign, totals = self.campaign, self._totals
        window, width = pacing.window(campaign, self._core.settings), len(campaign.channels)
        free = window - totals["in_lanes"]
        if free < min(BATCH * width, window / 2):
            return 0
        batch = min(BATCH, ceil(BATCH_BYTES / len(msgspec.json.encode(campaign.data))))
        return min(ceil(free / width), batch, totals["pending"] + totals["awaiting_turn"])

    def _allowance(self) -> int:
        allowed = pacing.allowed_by_rate(self.campaign, self._tx.now)
        return self._room() if allowed is None else min(self._room(), allowed)

    def _release(self, limit: int) -> int:
        if not self._totals["awaiting_turn"]:
            return 0
        ids = campaigns.live_deliveries(self._tx, self.campaign.id, limit, awaiting_turn=True)
        return _release(self._tx, self._core, deliveries.live(self._tx, ids))

    def _feed(self, limit: int) -> int:
        tx, core, campaign = self._tx, self._core, self.campaign
        members = audiences.members(tx, campaign.audience_id, campaign.fed_up_to, limit)
        if members:
            route(tx, core, _notify(tx, core, campaign, members))
            campaign.fed_up_to = members[-1].user_id
        return len(members)

    def _cancel_some(self) -> bool:
        """The last check stops what a worker picks up first. This ends the rest, wherever it waits."""
        return cancel_deliveries(self._tx, self._core, campaigns.live_deliveries(self._tx, self.campaign.id, 2 * BATCH))

    def pause(self, cause: str) -> None:
        campaign, id = self.campaign, public_id("cmp", self.campaign.id)
        campaign.status, campaign.paused_because = "paused", cause
        detail = f"The campaign {id} has paused itself: {cause} Check its results, and then resume or cancel it."
        # A subject of its own each time, so that a second pause is not taken for the same trouble.
        raise_alert(self._tx, self._core, f"campaign/{id}/{self._totals['left']}", "campaign_paused", detail)
