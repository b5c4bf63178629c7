"""For load balancers, supervisors and Prometheus. Every node serves these, whatever its roles."""

from msgspec import Struct
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.responses import Response

from tidings import descriptors
from tidings.api.http.access import ANYONE, READ
from tidings.api.http.routing import Call, Routes
from tidings.api.routes.metrics import exposition
from tidings.model.problems import Unavailable
from tidings.store import schema

routes = Routes("Health")

_TEXT = {"description": "Prometheus's text format.", "content": {"text/plain": {"schema": {"type": "string"}}}}


class Health(Struct):
    status: str


@routes("GET /healthz", ANYONE)
async def healthz(call: Call) -> Health:
    """The process is alive, and so is each of its stages. If not, a restart will help."""
    service = call.service
    for db in (call.runtime.db, call.runtime.spool):
        if db and db.fault:
            raise Unavailable(db.fault)
    if stopped := sorted({*service.stopped_stages(), *(type(loop).__name__ for loop in service.loops if loop.stuck)}):
        raise Unavailable(f"These stages have stopped: {', '.join(stopped)}. Restart the process.")
    return Health("ok")


@routes("GET /readyz", ANYONE)
async def readyz(call: Call) -> Health:
    """The process is alive and not stopping, the store answers, and the last step of each stage worked."""
    if call.service.stopping.is_set():
        raise Unavailable("This process is stopping. Send requests to another.")
    await healthz(call)
    if descriptors.have_run_out():
        raise Unavailable(descriptors.RUN_OUT)
    await call.runtime.db.read(schema.version, "transactional")
    if failing := sorted({type(stage).__name__ for stage in call.service.stages if stage.failure}):
        raise Unavailable(f"These stages are failing: {', '.join(failing)}. The log says why.")
    return Health("ok")


@routes("GET /metrics", READ, openapi={"responses": {"200": _TEXT}})
async def metrics(call: Call) -> Response:
    """Metrics for Prometheus."""
    return Response(await exposition(call.service), media_type=CONTENT_TYPE_PLAIN_0_0_4)
