"""Feeds each running campaign to the lanes a little at a time.

A campaign's place in its audience moves in the transaction that makes the notifications, under a lock on
the campaign, so a crash or a second feeder reaches nobody twice. Deliveries that were held, by a pause or
by quiet hours, come back through the feeder too, and so at the campaign's pace.
"""

from collections import Counter
from functools import partial
from math import ceil

import msgspec

from tidings.model.campaigns import Campaign
from tidings.model.ids import public_id
from tidings.model.time import Instant
from tidings.pipeline.campaigns import lifecycle
from tidings.pipeline.cases import load_cases
from tidings.pipeline.core import Core
from tidings.pipeline.loop import Loop
from tidings.pipeline.recording.events import raise_alert
from tidings.pipeline.routing.admission import Admission
from tidings.pipeline.routing.cancelling import cancel_deliveries
from tidings.pipeline.routing.router import route
from tidings.rules import pacing
from tidings.store import Transaction, audiences, campaigns, deliveries, notifications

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

    def _look(self, tx: Transaction) -> dict[int, Instant]:
        turns = (_Turn(tx, self.core, campaign) for campaign in campaigns.under_way(tx))
        return {turn.campaign.id: at for turn in turns if (at := turn.due_at()) is not None}


def _take_turn(tx: Transaction, core: Core, id: int) -> bool:
    campaign = campaigns.get(tx, id, to_change=True)
    if campaign is None or not _Turn(tx, core, campaign).take():
        return False
    campaigns.save(tx, campaign)
    return True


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
            self._pause(cause)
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
        tx, core = self._tx, self._core
        live = deliveries.live(tx, campaigns.live_deliveries(tx, self.campaign.id, limit, awaiting_turn=True))
        cases = load_cases(tx, core, [each for each in live if each.reason == "campaign"])
        for case in cases:
            case.campaign, case.delivery.due_at = None, tx.now
        Admission(tx, core, cases).save()
        return len({case.notification.id for case in cases})

    def _feed(self, limit: int) -> int:
        tx, core, campaign = self._tx, self._core, self.campaign
        members = audiences.members(tx, campaign.audience_id, campaign.fed_up_to, limit)
        if members:
            made = lifecycle.notifications_for(tx, core, campaign, members, tx.reserve_ids(len(members)))
            notifications.insert(tx, made)
            core.meter.count_accepted(tx, made)
            route(tx, core, made)
            campaign.fed_up_to = members[-1].user_id
        return len(members)

    def _cancel_some(self) -> bool:
        """The last check stops what a worker picks up first. This ends the rest, wherever it waits."""
        return cancel_deliveries(self._tx, self._core, campaigns.live_deliveries(self._tx, self.campaign.id, 2 * BATCH))

    def _pause(self, cause: str) -> None:
        campaign, id = self.campaign, public_id("cmp", self.campaign.id)
        campaign.status, campaign.paused_because = "paused", cause
        detail = f"The campaign {id} has paused itself: {cause} Check its results, and then resume or cancel it."
        # A subject of its own each time, so that a second pause is not taken for the same trouble.
        raise_alert(self._tx, self._core, f"campaign/{id}/{self._totals['left']}", "campaign_paused", detail)
