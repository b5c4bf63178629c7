"""The metrics in Prometheus's text format. Every label comes from the configuration or from a fixed list."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, product
from typing import Any, get_args

from prometheus_client import Metric, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily

from tidings.model.messages import ReceiptEvent, Verdict
from tidings.model.statuses import PRIORITIES, Priority
from tidings.model.tenants import TENANTS_OWN
from tidings.model.time import SECOND
from tidings.operations import lanes, webhooks
from tidings.runtime.meter import BOUNDS, Histogram
from tidings.runtime.runtime import Runtime
from tidings.service import Service
from tidings.store import Transaction
from tidings.store.queries import events, gauges, queue, runs

_EDGES = [*(str(bound / SECOND) for bound in BOUNDS), "+Inf"]
# Prometheus sees no increase in a series that starts at 1, so those that alerts go by start at 0.
_WATCHED = (
    *((status, None) for status in ("sent", "dead", "uncertain", "expired")),
    *((status, "internal_error") for status in ("failed", "dead")),
    *(("failed", reason) for reason in ("bounced", "recipient_gone", "rejected", "template_error")),
)


@dataclass
class _Scrape:
    metrics: list[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.metrics


async def exposition(service: Service) -> bytes:
    runtime = service.runtime
    shared = await runtime.db.read(lambda tx: list(_of_store(tx, runtime)))
    process = ProcessCollector(namespace="tidings", registry=None).collect()
    return generate_latest(_Scrape([*_of_node(service), *shared, *process]))


def _of_node(service: Service) -> Iterator[Metric]:
    """What this process has done. Add these up across nodes."""
    meter, settings = service.runtime.meter, service.runtime.settings
    yield _counter(
        "notifications_accepted",
        "Notifications stored, from requests and campaigns. A repeat is not counted.",
        ["priority"],
        {(priority,): meter.accepted[priority] for priority in PRIORITIES},
    )
    watched = [(*lane, *end) for lane in product(settings.channels, PRIORITIES) for end in _WATCHED]
    yield _counter(
        "deliveries_finished",
        "Deliveries that reached a final status. One that a receipt moves on is counted under both.",
        ["channel", "priority", "status", "reason"],
        dict.fromkeys(watched, 0) | meter.finished,
    )
    yield _histogram(
        "delivery_latency_seconds",
        "From acceptance, or from the end of a hold, until a provider took the message.",
        ["priority"],
        {(priority,): meter.waits[priority] for priority in PRIORITIES},
    )
    own = [TENANTS_OWN] if settings.server.encryption_key else []
    calls = {key: meter.calls[key] for key in product([*service.runtime.providers, *own], get_args(Verdict))}
    yield _counter(
        "provider_calls",
        "Calls to providers, by what came of them.",
        ["provider", "outcome"],
        {key: sum(each.counts) for key, each in calls.items()},
    )
    yield _histogram(
        "provider_latency_seconds",
        "From claiming a delivery until its call ended, however it ended.",
        ["provider"],
        {
            (name,): _sum([calls[name, each] for each in get_args(Verdict)])
            for name in [*service.runtime.providers, *own]
        },
    )
    yield _counter(
        "receipts",
        "Receipts applied to a delivery, bounces and complaints among them.",
        ["provider", "event"],
        {key: meter.receipts[key] for key in product([*settings.providers, *own], get_args(ReceiptEvent))},
    )
    texters = [*settings.channels["sms"].providers, *own] if "sms" in settings.channels else []
    segments = {(name,): meter.segments[name] for name in texters}
    yield _counter("sms_segments", "Segments of the texts that providers took.", ["provider"], segments)
    released = {(priority,): meter.released[priority] for priority in PRIORITIES}
    yield _counter("claims_released", "Claims given back because no call could start in time.", ["priority"], released)
    yield _counter("child_restarts", "Times that the child process was started again.", [], {(): meter.child_restarts})
    failing = {(stage,): stage in _troubled(service) for stage in {type(each).__name__ for each in service.stages}}
    yield _gauge("stage_failing", "1 while a background stage is failing, stuck or stopped.", ["stage"], failing)


def _troubled(service: Service) -> set[str]:
    troubled = [*(each for each in service.stages if each.failure), *(loop for loop in service.loops if loop.stuck)]
    return {*service.stopped_stages(), *(type(each).__name__ for each in troubled)}


def _of_store(tx: Transaction, runtime: Runtime) -> Iterator[Metric]:
    """What every node reports alike. Take the greatest across nodes."""
    lane, by_lane = (
        ["channel", "priority"],
        {(each.channel, each.priority): each for each in lanes.list_lanes(tx, runtime)},
    )
    yield _gauge("lane_depth", "Deliveries on their way.", lane, _field(by_lane, "depth"))
    yield _gauge("lane_oldest_age_seconds", "How long the first has been due.", lane, _field(by_lane, "oldest_age"))
    yield _gauge("lane_paused", "1 while an operator has paused the lane.", lane, _field(by_lane, "paused"))

    providers = {(each.name,): each for each in lanes.list_providers(tx, runtime)}
    yield _gauge(
        "provider_breaker_open", "1 while it is taken for down.", ["provider"], _field(providers, "breaker_open")
    )
    failing = {key: each.last_error is not None for key, each in providers.items()}
    yield _gauge("provider_failing", "1 from a call that fails until one is taken.", ["provider"], failing)
    yield _gauge("provider_paused", "1 while an operator has paused it.", ["provider"], _field(providers, "paused"))

    lags = {(priority,): _scheduler_lag(tx, priority) for priority in PRIORITIES}
    yield _gauge("scheduler_lag_seconds", "How long the first held delivery is overdue.", ["priority"], lags)
    yield _gauge("runs_waiting", "Runs that have a step to come.", [], {(): runs.waiting(tx)})
    wakes = {(priority,): runs.next_wake(tx, priority) or tx.now for priority in PRIORITIES}
    lags = {key: max(0, tx.now - at) / SECOND for key, at in wakes.items()}
    yield _gauge("run_lag_seconds", "How long the first run that is due has waited.", ["priority"], lags)
    yield _gauge("dead_letters", f"Dead deliveries, up to {gauges.MOST:,}.", [], {(): gauges.dead_letters(tx)})
    yield _gauge("alerts_active", "Alerts that Tidings itself has in force.", [], {(): len(events.active_alerts(tx))})
    yield from _of_webhooks(tx, runtime)


def _of_webhooks(tx: Transaction, runtime: Runtime) -> Iterator[Metric]:
    hooks = {(each.name,): each for each in webhooks.list_webhooks(tx, runtime)}
    backlogs = {(hook.name, each.priority): each for hook in hooks.values() for each in hook.backlog}
    name, labels, most = ["webhook"], ["webhook", "priority"], f"up to {gauges.MOST:,}"
    yield _gauge("webhook_depth", f"Events to be posted, {most}.", labels, _field(backlogs, "depth"))
    yield _gauge("webhook_oldest_age_seconds", "How long the first has waited.", labels, _field(backlogs, "oldest_age"))
    yield _gauge("webhook_dead_events", f"Events that ran out of tries, {most}.", name, _field(hooks, "dead"))
    yield _gauge("webhook_breaker_open", "1 while it is taken for down.", name, _field(hooks, "breaker_open"))


def _scheduler_lag(tx: Transaction, priority: Priority) -> float:
    return max(0, tx.now - (queue.next_wake(tx, priority) or tx.now)) / SECOND


def _field(views: Mapping[Any, object], name: str) -> dict[Any, float]:
    return {key: getattr(view, name) for key, view in views.items()}


def _sum(parts: Sequence[Histogram]) -> Histogram:
    counts = [sum(column) for column in zip(*(part.counts for part in parts), strict=True)]
    return Histogram(counts, sum(part.total for part in parts))


def _counter(name: str, help: str, labels: list[str], values: Mapping[Any, float]) -> Metric:
    metric = CounterMetricFamily(f"tidings_{name}", help, labels=labels)
    for key, value in values.items():
        metric.add_metric([each or "" for each in key], value)
    return metric


def _gauge(name: str, help: str, labels: list[str], values: Mapping[Any, float]) -> Metric:
    metric = GaugeMetricFamily(f"tidings_{name}", help, labels=labels)
    for key, value in values.items():
        metric.add_metric(key, float(value))
    return metric


def _histogram(name: str, help: str, labels: list[str], values: Mapping[Any, Histogram]) -> Metric:
    metric = HistogramMetricFamily(f"tidings_{name}", help, labels=labels)
    for key, each in values.items():
        metric.add_metric(key, list(zip(_EDGES, accumulate(each.counts), strict=True)), each.total / SECOND)
    return metric
