"""Messages for an operator to look at: those that were sent, and drafts filled with sample data."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from tidings.config import Settings
from tidings.model.ids import public_id
from tidings.model.templates import Content, Template, TemplateDocument
from tidings.pipeline.cases import load_cases
from tidings.pipeline.core import Core
from tidings.pipeline.kinds import Kinds
from tidings.pipeline.recording import history
from tidings.pipeline.writing import authoring
from tidings.pipeline.writing.composing import Composer
from tidings.rendering import Place, RenderError, render
from tidings.store import Transaction, deliveries

MAX_GUESSES = 40

_SAMPLE_USER = {"id": "sample", "name": "Sam Sample", "email": "sam@example.com", "phone": "+12025550142"}
_SAMPLE_VALUES = (42, "2030-01-31T09:00:00Z", "USD")
_PATH = re.compile(r"\w+(\.\w+)*")


def as_sent(tx: Transaction, core: Core, id: str) -> dict[str, Content | str]:
    """By delivery: its message, or why there is none. It is rendered anew, for the user as they are now."""
    notification = history.get_notification(tx, id)
    made = deliveries.of_notifications(tx, [notification.id])[notification.id]
    if Kinds(tx, core.settings).rules(notification.kind).sensitive or any(each.notes.sensitive for each in made):
        return {}
    cases = load_cases(tx, core, made)
    composer, messages = Composer(tx, core, cases), dict[str, Content | str]()
    for case in cases:
        try:
            message: Content | str = composer.preview(case).content
        except RenderError as error:
            message = error.detail
        messages[public_id("dlv", case.delivery.id)] = message
    return messages


def unsaved(tx: Transaction, core: Core, name: str, document: TemplateDocument) -> Template:
    """Raises whatever saving it would."""
    checked = authoring.check(core.settings, name, document, core.catalog.partials(tx))
    return Template(0, name, 0, checked.document, checked.partials, from_file=False, created_at=tx.now)


def fill(settings: Settings, template: Template, channel: str, locale: str, data: Mapping[str, Any]) -> Content:
    """Unlike a send's, this `data` may set `user`, `count` and `items`, so that a digest can be tried."""
    defaults = settings.defaults
    locale = locale or defaults.locale
    user = {**_SAMPLE_USER, "locale": locale, "timezone": defaults.timezone, "attributes": {}}
    variables = {"unsubscribe_url": f"{settings.public_url}/u/sample", "count": 1, "items": [], **data}
    variables["user"] = user | data["user"] if isinstance(data.get("user"), dict) else user
    place = Place(locale=locale, timezone=defaults.timezone, default_locale=defaults.stated_locale)
    return render(template, channel, variables, **place).content


def sample_for(tx: Transaction, core: Core, name: str) -> dict[str, Any]:
    return with_samples(core.settings, authoring.get_template(tx, core.catalog, name), {})


def with_samples(settings: Settings, template: Template, data: Mapping[str, Any]) -> dict[str, Any]:
    """Adds a value for each variable that rendering turns out to need: the first kind of value that it takes."""
    filled = dict(data)
    error = _first_error(settings, template, filled)
    for _ in range(MAX_GUESSES):
        if not (error and (path := error.variable) and _PATH.fullmatch(path)):
            break
        for value in _guesses(template, path):
            guess = _with_value(filled, path.split("."), value)
            error = _first_error(settings, template, guess)
            if error is None or error.variable not in (None, path):
                filled = guess
                break
        else:
            break
    return filled


def _guesses(template: Template, path: str) -> Iterator[object]:
    sources = msgspec.json.encode([template.document, template.partials]).decode()
    if re.search(rf"\bfor [\w, ]+ in {re.escape(path)}\b", sources):
        yield []
    yield f"[{path}]"
    yield from _SAMPLE_VALUES


def _first_error(settings: Settings, template: Template, data: Mapping[str, Any]) -> RenderError | None:
    try:
        for locale, channels in {"": template.document.channels, **template.document.locales}.items():
            for channel in channels:
                fill(settings, template, channel, locale, data)
    except RenderError as error:
        return error
    return None


def _with_value(data: object, path: list[str], value: object) -> dict[str, Any]:
    inner = dict(data) if isinstance(data, dict) else {}
    return inner | {path[0]: _with_value(inner.get(path[0]), path[1:], value) if path[1:] else value}
