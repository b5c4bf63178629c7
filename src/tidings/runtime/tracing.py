"""A span for each call to a provider, in the trace of the request that asked for it."""

import os

import structlog

from tidings.model.ids import public_id
from tidings.model.messages import Outcome
from tidings.model.time import Instant
from tidings.rules.decisions import DeliveryContext

log = structlog.get_logger()

_ENDPOINTS = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
_NANOSECONDS = 1_000_000


class Tracer:
    """Spans are made once a call is over and exported on a thread, so a slow collector delays nothing."""

    def __init__(self) -> None:
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor

        resource = Resource.create({"service.name": os.environ.get("OTEL_SERVICE_NAME", "tidings")})
        self._provider = TracerProvider(resource=resource, shutdown_on_exit=False)
        self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        self._tracer = self._provider.get_tracer("tidings")

    def record(self, context: DeliveryContext, outcome: Outcome, began: Instant, ended: Instant) -> None:
        from opentelemetry.trace import SpanKind, StatusCode
        from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

        delivery, notification = context.delivery, context.notification
        attributes: dict[str, str | int] = {
            "tidings.notification": public_id("ntf", notification.id),
            "tidings.delivery": public_id("dlv", delivery.id),
            "tidings.kind": notification.kind,
            "tidings.priority": delivery.priority,
            "tidings.provider": delivery.provider or "",
            "tidings.attempt": delivery.attempts,
            "tidings.outcome": outcome.verdict,  # Not its detail, which may quote an address.
        }
        parent = TraceContextTextMapPropagator().extract({"traceparent": notification.options.traceparent or ""})
        span = self._tracer.start_span(
            f"send {delivery.channel}", parent, SpanKind.CLIENT, attributes, start_time=began * _NANOSECONDS
        )
        if outcome.verdict != "accepted":
            span.set_status(StatusCode.ERROR)
        span.end(ended * _NANOSECONDS)

    def close(self) -> None:
        """Blocks until what is buffered has been exported, or that has timed out."""
        self._provider.shutdown()


def open_tracer() -> Tracer | None:
    """One only where the environment names a collector."""
    if not any(map(os.environ.get, _ENDPOINTS)):
        return None
    try:
        return Tracer()
    except ImportError:
        # Clusters set these variables for every program, so this must not stop a start.
        log.warning("spans_not_exported", fix='pip install "tidings[otel]"')
        return None
