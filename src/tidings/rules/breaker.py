"""A circuit breaker: closed while a provider works; open, apart from probes, while it does not."""

from tidings.config.settings import BreakerSettings
from tidings.model.messages import Verdict
from tidings.model.time import MINUTE, Instant

LONGEST_PAUSE = MINUTE

_COUNTS: frozenset[Verdict] = frozenset({"unreachable", "misconfigured", "temporary", "unsure"})


class Breaker:
    def __init__(self, settings: BreakerSettings) -> None:
        self._settings = settings
        self._failing: set[int] = set()  # Deliveries, so that one poison message cannot open it.
        self._pause = 0
        self.probe_at: Instant = 0  # Only while it is open.

    @property
    def open(self) -> bool:
        return len(self._failing) >= self._settings.failures

    @property
    def has_failures(self) -> bool:
        return bool(self._failing)

    def probing(self, now: Instant) -> None:
        self._pause = max(self._settings.pause, min(self._pause * 2, LONGEST_PAUSE))
        self.probe_at = now + self._pause

    def record(self, delivery_id: int, verdict: Verdict, now: Instant) -> None:
        if verdict == "throttled":
            return
        if verdict not in _COUNTS:
            self._failing.clear()
        elif not self.open:
            self._failing.add(delivery_id)
            self._pause = self._settings.pause
            self.probe_at = now + self._pause
