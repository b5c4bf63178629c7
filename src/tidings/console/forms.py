"""Keeps what is typed into a long form, so that it outlives a reload, the Back button and the session.

Such a form is posted to an address with `?draft=ID`. Its handler keeps the fields under that id, and redirects to a
page that shows them again. If the session has ended, the sign-in form carries the fields and keeps them instead.
"""

import secrets

from starlette.requests import Request

from tidings.api.http.forms import read_form
from tidings.api.http.routing import MB
from tidings.console.page_call import PageCall
from tidings.runtime.runtime import Runtime
from tidings.store.queries import forms
from tidings.store.queries.forms import Form

MAX_FORM = 16 * MB  # The largest template, percent-encoded.


async def read(request: Request, limit: int = MAX_FORM) -> dict[str, str]:
    """Browsers send each line break as CRLF."""
    return {name: str(value).replace("\r\n", "\n") for name, value in (await read_form(request, limit)).items()}


def typed(fields: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in fields.items() if name not in ("csrf", "once")}


def id_for(call: PageCall) -> str:
    """That of the page's address, or a new one."""
    return call.param("draft")[:100] or call.runtime.keyring.seal(b"form", secrets.token_bytes(8))


def issued_id(runtime: Runtime, request: Request) -> str | None:
    """The id in the address, if a page of ours gave it out. Only then is a large form read without a session."""
    id = request.query_params.get("draft", "")
    return id if runtime.keyring.unseal(b"form", id, bytes) else None


async def keep(
    call: PageCall, fields: dict[str, str], *, template: str | None = None, unsaved: bool = True, typing: bool = False
) -> str:
    """Returns the id. What was sent while `typing` may arrive late, and never replaces what its page then submitted."""
    page = call.field("once")
    form = Form(key_id=call.session.key.id, id=id_for(call), fields=fields, template=template, unsaved=unsaved)
    form.submitted_from = "" if typing else page
    await call.runtime.db.write(lambda tx: forms.keep(tx, form, unless_submitted_from=page if typing else None))
    return form.id


async def kept(call: PageCall) -> dict[str, str]:
    """The fields that the page's address names. There are none if it names none, or another key's."""
    form = await call.runtime.db.read(lambda tx: forms.get(tx, call.session.key.id, call.param("draft")))
    return form.fields if form else {}
