"""Feeds each running campaign to the lanes a little at a time.

A campaign's place in its audience moves in the transaction that makes the notifications, under a lock on
the campaign, so a crash or a second feeder reaches nobody twice. Deliveries that were held, by a pause or
by quiet hours, come back through the feeder too, and so at the campaign's pace.

With `send_at_local`, the order of the members says nothing of whose time comes first. So all their notifications are
made at the start, each is held until its own time, and only its release counts against the window and the rate.
"""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from math import ceil

import msgspec
from msgspec.structs import replace

from tidings.features.campaigns import lifecycle
from tidings.features.campaigns.origin import AWAIT_TURN
from tidings.model.campaigns import Campaign, Member
from tidings.model.deliveries import Delivery
from tidings.model.ids import public_id
from tidings.model.notifications import Notification
from tidings.model.time import Instant
from tidings.pipeline.contexts import load_contexts
from tidings.pipeline.faults import end_faulty_deliveries, find_faulty
from tidings.pipeline.route.admission import Admission
from tidings.pipeline.route.cancelling import cancel_deliveries
from tidings.pipeline.route.router import fail_unrouted, fan_out
from tidings.rules import pacing
from tidings.rules.decisions import OPEN
from tidings.runtime.events import raise_alert
from tidings.runtime.loop import Loop
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import audiences, campaigns, deliveries, users

BATCH = 250
BATCH_BYTES = 500_000  # Of `data`, which each notification carries a copy of.
TICK = 50  # A campaign with a rate is fed this often at most, so that it is still fed in batches.


class Feeder(Loop):
    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime, campaigns.CHANGED)

    async def step(self) -> Instant | None:
        """Each campaign that needs one gets one turn."""
        runtime = self.runtime
        due = await runtime.db.read(self._look, "bulk")
        for id in [id for id, at in due.items() if at == 0]:
            if not await runtime.db.write(partial(_take_turn, runtime=runtime, id=id), "bulk"):
                del due[id]
        return min(due.values(), default=None)

    async def end_faulty(self) -> bool:
        """Where no recipient is to blame, the campaign pauses, so that the others go on."""
        runtime = self.runtime

        def take_turns(tx: Transaction, ids: Sequence[int]) -> None:
            for id in ids:
                _take_turn(tx, runtime, id)

        going = [each.id for each in await runtime.db.read(campaigns.under_way, "bulk")]
        ended = False
        for id, detail in await find_faulty(runtime, going, take_turns, "bulk"):
            is_mended = await _end_faulty_held(runtime, id) or await _end_faulty_members(runtime, id)
            ended |= is_mended or await runtime.db.write(
                partial(_pause_faulty, runtime=runtime, id=id, cause=detail), "bulk"
            )
        return ended

    def _look(self, tx: Transaction) -> dict[int, Instant]:
        turns = (_Turn(tx, self.runtime, campaign) for campaign in campaigns.under_way(tx))
        return {turn.campaign.id: at for turn in turns if (at := turn.due_at()) is not None}


def _take_turn(tx: Transaction, runtime: Runtime, id: int) -> bool:
    campaign = campaigns.get(tx, id, to_change=True)
    if campaign is None or not _Turn(tx, runtime, campaign).take():
        return False
    campaigns.save(tx, campaign)
    return True


async def _end_faulty_held(runtime: Runtime, id: int) -> bool:
    held = await runtime.db.read(lambda tx: campaigns.live_deliveries(tx, id, BATCH, awaiting_turn=True), "bulk")
    return await end_faulty_deliveries(runtime, held, lambda tx, found: _release(tx, runtime, found), "bulk")


async def _end_faulty_members(runtime: Runtime, id: int) -> bool:
    """Members are fed in order, so this feeds those before the first faulty one, and then fails that one."""
    campaign = await runtime.db.read(lambda tx: campaigns.get(tx, id), "bulk")
    if campaign is None or campaign.status != "running":
        return False
    members = await runtime.db.read(lambda tx: audiences.members(tx, campaign.audience_id, campaign.fed_up_to, BATCH))

    def feed(tx: Transaction, some: Sequence[Member]) -> None:
        _route(tx, runtime, campaign, some)

    def feed_up_to(tx: Transaction, faulty: Member, detail: str) -> None:
        current = campaigns.get(tx, id, to_change=True)
        if current and (current.status, current.fed_up_to) == ("running", campaign.fed_up_to):
            feed(tx, members[: members.index(faulty)])
            # Without the member's cells, which may be what fails.
            [made] = _notify(tx, runtime, replace(campaign, variables={}), [faulty])
            fail_unrouted(tx, runtime, made, detail)
            campaigns.save(tx, replace(current, fed_up_to=faulty.user_id))

    faulty = await find_faulty(runtime, members, feed, "bulk")
    if faulty:
        await runtime.db.write(lambda tx: feed_up_to(tx, *faulty[0]), "bulk")
    return bool(faulty)


