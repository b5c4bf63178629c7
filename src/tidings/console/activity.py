"""The record of what operators have done."""

from starlette.responses import Response

from tidings.api.access import ADMIN, check_access
from tidings.console.routing import Pages
from tidings.console.visit import Visit
from tidings.store import operators

pages = Pages()


@pages("GET /console/activity")
async def show(visit: Visit) -> Response:
    check_access(visit.session.key, ADMIN)
    paging = visit.paging()
    found = await visit.core.db.read(lambda tx: operators.actions(tx, paging.last_number(), paging.fetch))
    return visit.page("activity", found=paging.page(found, lambda action: action.id, list))
