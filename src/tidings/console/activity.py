"""The record of what operators have done."""

from starlette.responses import Response

from tidings.api.access import ADMIN, check_access
from tidings.console.display import segment
from tidings.console.routing import Pages
from tidings.console.visit import Visit
from tidings.model.ids import public_id
from tidings.pipeline.recipients import lookup
from tidings.store import keys, operators
from tidings.store.operators import Action

pages = Pages()


@pages("GET /console/activity")
async def show(visit: Visit) -> Response:
    check_access(visit.session.key, ADMIN)
    paging, targets = visit.paging(), _targets(visit, visit.param("about"))
    found = await visit.core.db.read(lambda tx: operators.actions(tx, targets, paging.last_number(), paging.fetch))
    return visit.page(
        "activity",
        found=paging.page(found, lambda action: action.id, list),
        page_of=_page_of,
        key_names={public_id("key", key.id): key.name for key in await visit.core.db.read(keys.every)},
    )


def _targets(visit: Visit, about: str) -> list[str]:
    """No address is recorded, but the id of its suppression can be worked out from it."""
    return [about, *(public_id("sup", key) for key in lookup.suppression_keys(visit.core, about))] if about else []


def _page_of(action: Action) -> str:
    """Where its target can be seen. What has no page of its own leads to its other entries."""
    name, target = action.action, segment(action.target)
    if name == "put_template":
        return f"/console/templates/{target}?version={''.join(filter(str.isdigit, action.detail))}"
    if name == "replay_events":
        return f"/console/webhooks/{target}"
    if name.endswith(("_lane", "_provider")):
        return "/"
    if action.target.startswith(("ntf_", "dlv_", "cmp_", "aud_")) and not name.startswith("delete_"):
        return f"/console/notifications?q={target}"
    return f"?about={target}"
