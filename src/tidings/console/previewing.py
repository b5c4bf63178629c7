"""A draft as its reader would see it, filled with its sample data and with values made up for the rest."""

from typing import Any

from msgspec import Struct

from tidings.api.http.access import READ, check_access
from tidings.console.drafts import Draft, parse_data
from tidings.console.page_call import PageCall
from tidings.model.problems import Problem
from tidings.model.templates import Content, Template
from tidings.operations import previews, samples
from tidings.rendering import sms_segments
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction


class Preview(Struct):
    made_up: dict[str, Any] = {}  # Made anew each time, so that a half-typed name leaves nothing behind.
    content: Content | None = None
    error: str | None = None
    segments: int | None = None


async def preview(call: PageCall, draft: Draft) -> Preview:
    """Of the channel and language that are open."""
    check_access(call.session.key, READ)
    return await call.runtime.db.read(lambda tx: _preview(tx, call.runtime, draft), "bulk")


async def first_failure(call: PageCall, draft: Draft) -> str | None:
    """Why any of its channels and languages cannot be previewed. A fault that would refuse a save is raised."""

    def work(tx: Transaction) -> str | None:
        template = previews.unsaved(tx, call.runtime, draft.name, draft.document())
        try:
            data = _data(template, draft)[1]
            for locale, channels in {"": template.document.channels, **template.document.locales}.items():
                for channel in channels:
                    previews.fill(call.runtime.settings, template, channel, locale, data)
        except Problem as problem:
            return problem.detail
        return None

    return await call.runtime.db.read(work, "bulk")


def _preview(tx: Transaction, runtime: Runtime, draft: Draft) -> Preview:
    result = Preview()
    if not (draft.has("", draft.channel) or draft.has(draft.locale, draft.channel)):
        return result
    try:
        template = previews.unsaved(tx, runtime, draft.name or "untitled", draft.document())
        result.made_up, data = _data(template, draft)
        result.content = previews.fill(runtime.settings, template, draft.channel, draft.locale, data)
    except Problem as problem:
        result.error = problem.detail
    if result.content and draft.channel == "sms":
        result.segments = sms_segments(result.content.text or "")
    return result


def _data(template: Template, draft: Draft) -> tuple[dict[str, Any], dict[str, Any]]:
    """What is made up, and all of it."""
    given = parse_data(draft.sample, "The sample data")
    made_up = samples.made_up(template, given)
    return made_up, samples.merged(made_up, given)
