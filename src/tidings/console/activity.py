"""The record of what operators have done."""

from starlette.responses import Response

from tidings.api.http.access import ADMIN, check_access
from tidings.console.display import segment
from tidings.console.page_call import PageCall
from tidings.console.routing import Pages
from tidings.model.ids import public_id
from tidings.recipients import lookup
from tidings.store.queries import keys, operators
from tidings.store.queries.operators import Action

pages = Pages()


@pages("GET /console/activity")
async def show(call: PageCall) -> Response:
    check_access(call.session.key, ADMIN)
    paging, targets = call.paging(), _targets(call, call.param("about"))
    found = await call.runtime.db.read(lambda tx: operators.actions(tx, targets, paging.last_number(), paging.fetch))
    return call.page(
        "activity",
        found=paging.page(found, lambda action: action.id, list),
        page_of=_page_of,
        key_names={public_id("key", key.id): key.name for key in await call.runtime.db.read(keys.every)},
    )


def _targets(call: PageCall, about: str) -> list[str]:
    """No address is recorded, but the id of its suppression can be worked out from it."""
    return [about, *(public_id("sup", key) for key in lookup.suppression_keys(call.runtime, about))] if about else []


def _page_of(action: Action) -> str:
    """Where its target can be seen. What has no page of its own leads to its other entries."""
    name, target = action.action, segment(action.target)
    if name == "put_template":
        return f"/console/templates/{target}?version={''.join(filter(str.isdigit, action.detail))}"
    if name == "replay_events":
        return f"/console/webhooks/{target}"
    if name.endswith("_tenant_provider"):
        return f"/console/tenants/{segment(action.target.partition('/')[0])}"
    if name.endswith(("_lane", "_provider")):
        return "/"
    if action.target.startswith(("ntf_", "dlv_", "cmp_", "aud_", "run_", "brd_")) and not name.startswith("delete_"):
        return f"/console/notifications?q={target}"
    return f"?about={target}"
