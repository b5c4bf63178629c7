"""Templates: the list, the editor, versions, and test sends."""

from contextlib import suppress
from urllib.parse import urlencode

from starlette.responses import RedirectResponse, Response

from tidings.api.http.access import ADMIN, READ, check_access
from tidings.api.http.paging import Paging
from tidings.api.routes import notifications, templates
from tidings.config.settings import INBOX
from tidings.console import forms, previewing, stories
from tidings.console.display import pretty_json, segment
from tidings.console.drafts import ANY_KIND, JSON_EXAMPLES, Draft, parse_data
from tidings.console.page_call import Flash, PageCall, with_flash
from tidings.console.routing import Pages
from tidings.model.addresses import parse_locale
from tidings.model.notifications import SendRequest
from tidings.model.parsing import convert
from tidings.model.problems import Conflict, Invalid, NotFound, Problem
from tidings.model.views import Page, TemplateView
from tidings.operations import previews, samples
from tidings.store.queries import forms as stored_forms
from tidings.templates import authoring

pages = Pages()

VERSIONS_SHOWN = 25
TO_A_USER = ("push", INBOX)


class PreviewFails(Invalid):
    """A save that is held back, until its author says that the sample data is to blame."""


@pages("GET /console/templates")
async def list_templates(call: PageCall) -> Response:
    return call.page(
        "templates",
        found=await call.ask(templates.list_templates, call.paging()),
        unsaved=await call.runtime.db.read(lambda tx: stored_forms.unsaved(tx, call.session.key.id)),
    )


@pages("GET /console/templates/{name}")
async def show(call: PageCall, name: str) -> Response:
    shown = current = await call.ask(templates.get_template, name)
    if call.param("version"):
        version = convert(call.param("version"), int, "version", from_text=True)
        [shown] = templates.describe([await call.runtime.db.read(lambda tx: authoring.get_version(tx, name, version))])
    draft = Draft.of(shown, current)
    if last := await call.runtime.db.read(lambda tx: stored_forms.latest_for(tx, call.session.key.id, name)):
        before = Draft.from_form(last.fields)
        draft.sample, draft.recipient = before.sample, before.recipient
    return await _editor(call, draft)


@pages("GET /console/editor")
async def show_draft(call: PageCall) -> Response:
    if not call.param("draft"):
        return await _editor(call, Draft(channel=next(iter(call.runtime.settings.channels), "email")))
    if not (fields := await forms.kept(call)):
        raise NotFound("There is no such draft. One is kept for 30 days, and only the key that wrote it can open it.")
    return await _editor(call, Draft.from_form(fields))


@pages("POST /console/editor/preview")
async def refresh_preview(call: PageCall) -> Response:
    draft = _posted(call)
    _, unsaved = await _keep(call, draft, typing=True)
    return call.page("preview", draft=draft, preview=await previewing.preview(call, draft), unsaved=unsaved)


@pages("POST /console/editor/discard")
async def discard(call: PageCall) -> Response:
    await call.runtime.db.write(lambda tx: stored_forms.discard(tx, call.session.key.id, call.field("id")))
    return call.done("/console/templates", "The draft is discarded.")


@pages("POST /console/editor")
async def submit(call: PageCall) -> Response:
    """Every button of the editor. Whatever goes wrong, the page comes back with all that was typed."""
    draft, action, query, flash = _posted(call), call.field("action"), dict[str, str](), None
    try:
        if action in ("save", "save_anyway"):
            return await _save(call, draft, anyway=action == "save_anyway")
        if action == "test":
            query["test"] = await _send_test(call, draft)
        elif action == "adopt":
            made_up = (await previewing.preview(call, draft)).made_up
            draft.sample = pretty_json(samples.merged(made_up, parse_data(draft.sample, "The sample data")))
            query["focus"] = "sample"
        else:
            query["focus"] = _turn_to_tab(call, draft, action)
    except Problem as problem:
        flash = Flash("bad", problem.detail)
        query |= {"anyway": "yes"} if isinstance(problem, PreviewFails) else {}
    id, _ = await _keep(call, draft)
    response = RedirectResponse(f"/console/editor?{_tab(draft, draft=id, **query)}", 303)
    return with_flash(call.runtime, response, flash) if flash else response


def _posted(call: PageCall) -> Draft:
    check_access(call.session.key, READ)
    return Draft.from_form(call.form)


