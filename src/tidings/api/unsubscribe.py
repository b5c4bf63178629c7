"""One-click unsubscribe (RFC 8058) and the preference page. A GET changes nothing: mail scanners follow links."""

from functools import partial
from typing import Any

from starlette.datastructures import FormData
from starlette.responses import RedirectResponse, Response

from tidings import web
from tidings.api.access import ANYONE
from tidings.api.forms import read_form
from tidings.api.routing import MB, Call, Routes
from tidings.model.users import EVERY, Choice, Suppression
from tidings.pipeline.core import Core
from tidings.pipeline.kinds import Kinds
from tidings.pipeline.recipients import consent
from tidings.pipeline.recipients.consent import Link
from tidings.pipeline.recipients.switches import flipped, kind_title, switches
from tidings.store import Transaction, suppressions, users

routes = Routes("End user")

SOURCE = "preference page"

_ACTIONS = ("unsubscribe", "save", "everything_off", "resubscribe")
_CHANNELS = {"sms": "Text", "inbox": "In-app"}
_PAGE = {"description": "A page.", "content": {"text/html": {}}}
_PAGES = {"responses": dict.fromkeys(("200", "400", "404"), _PAGE) | {"303": {"description": "Saved."}}}
_templates = web.environment()
_templates.filters["channel"] = lambda name: _CHANNELS.get(name, name.replace("_", " ").capitalize())


@routes("GET /u/{token}", ANYONE, openapi=_PAGES)
async def show_preference_page(call: Call, token: str) -> Response:
    """The preference page behind an unsubscribe link."""
    core = call.core
    if (link := consent.read_link(core, token)) is None:
        return _page("bad_link", 404)
    name, values = await core.db.read(lambda tx: _look(tx, core, link))
    done = call.request.query_params.get("done")
    return _page(name, link=link, done=done, title=partial(kind_title, core.settings), **values)


@routes("POST /u/{token}", ANYONE, openapi=_PAGES)
async def unsubscribe(call: Call, token: str) -> Response:
    """Takes `List-Unsubscribe=One-Click`, in either form encoding, and the preference page's own forms."""
    core = call.core
    if (link := consent.read_link(core, token)) is None:
        return _page("bad_link", 404)
    form = await read_form(call.request, MB)
    if form.get("List-Unsubscribe") == "One-Click":
        await core.db.write(lambda tx: consent.unsubscribe(tx, core, link, "one-click"))
        return _page("unsubscribed")  # RFC 8058 forbids a redirect.
    if (action := form.get("action")) not in _ACTIONS:
        return _page("bad_form", 400)
    await core.db.write(lambda tx: _act(tx, core, link, form))
    return RedirectResponse(f"?done={action}", 303)


def _look(tx: Transaction, core: Core, link: Link) -> tuple[str, dict[str, Any]]:
    if link.user_id is None:
        found = _suppression(tx, core, link.channel, link.address)
        return "address", {"stopped": found is not None, "can_undo": _is_own_doing(found)}
    if (user := users.by_id(tx, [link.user_id]).get(link.user_id)) is None:
        return "erased", {}
    table, channels = switches(tx, core, user), list(core.settings.channels)
    names = [name for name in consent.link_kinds(core.settings, Kinds(tx, core.settings), link) if name != EVERY]
    linked = [table[name] for name in names or table]
    return "user", {
        "names": names,
        "table": table,
        "channels": channels,
        "subscribed": any(each.on for row in linked for each in row if each.channel == link.channel),
        "always": [name for name in core.settings.kinds if name not in table],
        "blocked": [each for each in channels if _suppression(tx, core, each, user.profile.address_for(each))],
    }


def _act(tx: Transaction, core: Core, link: Link, form: FormData) -> None:
    action = form["action"]
    if action == "unsubscribe":
        consent.unsubscribe(tx, core, link, SOURCE)
    elif link.user_id is None:
        found = _suppression(tx, core, link.channel, link.address)
        if action == "resubscribe" and found and _is_own_doing(found):
            suppressions.remove(tx, found.key)
    else:
        was_on, now_on = ({str(name) for name in form.getlist(field)} for field in ("was_on", "on"))
        saved = flipped(core.settings, Kinds(tx, core.settings), was_on, now_on)
        choices = [Choice(EVERY, EVERY, enabled=False)] if action == "everything_off" else saved
        consent.choose_by_link(tx, core, link, choices, SOURCE)


def _suppression(tx: Transaction, core: Core, channel: str, address: str | None) -> Suppression | None:
    key = core.keyring.address(channel, address or "")
    return suppressions.by_key(tx, [key]).get(key)


def _is_own_doing(found: Suppression | None) -> bool:
    """A bounce, a complaint or an operator's block is not for this page to lift."""
    return found is not None and (found.reason, found.scope) == ("unsubscribed", "optional")


def _page(name: str, status: int = 200, **values: object) -> Response:
    # The style is inline, so that a proxy need expose nothing but /u/.
    style = web.inline_style("theme.css", "preferences.css")
    html = _templates.get_template(f"preferences/{name}.html").render(css=style.css, **values)
    return web.page(html, style.allowance, status)
