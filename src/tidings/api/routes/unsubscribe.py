"""One-click unsubscribe (RFC 8058) and the preference page. A GET changes nothing: mail scanners follow links."""

import msgspec
from starlette.datastructures import FormData
from starlette.responses import RedirectResponse, Response

from tidings.api.http.access import ANYONE
from tidings.api.http.forms import read_form
from tidings.api.http.routing import MB, Call, Routes
from tidings.api.routes.link_pages import link_page
from tidings.model.ids import digest
from tidings.pipeline.feedback import engagement
from tidings.recipients import consent, preference_page
from tidings.recipients.consent import Link
from tidings.recipients.preference_page import GuestPage, NoUserPage, Page, UserPage
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import tenants

routes = Routes("End user")

_ACTIONS = ("unsubscribe", "save", "everything_off", "resubscribe", "stop_following")
_TEMPLATES = {GuestPage: "guest", NoUserPage: "no_user", UserPage: "user"}
_PAGE = {"description": "A page.", "content": {"text/html": {}}}
_PAGES = {"responses": dict.fromkeys(("200", "400", "404", "4XX", "5XX"), _PAGE) | {"303": {"description": "Saved."}}}


@routes("GET /u/{token}", ANYONE, openapi=_PAGES)
async def show_preference_page(call: Call, token: str) -> Response:
    """The preference page behind an unsubscribe link."""
    runtime, request = call.runtime, call.request
    if (link := consent.read_link(runtime, token)) is None:
        return link_page(request, runtime.settings, "bad_link", 404)
    page, sender = await runtime.db.read(lambda tx: (preference_page.look(tx, runtime, link), _sender(tx, link)))
    is_done = request.query_params.get("done") == _fingerprint(page)
    values = {"link": link, "page": page, "address": page.address, "is_done": is_done, **sender}
    return link_page(request, runtime.settings, _TEMPLATES[type(page)], locale=_locale(page), values=values)


@routes("POST /u/{token}", ANYONE, openapi=_PAGES)
async def unsubscribe(call: Call, token: str) -> Response:
    """Takes `List-Unsubscribe=One-Click`, in either form encoding, and the preference page's own forms."""
    runtime, request = call.runtime, call.request
    if (link := consent.read_link(runtime, token)) is None:
        return link_page(request, runtime.settings, "bad_link", 404)
    form = await read_form(request, MB)
    if form.get("List-Unsubscribe") == "One-Click":
        await runtime.db.write(lambda tx: _unsubscribe(tx, runtime, link, "one-click"))
        return link_page(request, runtime.settings, "unsubscribed")  # RFC 8058 forbids a redirect.
    if (action := form.get("action")) not in _ACTIONS:
        return link_page(request, runtime.settings, "bad_form", 400)
    page = await runtime.db.write(lambda tx: _act(tx, runtime, link, form))
    # That something is off shows in the page itself. Other results are confirmed, for as long as they stand.
    return RedirectResponse(f"?done={_fingerprint(page)}" if action in ("save", "resubscribe") else "?", 303)


def _act(tx: Transaction, runtime: Runtime, link: Link, form: FormData) -> Page:
    match form["action"]:
        case "unsubscribe":
            _unsubscribe(tx, runtime, link, preference_page.SOURCE)
        case "stop_following":
            preference_page.stop_following(tx, link)
            engagement.unsubscribed(tx, runtime, link)
        case "resubscribe":
            preference_page.resubscribe(tx, runtime, link, str(form.get("channel", link.channel)))
        case "everything_off":
            preference_page.turn_everything_off(tx, runtime, link)
            engagement.unsubscribed(tx, runtime, link)
        case "save":
            was_on, now_on = ({str(name) for name in form.getlist(field)} for field in ("was_on", "on"))
            preference_page.save(tx, runtime, link, was_on, now_on)
            if f"{link.kind}/{link.channel}" in was_on - now_on:
                engagement.unsubscribed(tx, runtime, link)
            preference_page.save_frequencies(tx, runtime, link, _frequencies(form, now_on - was_on))
    return preference_page.look(tx, runtime, link)


def _unsubscribe(tx: Transaction, runtime: Runtime, link: Link, source: str) -> None:
    consent.unsubscribe(tx, runtime, link, source)
    engagement.unsubscribed(tx, runtime, link)


def _sender(tx: Transaction, link: Link) -> dict[str, str]:
    """A tenant's page has its name, so that its reader sees which choices these are."""
    tenant = tenants.by_id(tx, [link.tenant]).get(link.tenant)
    return {"sender": tenant.variables["name"]} if tenant else {}


def _frequencies(form: FormData, turned_on: set[str]) -> dict[str, str]:
    """By kind, those that were changed. A channel that has just been turned on gets the one that is shown."""
    shown = {name.removeprefix("digest/"): str(value) for name, value in form.items() if name.startswith("digest/")}
    renewed = {name.partition("/")[0] for name in turned_on}
    return {kind: value for kind, value in shown.items() if value != form.get(f"was_digest/{kind}") or kind in renewed}


def _fingerprint(page: Page) -> str:
    """Short, so that it gives away nothing of the page."""
    return f"{digest(msgspec.json.encode(page)) & 0xFFFFFF:06x}"


def _locale(page: Page) -> str | None:
    return page.locale if isinstance(page, UserPage) else None
