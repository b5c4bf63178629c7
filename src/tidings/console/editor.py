"""Templates: the list, the editor with its preview, versions, and test sends."""

from typing import Any

from msgspec import Struct
from starlette.responses import Response

from tidings.api import notifications, templates
from tidings.api.access import READ, check_access
from tidings.api.paging import Paging
from tidings.config.settings import INBOX
from tidings.console.display import pretty_json, segment
from tidings.console.drafts import Draft, parse_data
from tidings.console.routing import Pages
from tidings.console.visit import Flash, Visit
from tidings.model.addresses import parse_locale
from tidings.model.notifications import SendRequest
from tidings.model.parsing import decode
from tidings.model.problems import Conflict, Invalid, NotFound, Problem
from tidings.model.templates import Content
from tidings.model.views import TemplateView
from tidings.pipeline.core import Core
from tidings.pipeline.writing import previews
from tidings.rendering import sms_segments
from tidings.store import Transaction

pages = Pages()

VERSIONS_SHOWN = Paging(limit=25)
TO_A_USER = ("push", INBOX)


class Preview(Struct):
    sample: str
    content: Content | None = None
    error: str | None = None
    segments: int | None = None


@pages("GET /console/templates")
async def list_templates(visit: Visit) -> Response:
    return visit.page("templates", found=await visit.ask(templates.list_templates, visit.paging()))


@pages("GET /console/templates/{name}")
async def show(visit: Visit, name: str) -> Response:
    versions = (await visit.ask(templates.list_versions, name, VERSIONS_SHOWN)).items
    shown = next((each for each in versions if str(each.version) == visit.param("version")), versions[0])
    draft = Draft.of(shown, versions[0])
    draft.channel, draft.locale = visit.param("channel") or draft.channel, visit.param("locale")
    return await _editor(visit, draft, "", shown_version=shown.version)


@pages("GET /console/editor")
async def start(visit: Visit) -> Response:
    return await _editor(visit, Draft(channel=next(iter(visit.core.settings.channels), "email")), "")


@pages("POST /console/editor/preview")
async def refresh_preview(visit: Visit) -> Response:
    draft = _posted(visit)
    return visit.page("preview", draft=draft, preview=await _preview(visit, draft, visit.field("sample")))


@pages("POST /console/editor")
async def submit(visit: Visit) -> Response:
    """Every button of the editor. Whatever goes wrong, the page comes back with all that was typed."""
    draft, sample, action = _posted(visit), visit.field("sample"), visit.field("action")
    try:
        if action == "save":
            return await _save(visit, draft)
        if action == "test":
            return await _editor(visit, draft, sample, tested=await _send_test(visit, draft, sample))
        _turn_to_tab(visit, draft, action)
    except Problem as problem:
        return await _editor(visit, draft, sample, status=problem.status, flash=Flash("bad", problem.detail))
    return await _editor(visit, draft, sample)


def _posted(visit: Visit) -> Draft:
    draft = decode(visit.field("state").encode(), Draft)
    draft.write({name: visit.field(f"field.{name}") for name in draft.fields})
    draft.name, draft.kind = visit.field("name").strip(), visit.field("kind")
    return draft


def _turn_to_tab(visit: Visit, draft: Draft, action: str) -> None:
    draft.channel = visit.field("channel") or draft.channel
    if action == "add_locale":
        draft.locale = parse_locale(visit.field("new_locale"), "Language")
    elif "locale" in visit.form:
        draft.locale = visit.field("locale")


async def _save(visit: Visit, draft: Draft) -> Response:
    latest = next((each.version for each in await _versions(visit, draft.name)), 0)
    if latest and not draft.base:
        raise Conflict(f"There is a template `{draft.name}` already. Choose another name.")
    if latest not in (0, draft.base):
        draft.base = latest
        raise Conflict(f"Someone saved version {latest} while you were editing. Save again to replace it with yours.")
    saved = await visit.do(templates.put_template, name=draft.name, body=draft.document())
    path = f"/console/templates/{segment(saved.name)}?channel={segment(draft.channel)}&locale={segment(draft.locale)}"
    if saved.version == latest:
        return visit.done(path, "Nothing has changed, so there is no new version.")
    return visit.done(path, f"Saved as version {saved.version}, which new notifications now use.")


async def _send_test(visit: Visit, draft: Draft, sample: str) -> str:
    """Sends the preview itself, so that a change can be tried before it is live."""
    preview, recipient = await _preview(visit, draft, sample), visit.field("recipient").strip()
    if preview.content is None:
        raise Invalid(preview.error or f"There is nothing to send. Write the message for {draft.channel} first.")
    if not recipient:
        raise Invalid("Say whom to send the test to.")
    request = SendRequest(content={draft.channel: preview.content}, priority="transactional")
    if draft.channel in TO_A_USER:
        request.user = recipient
    else:
        request.to = {draft.channel: recipient}
    return (await visit.do(notifications.send, body=request)).id


async def _editor(visit: Visit, draft: Draft, sample: str, **values: Any) -> Response:
    settings, preview = visit.core.settings, await _preview(visit, draft, sample)
    versions = await _versions(visit, draft.name) if draft.base else []
    return visit.page(
        "editor",
        draft=draft,
        preview=preview,
        versions=versions,
        unsaved=not versions or _differs(draft, versions[0]),
        kinds=list(settings.kinds),
        channels=list(dict.fromkeys([*settings.channels, *draft.texts.get("", ()), draft.channel])),
        locales=list(dict.fromkeys(["", *draft.texts, draft.locale])),
        to_a_user=draft.channel in TO_A_USER,
        **values,
    )


def _differs(draft: Draft, saved: TemplateView) -> bool:
    try:
        return draft.document() != Draft.of(saved, saved).document()
    except Problem:
        return True


async def _versions(visit: Visit, name: str) -> list[TemplateView]:
    try:
        return (await visit.ask(templates.list_versions, name, VERSIONS_SHOWN)).items
    except NotFound:
        return []


async def _preview(visit: Visit, draft: Draft, sample: str) -> Preview:
    check_access(visit.session.key, READ)
    return await visit.core.db.read(lambda tx: _render(tx, visit.core, draft, sample), "bulk")


def _render(tx: Transaction, core: Core, draft: Draft, sample: str) -> Preview:
    preview = Preview(sample)
    if not (draft.has("", draft.channel) or draft.has(draft.locale, draft.channel)):
        return preview
    try:
        template = previews.unsaved(tx, core, draft.name or "untitled", draft.document())
        given = parse_data(sample, "The sample data")
        data = previews.with_samples(core.settings, template, given)
        preview.sample = sample if data == given else pretty_json(data)
        preview.content = previews.fill(core.settings, template, draft.channel, draft.locale, data)
    except Problem as problem:
        preview.error = problem.detail
    if preview.content and draft.channel == "sms":
        preview.segments = sms_segments(preview.content.text or "")
    return preview
