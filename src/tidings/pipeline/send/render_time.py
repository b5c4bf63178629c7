"""Keeps a worker from claiming more than can be rendered before its claims run out.

A free slot is not enough when a message takes milliseconds to render. So the worker remembers what each template last
cost, books that time for each claim, and frees it on hearing that the message is ready. The lower priorities share
one budget. Each transactional template has its own, so that a heap of slow receipts cannot hold back a login code.
"""

from collections import defaultdict
from math import inf
from typing import Self

from tidings.model.deliveries import Lane
from tidings.rules.decisions import DeliveryContext

SLOW_SECONDS = 0.002  # Anything quicker costs less to render than to book and to pass to a thread.
BUDGET = 0.3  # Seconds. A claim lasts one, and the machine may be busier than when a cost was measured.
MAX_COSTS = 10_000

Costs = dict[tuple[int, str], float]  # Seconds, by template and channel.
Budget = int | None  # A transactional template's id, or None for the one that is shared.


class RenderRoom:
    """One turn's share, used up as deliveries are claimed."""

    def __init__(self, costs: Costs, booked: defaultdict[Budget, float], waiting: set[tuple[Lane, Budget]]) -> None:
        self._costs, self._booked = costs, booked
        self.waiting = waiting  # Where a delivery has had to be left behind.

    @classmethod
    def unlimited(cls) -> Self:
        return cls({}, defaultdict(lambda: -inf), set())

    def take(self, lane: Lane, context: DeliveryContext) -> float | None:
        """The seconds to book, which are 0 for what is quick. None if it must wait."""
        if (template_id := context.notification.template_id) is None:
            return 0
        # A template that has not been timed yet goes alone.
        if (cost := self._costs.get((template_id, lane.channel), BUDGET)) <= SLOW_SECONDS:
            return 0
        if self._booked[budget := _budget_of(context)] >= BUDGET:
            self.waiting.add((lane, budget))
            return None
        self._booked[budget] += cost
        return cost

    def is_worth_reading(self, lane: Lane) -> bool:
        return (lane, None) not in self.waiting


class RenderTime:
    def __init__(self) -> None:
        self._costs: Costs = {}
        self._bookings: dict[int, tuple[Budget, float]] = {}  # By ticket.
        self.waiting: set[tuple[Lane, Budget]] = set()  # As the last turn left it.

    @property
    def has_room_again(self) -> bool:
        return bool(self.waiting) and self.room().waiting != self.waiting

    def room(self) -> RenderRoom:
        booked = defaultdict[Budget, float](float)
        for budget, cost in list(self._bookings.values()):  # A copy, since a turn runs on another thread.
            booked[budget] += cost
        # Waiting until half is free lets slow messages be claimed in batches too.
        return RenderRoom(self._costs, booked, {each for each in self.waiting if booked[each[1]] > BUDGET / 2})

    def book(self, ticket: int, context: DeliveryContext, cost: float) -> None:
        self._bookings[ticket] = _budget_of(context), cost

    def free(self, ticket: int) -> None:
        self._bookings.pop(ticket, None)

    def learn(self, context: DeliveryContext, seconds: float) -> None:
        """A rise counts at once and a fall by halves, since one recipient's data may cost far more than the next's."""
        if len(self._costs) >= MAX_COSTS:
            self._costs = {}
        key = context.notification.template_id or 0, context.delivery.channel
        self._costs[key] = max(seconds, self._costs.get(key, 0) / 2)


def _budget_of(context: DeliveryContext) -> Budget:
    return context.notification.template_id if context.delivery.priority == "transactional" else None
