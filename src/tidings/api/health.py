"""For load balancers and supervisors."""

from msgspec import Struct

from tidings.api.access import ANYONE
from tidings.api.routing import Call, Routes
from tidings.model.problems import Unavailable
from tidings.store import schema

routes = Routes("Health")


class Health(Struct):
    status: str


@routes("GET /healthz", ANYONE)
async def healthz(call: Call) -> Health:
    """The process is alive, and so is each of its stages."""
    if stopped := call.service.stopped_stages():
        raise Unavailable(f"These stages have stopped: {', '.join(stopped)}. Restart the process.")
    return Health("ok")


@routes("GET /readyz", ANYONE)
async def readyz(call: Call) -> Health:
    """The store answers, and the last step of each stage worked."""
    await call.core.db.read(schema.version, "transactional")
    if failing := sorted({type(loop).__name__ for loop in call.service.loops if loop.failure}):
        raise Unavailable(f"These stages are failing: {', '.join(failing)}. The log says why.")
    return Health("ok")
