"""`channels.sms.daily_limit`: past so many segments in a day, only transactional texts leave.

The day is that of `defaults.timezone`.
"""

from functools import cached_property

from tidings.model.time import Instant
from tidings.model.transitions import Transition
from tidings.rendering import RenderError, sms_segments
from tidings.rules.decisions import DeliveryContext
from tidings.rules.local_time import period_around
from tidings.runtime.events import raise_alert
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import counters
from tidings.templates.composing import Composer

WARN_AT = 0.8


class SmsLimit:
    """Counts a delivery at its first attempt, and again after any that may have been billed."""

    def __init__(self, tx: Transaction, runtime: Runtime) -> None:
        self._tx, self._runtime = tx, runtime
        sms = runtime.settings.channels.get("sms")
        self._limit = (sms and sms.daily_limit) or 0
        self._segments: dict[int, int] = {}
        self._spent = 0

    def check(self, context: DeliveryContext, composer: Composer) -> Transition | None:
        delivery = context.delivery
        if not self._limit or delivery.channel != "sms" or delivery.notes.segments_counted:
            return None
        self._segments[delivery.id] = segments = _segments(context, composer)
        used = self._before + self._spent
        # A text longer than the whole limit gets a day to itself rather than waiting for ever.
        if delivery.priority == "transactional" or not used or used + segments <= self._limit:
            return None
        detail = f"The daily limit of {self._limit} SMS segments is used up. Held until tomorrow."
        return Transition("scheduled", "capped", detail, self._day[1])

    def spend(self, context: DeliveryContext) -> None:
        if segments := self._segments.get(context.delivery.id):
            self._spent += segments
            context.delivery.notes.segments_counted = True

    def save(self) -> None:
        if not self._spent:
            return
        counters.add(self._tx, {self._counter: self._spent})
        used = self._before + self._spent
        for share, wording in ((WARN_AT, "Soon only"), (1, "Only")):
            if self._before < share * self._limit <= used:
                detail = (
                    f"{used} of today's {self._limit} SMS segments are used. {wording} transactional texts will leave."
                )
                raise_alert(self._tx, self._runtime, f"sms/{self._day[0]}/{share:.0%}", "sms_limit", detail)

    @cached_property
    def _day(self) -> tuple[Instant, Instant]:
        return period_around("day", self._runtime.settings.defaults.timezone, self._tx.now)

    @property
    def _counter(self) -> str:
        return f"segments/{self._day[0]}"

    @cached_property
    def _before(self) -> int:
        self._tx.lock("sms_limit", [0])
        return counters.get(self._tx, self._counter)


def _segments(context: DeliveryContext, composer: Composer) -> int:
    try:
        return sms_segments(composer.preview(context).content.text or "")
    except RenderError:
        return 0  # It is about to fail for that, and will cost nothing.