async def _keep(call: PageCall, draft: Draft, *, typing: bool = False) -> tuple[str, bool]:
    """Returns its id, and whether it has changes that are not saved."""
    unsaved = draft.differs_from(await _current(call, draft.name) if draft.base else None)
    return await forms.keep(call, {"state": draft.state}, template=draft.name, unsaved=unsaved, typing=typing), unsaved


def _tab(open_in: Draft, /, **more: str) -> str:
    """The address names the tab, so that Back returns to the one before."""
    return urlencode({**more, "channel": open_in.channel, "locale": open_in.locale})


def _turn_to_tab(call: PageCall, draft: Draft, action: str) -> str:
    """Returns which row of tabs gets the focus."""
    if action == "add_locale":
        draft.locale = parse_locale(call.field("new_locale"), "Language")
        return "locale"
    draft.channel, draft.locale = call.field("channel") or draft.channel, call.form.get("locale", draft.locale)
    return next((name for name in ("channel", "locale") if name in call.form), "")


async def _save(call: PageCall, draft: Draft, *, anyway: bool) -> Response:
    check_access(call.session.key, ADMIN)
    if not draft.kind:
        raise Invalid("Choose a kind. It decides the message's priority, and whether users can turn it off.")
    _check_not_overtaken(draft, await _current(call, draft.name))
    if (failure := await previewing.first_failure(call, draft)) and not anyway:
        raise PreviewFails(f"It was not saved, since its preview fails. {failure}")
    saved = await call.do(templates.put_template, name=draft.name, body=draft.document())
    is_new, draft.base, draft.older = saved.version != draft.base, saved.version, 0
    await _keep(call, draft)
    path = f"/console/templates/{segment(saved.name)}?{_tab(draft)}"
    if not is_new:
        return call.done(path, "Nothing has changed, so there is no new version.", "warn")
    news = f"Saved as version {saved.version}, which new notifications now use."
    return call.done(path, f"{news} Its preview still fails.", "warn") if failure else call.done(path, news)


def _check_not_overtaken(draft: Draft, current: TemplateView | None) -> None:
    """A version that equals the draft is no conflict: it is what the first of two clicks on Save has made."""
    if current is None or current.version == draft.base or not draft.differs_from(current):
        return
    if not draft.base:
        raise Conflict(f"There is a template `{draft.name}` already. Choose another name.")
    draft.base = current.version
    raise Conflict(f"Someone saved version {draft.base} while you were editing. Save again to replace it with yours.")


async def _send_test(call: PageCall, draft: Draft) -> str:
    """Sends the preview itself, so that a change can be tried before it is live."""
    preview = await previewing.preview(call, draft)
    if preview.content is None:
        raise Invalid(preview.error or f"There is nothing to send. Write the message for {draft.channel} first.")
    if not draft.recipient:
        raise Invalid("Say whom to send the test to.")
    request = SendRequest(content={draft.channel: previews.for_a_test(preview.content)}, priority="transactional")
    if draft.channel in TO_A_USER:
        request.user = draft.recipient
    else:
        request.to = {draft.channel: draft.recipient}
    return (await call.do(notifications.send, body=request)).id


async def _editor(call: PageCall, draft: Draft) -> Response:
    settings, form_id = call.runtime.settings, forms.id_for(call)
    if call.param("channel") or call.param("locale"):
        draft.channel, draft.locale = call.param("channel") or draft.channel, call.param("locale")
    preview, versions = await previewing.preview(call, draft), Page[TemplateView]([], None)
    if current := await _current(call, draft.name) if draft.base else None:
        paging = Paging(limit=VERSIONS_SHOWN, cursor=call.paging().cursor)
        versions = await call.ask(templates.list_versions, draft.name, paging)
    return call.page(
        "editor",
        draft=draft,
        form_id=form_id,
        address=f"/console/editor?{_tab(draft, draft=form_id)}",
        preview=preview,
        current=current,
        versions=versions,
        unsaved=draft.differs_from(current),
        kinds=[each for each in dict.fromkeys([*settings.kinds, draft.kind]) if each not in ("", ANY_KIND)],
        any_kind=ANY_KIND,
        examples=JSON_EXAMPLES,
        channels=list(dict.fromkeys([*settings.channels, *draft.texts.get("", ()), draft.channel])),
        locales=list(dict.fromkeys(["", *draft.texts, draft.locale])),
        to_a_user=draft.channel in TO_A_USER,
        test=await stories.of_test(call),
    )


async def _current(call: PageCall, name: str) -> TemplateView | None:
    with suppress(NotFound):
        return await call.ask(templates.get_template, name)
    return None
