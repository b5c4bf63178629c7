"""The state of lanes and providers, pausing them, and the watch for lanes that fall behind."""

from functools import partial

from tidings.model.deliveries import Delivery, Lane
from tidings.model.problems import NotFound, suggest
from tidings.model.statuses import PRIORITIES
from tidings.model.time import SECOND, Instant, to_datetime
from tidings.model.transitions import Transition
from tidings.model.views import Failure, LaneView, ProviderView
from tidings.pipeline.ledger import dead_alert, ledger, traffic
from tidings.runtime.events import end_alert, provider_subject, provider_subjects, raise_alert
from tidings.runtime.loop import Loop
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import controls, events, queue
from tidings.store.queries.controls import Health

SHED_BATCH = 500


def list_lanes(tx: Transaction, runtime: Runtime) -> list[LaneView]:
    depths, paused = queue.depths(tx), controls.pauses(tx)
    fronts = queue.fronts(tx, runtime.every_lane)
    # A channel that has left the configuration is listed for as long as work waits in it.
    channels = dict.fromkeys(
        [*runtime.settings.channels, *(channel for (channel, _), depth in depths.items() if depth)]
    )
    views = []
    for channel in channels:
        for priority in PRIORITIES:
            due = [at for lane, at in fronts.items() if (lane.channel, lane.priority) == (channel, priority)]
            retrying_since = depths.get((channel, priority)) and queue.retrying_since(tx, channel, priority)
            age = (tx.now - min([tx.now, retrying_since or tx.now, *due])) / SECOND
            is_paused = controls.is_lane_paused(paused, channel, priority)
            views.append(LaneView(channel, priority, depths.get((channel, priority), 0), age, is_paused))
    return views


def set_lane_paused(tx: Transaction, runtime: Runtime, channel: str, priority: str, paused: bool) -> LaneView:
    if channel not in runtime.settings.channels:
        raise NotFound(f"There is no channel {channel[:100]!r}. {suggest(channel, runtime.settings.channels)}")
    if priority not in PRIORITIES:
        raise NotFound(f"There is no priority {priority[:100]!r}. {suggest(priority, PRIORITIES)}")
    controls.set_paused(tx, controls.lane_pause(channel, priority), paused)
    return next(lane for lane in list_lanes(tx, runtime) if (lane.channel, lane.priority) == (channel, priority))


def list_providers(tx: Transaction, runtime: Runtime) -> list[ProviderView]:
    paused, reported, recent = (
        controls.pauses(tx),
        controls.health(tx, runtime.settings.providers),
        traffic.recent_calls(tx),
    )
    views = []
    for name, provider in runtime.settings.providers.items():
        health = reported.get(name) or Health(name)
        failed_at = to_datetime(health.last_failure_at or 0)
        views.append(
            ProviderView(
                name=name,
                type=provider.type,
                channels=[channel for channel, each in runtime.settings.channels.items() if name in each.providers],
                paused=controls.provider_pause(name) in paused,
                breaker_open=health.breaker_open,
                resting_until=to_datetime(health.resting_until) if health.resting_until > tx.now else None,
                last_error=health.last_error,
                last_failure=Failure(health.last_failure, failed_at) if health.last_failure else None,
                recent=dict(recent[name].most_common()),
            )
        )
    return views


def set_provider_paused(tx: Transaction, runtime: Runtime, name: str, paused: bool) -> ProviderView:
    if name not in runtime.settings.providers:
        raise NotFound(f"There is no provider {name[:100]!r}. {suggest(name, runtime.settings.providers)}")
    controls.set_paused(tx, controls.provider_pause(name), paused)
    return next(provider for provider in list_providers(tx, runtime) if provider.name == name)


