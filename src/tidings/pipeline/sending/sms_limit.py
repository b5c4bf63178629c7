"""`channels.sms.daily_limit`: past so many segments in a day, only transactional texts leave.

The day is that of `defaults.timezone`.
"""

from functools import cached_property

from tidings.model.time import Instant
from tidings.model.transitions import Transition
from tidings.pipeline.core import Core
from tidings.pipeline.recording.events import raise_alert
from tidings.pipeline.writing.composing import Composer
from tidings.rendering import RenderError, sms_segments
from tidings.rules.decisions import Case
from tidings.rules.local_time import period_around
from tidings.store import Transaction, counters

WARN_AT = 0.8


class SmsLimit:
    """Counts a delivery at its first attempt, and again after any that may have been billed."""

    def __init__(self, tx: Transaction, core: Core) -> None:
        self._tx, self._core = tx, core
        sms = core.settings.channels.get("sms")
        self._limit = (sms and sms.daily_limit) or 0
        self._segments: dict[int, int] = {}
        self._spent = 0

    def check(self, case: Case, composer: Composer) -> Transition | None:
        delivery = case.delivery
        if not self._limit or delivery.channel != "sms" or delivery.notes.segments_counted:
            return None
        self._segments[delivery.id] = segments = _segments(case, composer)
        used = self._before + self._spent
        # A text longer than the whole limit gets a day to itself rather than waiting for ever.
        if delivery.priority == "transactional" or not used or used + segments <= self._limit:
            return None
        detail = f"The daily limit of {self._limit} SMS segments is used up. Held until tomorrow."
        return Transition("scheduled", "capped", detail, self._day[1])

    def spend(self, case: Case) -> None:
        if segments := self._segments.get(case.delivery.id):
            self._spent += segments
            case.delivery.notes.segments_counted = True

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
                raise_alert(self._tx, self._core, f"sms/{self._day[0]}/{share:.0%}", "sms_limit", detail)

    @cached_property
    def _day(self) -> tuple[Instant, Instant]:
        return period_around("day", self._core.settings.defaults.timezone, self._tx.now)

    @property
    def _counter(self) -> str:
        return f"segments/{self._day[0]}"

    @cached_property
    def _before(self) -> int:
        self._tx.lock("sms_limit", [0])
        return counters.get(self._tx, self._counter)


def _segments(case: Case, composer: Composer) -> int:
    try:
        return sms_segments(composer.preview(case).content.text or "")
    except RenderError:
        return 0  # It is about to fail for that, and will cost nothing.
