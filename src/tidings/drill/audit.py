"""Compares three accounts of a trial: what was accepted, what reached the provider, and what is on record."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from math import ceil, inf

from msgspec import Struct

from tidings.drill.caller import Message, Record
from tidings.drill.provider import RETRY_AFTER, Call
from tidings.model.statuses import Priority

RESUME_WITHIN = 15
CODES_WITHIN = 5
LONGEST_STALL = 5


class Finding(Struct):
    promise: str
    held: bool
    figures: str
    examples: list[str] = []  # Ids of some notifications for which it did not hold.


class Crash(Struct):
    at: float
    processes: int = 1


class _Lapse(Struct):
    """An attempt that a crash cut short."""

    serial: int
    crash: int
    resumed_at: float


class Audit:
    def __init__(
        self,
        messages: Sequence[Message],
        calls: Sequence[Call],
        records: Mapping[str, Record],
        crashes: Sequence[Crash] = (),
    ) -> None:
        self._messages, self._calls, self._records, self._crashes = messages, calls, records, crashes
        self._copies = Counter(call.serial for call in calls if call.taken)
        self._lapses = [lapse for each in messages if crashes for lapse in self._lapses_of(each)]
        # The only excuses for a duplicate or an `uncertain`: a call that we left unanswered, or a crash.
        self._unsure = Counter(call.serial for call in calls if call.taken and not call.answered)
        self._unsure |= Counter(lapse.serial for lapse in self._lapses)

    def always(self) -> list[Finding]:
        return [self.durable(), self.accounted_for(), self.no_duplicates(), self.in_order()]

    def durable(self) -> Finding:
        lost = [each for each in self._messages if each.notification not in self._records]
        extra = sorted(self._records.keys() - {each.notification for each in self._messages})
        figures = f"{len(self._messages):,} accepted, {len(lost):,} lost, {len(extra):,} stored twice"
        return Finding("1 Accepted means durable", not lost and not extra, figures, (_ids(lost) + extra)[:5])

    def accounted_for(self) -> Finding:
        statuses = Counter(map(self._status, self._messages))
        wrong = [each for each in self._messages if not self._is_truthful(each)]
        missed = sum(each.serial not in self._copies for each in self._messages)
        figures = ", ".join(f"{count:,} {status}" for status, count in statuses.most_common())
        figures += f"; {missed:,} never arrived, {len(wrong):,} unexplained"
        return Finding("2 All accounted for", not wrong, figures, _ids(wrong))

    def no_duplicates(self) -> Finding:
        twice = [each for each in self._messages if self._copies[each.serial] > 1]
        bulk = [each for each in twice if each.priority == "bulk"]
        unexcused = [each for each in twice if self._copies[each.serial] > 1 + self._unsure[each.serial]]
        figures = f"{len(twice):,} twice: {len(bulk):,} of them bulk, {len(unexcused):,} without an unsure attempt"
        return Finding("3 No duplicates", not bulk and not unexcused, figures, _ids(bulk + unexcused))

    def in_order(self) -> Finding:
        lines: defaultdict[object, list[Message]] = defaultdict(list)
        for serial in self._copies:  # In the order of first arrival.
            message = self._messages[serial]
            # Unsure bulk is not waited for, so it may land late.
            if message.priority == "default" or (message.priority == "bulk" and not self._unsure[serial]):
                lines[message.user, message.channel, message.priority].append(message)
        pairs = [pair for line in lines.values() for pair in pairwise(line)]
        late = [second for first, second in pairs if second.serial < first.serial]
        return Finding("5 Order", not late, f"{len(late):,} of {len(pairs):,} pairs out of order", _ids(late))

    def after_crashes(self, concurrency: int) -> list[Finding]:
        unsure = Counter(lapse.crash for lapse in self._lapses)
        few = all(count <= 2 * concurrency * self._crashes[crash].processes for crash, count in unsure.items())
        limit = 2 * concurrency * max(crash.processes for crash in self._crashes)
        most = f"{unsure.total():,} in {len(self._crashes)}, at most {max(unsure.values(), default=0)} (limit {limit})"
        wait = max((lapse.resumed_at - self._crashes[lapse.crash].at for lapse in self._lapses), default=0)
        resumed = f"within {wait:.1f} s (limit {RESUME_WITHIN})" if self._lapses else "none was cut short"
        return [Finding("2 Work resumes", wait <= RESUME_WITHIN, resumed), Finding("3 Few left unsure", few, most)]

    def codes_on_time(self, codes: Sequence[Message]) -> Finding:
        arrived_at = {call.serial: call.at for call in reversed(self._calls) if call.taken}
        waits = sorted(arrived_at.get(code.serial, inf) - code.asked_at for code in codes)
        p99 = waits[ceil(len(waits) * 0.99) - 1]
        figures = f"{len(codes)} codes, p99 {p99 * 1000:,.0f} ms (limit {CODES_WITHIN * 1000:,})"
        return Finding("4 Transactional is never held back", p99 <= CODES_WITHIN, figures)

    def kept_moving(self, priority: Priority, since: float) -> Finding:
        times = [
            call.at for call in self._calls if call.at > since and self._messages[call.serial].priority == priority
        ]
        stall = max((later - at for at, later in pairwise([since, *times])), default=inf)
        figures = (
            f"{len(times):,} {priority} calls, none more than {stall:.1f} s after the last (limit {LONGEST_STALL})"
        )
        return Finding("Work keeps moving", stall <= LONGEST_STALL, figures)

    def claims_were_used(self) -> Finding:
        """A claim whose call cannot start in time is released. On a busy machine a few may be."""
        claims = sum(each.event == "sending" for record in self._records.values() for each in record.timeline)
        released, limit = claims - len(self._calls), len(self._messages) // 10
        figures = f"{released:,} of {claims:,} claims released (limit {limit:,})"
        return Finding("No more is claimed than can start", released <= limit, figures)

    def rate_holds(self, rate: int) -> Finding:
        burst = largest_burst([call.at for call in self._calls], rate)
        figures = f"at most {burst:,.0f} ahead of {rate:,} a second (limit {rate:,})"
        return Finding("The provider's rate holds", burst <= rate, figures)

    def waited_when_throttled(self) -> Finding:
        refused_at: dict[int, float] = {}
        early = []
        for call in self._calls:
            if call.at < refused_at.get(call.serial, -inf) + RETRY_AFTER - 0.002:  # The service counts in ms.
                early.append(self._messages[call.serial])
            if not call.taken:
                refused_at[call.serial] = call.at
        figures = f"{len(refused_at):,} throttled, {len(early):,} tried again early"
        return Finding("Retry-After is honoured", not early, figures, _ids(early))

    def outage_cost_nothing(self) -> Finding:
        unsent = [each for each in self._messages if self._status(each) != "sent"]
        figures = f"{sum(not call.taken for call in self._calls):,} calls refused, {len(unsent):,} unsent afterwards"
        return Finding("7 An outage costs only time", not unsent, figures, _ids(unsent))

    def fenced(self, resent: Sequence[Message], woken_at: float) -> Finding:
        """`resent` are those that a frozen node had called about, and that another had sent before it woke."""
        called = {call.serial for call in self._calls if call.at >= woken_at}
        undone = [each for each in resent if each.serial in called or self._status(each) != "sent"]
        figures = f"{len(resent):,} taken over and sent, {len(undone):,} undone by a late result"
        return Finding("3 A late worker is fenced", bool(resent) and not undone, figures, _ids(undone))

    def _status(self, message: Message) -> str:
        record = self._records.get(message.notification)
        return record.status if record else "lost"

    def _is_truthful(self, message: Message) -> bool:
        if self._status(message) == "uncertain":
            return message.priority == "bulk" and self._unsure[message.serial] > 0
        return self._status(message) == "sent" and message.serial in self._copies

    def _lapses_of(self, message: Message) -> Iterator[_Lapse]:
        """Where there are crashes the provider takes all, so an attempt that ends otherwise was cut short."""
        record = self._records.get(message.notification)
        events = [(each.event, each.at.timestamp()) for each in (record.timeline if record else [])]
        # Attempts are paired with their ends by count, since two nodes' times for one moment may cross.
        begun = [at for event, at in events if event == "sending"]
        ends = [each for each in events if each[0] in ("queued", "retrying", "uncertain", "sent")][1:]
        for attempt, (began_at, (end, ended_at)) in enumerate(zip(begun, ends, strict=False)):
            crash = next((number for number, each in enumerate(self._crashes) if each.at >= began_at), None)
            if crash is not None and end == "uncertain":
                yield _Lapse(message.serial, crash, ended_at)
            elif crash is not None and end == "retrying":
                later = begun[attempt + 1 :] + [at for _, at in ends[attempt + 1 :]]
                yield _Lapse(message.serial, crash, min(later, default=inf))


def largest_burst(times: Sequence[float], rate: float) -> float:
    """The most by which any stretch of these rising times exceeds `rate` times its length."""
    most, lowest = 0.0, inf
    for count, at in enumerate(times):
        lead = count - (at - times[0]) * rate
        lowest = min(lowest, lead)
        most = max(most, lead - lowest + 1)
    return most


def _ids(messages: Sequence[Message]) -> list[str]:
    return [each.notification for each in messages[:5]]