class LaneWatch(Loop):
    """Alerts to dead letters and to a lane that has fallen behind, and sheds old bulk if the settings ask for that."""

    poll = 5 * SECOND

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._marks: dict[str, tuple[Instant, int]] = {}  # A late bulk lane's depth, and when it was that.
        self._behind: set[str] = set()

    async def step(self) -> Instant | None:
        runtime = self.runtime
        lanes = await runtime.db.read(lambda tx: list_lanes(tx, runtime))
        behind = {_subject(lane): lane for lane in lanes if self._is_behind(lane)}
        for lane in behind.values():
            await runtime.db.write(partial(_alert, runtime=runtime, lane=lane))
        for subject in self._behind - behind.keys():
            await runtime.db.write(partial(end_alert, subject=subject))
        self._behind = set(behind)
        # Pruning and erasure remove dead letters too, and the ledger does not hear of that.
        for channel in await runtime.db.read(partial(_with_stale_dead_alert, runtime=runtime)):
            await runtime.db.write(partial(dead_alert.follow, runtime=runtime, channel=channel))
        age = runtime.settings.queue.shed_bulk_after
        shed = 0 if age is None else await runtime.db.write(lambda tx: _shed(tx, runtime, age), "bulk")
        return 0 if shed else None

    def _is_behind(self, lane: LaneView) -> bool:
        subject, now, patience = _subject(lane), self.runtime.clock.now(), self.runtime.settings.queue.alert_after
        if lane.paused or not lane.depth or lane.oldest_age * SECOND < patience:
            self._marks.pop(subject, None)
            return False
        if lane.priority != "bulk":
            return True
        # A long backlog is what a bulk lane is for, as long as it shrinks from one span to the next.
        marked_at, depth = self._marks.setdefault(subject, (now, lane.depth))
        if now < marked_at + patience:
            return subject in self._behind
        self._marks[subject] = now, lane.depth
        return lane.depth >= depth


def _with_stale_dead_alert(tx: Transaction, runtime: Runtime) -> list[str]:
    return [channel for channel in runtime.settings.channels if dead_alert.is_out_of_date(tx, channel)]


def _subject(lane: LaneView) -> str:
    return f"lane/{lane.channel}/{lane.priority}"


def _alert(tx: Transaction, runtime: Runtime, lane: LaneView) -> None:
    detail = (
        f"The {lane.priority} lane of {lane.channel} is falling behind: {lane.depth} are waiting, "
        f"the oldest for {lane.oldest_age:.0f} s."
    )
    explained = provider_subjects(runtime.settings, lane.channel)
    if not _is_left_from_an_outage(tx, runtime, lane):
        raise_alert(tx, runtime, _subject(lane), "lane_growing", detail, unless=explained)


def _is_left_from_an_outage(tx: Transaction, runtime: Runtime, lane: LaneView) -> bool:
    """Whether it is late only by retries that wait out their time, after failures that have had their own alert."""
    late = tx.now - runtime.settings.queue.alert_after
    parts = [each for each in runtime.every_lane if (each.channel, each.priority) == (lane.channel, lane.priority)]
    if not parts or any(due_at <= late for due_at in queue.fronts(tx, parts).values()):
        return False
    names = runtime.settings.channels[lane.channel].providers
    failed = [each for each in controls.health(tx, names).values() if each.last_failure_at]
    return all(
        (each.last_failure_at or 0) <= events.alerted_until(tx, provider_subject(each.provider)) for each in failed
    )


def _shed(tx: Transaction, runtime: Runtime, age: int) -> int:
    oldest: list[Delivery] = []
    for lane in (Lane(*pool, "bulk") for pool in runtime.pools):
        oldest += tx.verbs.ready(lane, SHED_BATCH, [""])
        fronts = queue.tenant_fronts(tx, lane, "", 2**31 - 1)
        if late := [each.tenant for each in fronts if each.due_at <= tx.now - age][:SHED_BATCH]:
            oldest += tx.verbs.ready(lane, SHED_BATCH // len(late), late)
    old = [each for each in oldest if each.due_at <= tx.now - age]
    for delivery in old:
        delivery.move(
            Transition("skipped", reason="shed", detail="It waited longer than `queue.shed_bulk_after`."), tx.now
        )
    ledger.record(tx, runtime, old)
    return len(old)
