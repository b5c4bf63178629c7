"""Showing messages: the frame that holds their HTML, and the sandbox's outbox."""

from starlette.responses import HTMLResponse, Response

from tidings.api.http.access import ADMIN, check_access
from tidings.api.http.paging import Paging
from tidings.console.page_call import PageCall
from tidings.console.routing import Pages
from tidings.model.problems import NotFound
from tidings.providers.capture import KEPT

pages = Pages()

OUTBOX_PAGE = 100

# Remote images stay out, so that looking at a message never counts as its recipient opening it.
_FRAME_HEADERS = {
    "Content-Security-Policy": "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; "
    "form-action 'none'; frame-ancestors 'self'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
}


@pages("POST /console/frame")
async def frame(call: PageCall) -> Response:
    """Pages post the HTML here, because `srcdoc` would inherit their ban on inline styles, which mail needs."""
    # A sandbox opens no windows, so this makes links do nothing instead of replacing the message.
    return HTMLResponse(call.field("html") + '<base target="_blank">', headers=_FRAME_HEADERS)


@pages("GET /console/outbox")
async def outbox(call: PageCall) -> Response:
    check_access(call.session.key, ADMIN)  # It shows login codes and working unsubscribe links.
    captured = [each for provider in call.captures for each in provider.messages]
    captured.sort(key=lambda each: (each[0], each[1].id), reverse=True)
    wanted = [each for each in captured if call.param("id") in ("", each[1].id)]
    if call.param("id") and not wanted:
        raise NotFound(f"That message is not in the outbox, which keeps the newest {KEPT} until a restart.")
    found = Paging(limit=OUTBOX_PAGE, cursor=call.paging().cursor).page_of(captured)
    return call.page(
        "outbox", found=found, chosen=next(iter(wanted if call.param("id") else found.items), None), kept=KEPT
    )