def _pause_faulty(tx: Transaction, runtime: Runtime, id: int, cause: str) -> bool:
    campaign = campaigns.get(tx, id, to_change=True)
    if campaign is None or campaign.status not in ("scheduled", "running"):
        return False
    _Turn(tx, runtime, campaign).pause(cause)
    campaigns.save(tx, campaign)
    return True


def _notify(tx: Transaction, runtime: Runtime, campaign: Campaign, members: Sequence[Member]) -> list[Notification]:
    made = lifecycle.notifications_for(tx, runtime, campaign, members, tx.reserve_ids(len(members))) if members else []
    tx.verbs.add_notifications(made)
    runtime.meter.count_accepted(tx, made)
    return made


def _route(tx: Transaction, runtime: Runtime, campaign: Campaign, members: Sequence[Member]) -> None:
    people = users.by_id(tx, [each.user_id for each in members])
    contexts = fan_out(tx, runtime, _notify(tx, runtime, campaign, members), people)
    for context in contexts if campaign.send_at_local else ():
        context.gate = AWAIT_TURN
    Admission(tx, runtime, contexts).save()


def _release(tx: Transaction, runtime: Runtime, held: list[Delivery]) -> int:
    contexts = load_contexts(tx, runtime, [each for each in held if each.reason == "campaign"])
    for context in contexts:
        context.gate, context.delivery.due_at = OPEN, tx.now
    Admission(tx, runtime, contexts).save()
    return len({context.notification.id for context in contexts})


class _Turn:
    def __init__(self, tx: Transaction, runtime: Runtime, campaign: Campaign) -> None:
        self._tx, self._runtime, self.campaign = tx, runtime, campaign
        self._totals: Counter[str] = campaigns.totals(tx, campaign.id)

    def due_at(self) -> Instant | None:
        """0 for now, and None if it waits for its deliveries."""
        campaign, now = self.campaign, self._tx.now
        if campaign.status == "scheduled":
            return 0 if (campaign.send_at or 0) <= now else campaign.send_at
        if campaign.status == "cancelled" or self._is_over() or self._danger() or self._allowance() or self._ahead():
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
            moved = allowance and (self._release(allowance) or (0 if campaign.send_at_local else self._feed(allowance)))
            pacing.spend(campaign, moved, now)
            return bool(self._feed(self._ahead()) or moved)
        return True

    def _is_over(self) -> bool:
        return not any(self._totals[name] for name in ("pending", "queued", "scheduled", "in_digests"))

    def _danger(self) -> str | None:
        return pacing.danger(lifecycle.reputation(self._totals), self.campaign.forgiven, self._runtime.settings)

    def _room(self) -> int:
        """How many recipients fit in its window; none until that is worth a transaction."""
        campaign, totals = self.campaign, self._totals
        window, width = pacing.window(campaign, self._runtime.settings), len(campaign.channels)
        free = window - totals["in_lanes"]
        if free < min(BATCH * width, window / 2):
            return 0
        waiting = totals["awaiting_turn"] + (0 if campaign.send_at_local else totals["pending"])
        return min(ceil(free / width), self._batch(), waiting)

    def _ahead(self) -> int:
        """How many notifications to make now that will be held until their own time."""
        return min(self._batch(), self._totals["pending"]) if self.campaign.send_at_local else 0

    def _batch(self) -> int:
        return min(BATCH, ceil(BATCH_BYTES / len(msgspec.json.encode(self.campaign.data))))

    def _allowance(self) -> int:
        allowed = pacing.allowed_by_rate(self.campaign, self._tx.now)
        return self._room() if allowed is None else min(self._room(), allowed)

    def _release(self, limit: int) -> int:
        if not self._totals["awaiting_turn"]:
            return 0
        ids = campaigns.live_deliveries(self._tx, self.campaign.id, limit, awaiting_turn=True)
        return _release(self._tx, self._runtime, deliveries.live(self._tx, ids))

    def _feed(self, limit: int) -> int:
        tx, runtime, campaign = self._tx, self._runtime, self.campaign
        members = audiences.members(tx, campaign.audience_id, campaign.fed_up_to, limit) if limit else []
        if members:
            _route(tx, runtime, campaign, members)
            campaign.fed_up_to = members[-1].user_id
        return len(members)

    def _cancel_some(self) -> bool:
        """The last check stops what a worker picks up first. This ends the rest, wherever it waits."""
        return cancel_deliveries(
            self._tx, self._runtime, campaigns.live_deliveries(self._tx, self.campaign.id, 2 * BATCH)
        )

    def pause(self, cause: str) -> None:
        campaign, id = self.campaign, public_id("cmp", self.campaign.id)
        campaign.status, campaign.paused_because = "paused", cause
        detail = f"The campaign {id} has paused itself: {cause} Check its results, and then resume or cancel it."
        # A subject of its own each time, so that a second pause is not taken for the same trouble.
        raise_alert(self._tx, self._runtime, f"campaign/{id}/{self._totals['left']}", "campaign_paused", detail)
