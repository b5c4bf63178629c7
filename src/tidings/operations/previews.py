"""Messages for an operator to look at: those that were sent, and drafts filled with sample data."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from tidings.config import Settings
from tidings.model.ids import public_id
from tidings.model.templates import Content, Template, TemplateDocument
from tidings.operations import samples
from tidings.pipeline.contexts import load_contexts
from tidings.pipeline.ledger import history
from tidings.rendering import Place, RenderError, blocks, render
from tidings.rules.decisions import is_sensitive
from tidings.runtime.kinds import Kinds
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import deliveries
from tidings.templates import authoring
from tidings.templates.composing import Composer

_SAMPLE_USER = {"id": "sample", "name": "Sam Sample", "email": "sam@example.com", "phone": "+12025550142"}


def as_sent(tx: Transaction, runtime: Runtime, id: str) -> dict[str, Content | str]:
    """By delivery: its message, or why there is none. It is rendered anew, for the user as they are now."""
    notification = history.get_notification(tx, id)
    made = deliveries.of_notifications(tx, [notification.id])[notification.id]
    if is_sensitive(Kinds(tx, runtime.settings).rules(notification.kind), made):
        return {}
    contexts = load_contexts(tx, runtime, made)
    composer, messages = Composer(tx, runtime, contexts), dict[str, Content | str]()
    for context in contexts:
        try:
            message: Content | str = composer.preview(context).content
        except RenderError as error:
            message = error.detail
        messages[public_id("dlv", context.delivery.id)] = message
    return messages


def unsaved(tx: Transaction, runtime: Runtime, name: str, document: TemplateDocument) -> Template:
    """Raises whatever saving it would."""
    checked = authoring.check(runtime.settings, name, document, runtime.catalog.partials(tx))
    return Template(0, name, 0, checked.document, checked.partials, from_file=False, created_at=tx.now)


def fill(settings: Settings, template: Template, channel: str, locale: str, data: Mapping[str, Any]) -> Content:
    """Unlike a send's, this `data` may set `user`, `count` and `items`, so that a digest can be tried.

    The locale "" stands for the template's own words, even if it has a translation into the default language.
    """
    defaults = settings.defaults
    if not locale:
        template, locale = replace(template, document=replace(template.document, locales={})), defaults.locale
    user = {**_SAMPLE_USER, "locale": locale, "timezone": defaults.timezone, "attributes": {}}
    count = len(data["items"]) if isinstance(data.get("items"), list) else 1
    variables = {"unsubscribe_url": f"{settings.public_url}/u/sample", "count": count, "items": [], **data}
    variables["user"] = user | data["user"] if isinstance(data.get("user"), dict) else user
    place = Place(locale=locale, timezone=defaults.timezone, default_locale=defaults.stated_locale)
    return render(template, channel, variables, **place).content


def for_a_test(content: Content) -> Content:
    """A test goes to the tester alone."""
    return replace(content, cc=None, bcc=None, blocks=content.blocks and blocks.unescaped(content.blocks))


def sample_for(tx: Transaction, runtime: Runtime, name: str) -> dict[str, Any]:
    return samples.made_up(authoring.get_template(tx, runtime.catalog, name), {})
