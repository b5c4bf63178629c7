"""A notification's words on one channel. No body is stored: each use renders from the pinned version."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from tidings.config import Settings
from tidings.model.cells import Notation
from tidings.model.deliveries import MAX_ITEMS
from tidings.model.ids import notification_of, request_id
from tidings.model.notifications import Notification
from tidings.model.templates import Content, Template
from tidings.model.tenants import Branding
from tidings.model.time import Instant, to_text
from tidings.model.users import Profile, User
from tidings.recipients.consent import Link, checksum_of, link_url
from tidings.rendering import Place, Rendered, RenderError, address_of, render, render_copies, trial, with_cells
from tidings.rules.decisions import DeliveryContext
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import notifications

_NOBODY = Profile()
_SOME_LINK = "https://example.com/u/token"


class Item(Struct, array_like=True, gc=False):
    """One of the notifications that a digest carries."""

    template: str | None
    data: dict[str, Any] | None
    cells: dict[str, Notation] | None
    created_at: Instant

    def variables(self) -> dict[str, Any]:
        data = self.data and with_cells(self.data, self.cells)
        return {"template": self.template, "data": data, "created_at": to_text(self.created_at)}


class Brief(Struct, array_like=True, gc=False):
    """With its template, all that it takes to render one delivery."""

    notification: Notification
    channel: str
    address: str
    profile: Profile | None  # None where there is no user.
    count: int
    items: list[Item]
    can_unsubscribe: bool  # Whether it carries its link in a header too.
    copies: tuple[str, ...] | None = None  # The addresses that may have one. None until it has been claimed.
    branding: Branding | None = None

    @property
    def link(self) -> Link:
        sent = self.notification
        address = self.address if sent.options.to else None
        checksum = checksum_of(self.address) if self.channel == "email" and address is None else None
        id = None if self.channel == "sms" else sent.id
        return Link(sent.kind, self.channel, sent.user_id, address, checksum, id, sent.tenant, sent.options.topic)


class Composer:
    """Reads what a batch of deliveries needs from the store, so that they can be rendered without it."""

    def __init__(self, tx: Transaction, runtime: Runtime, contexts: Sequence[DeliveryContext]) -> None:
        self._runtime = runtime
        self.templates = runtime.catalog.versions(tx, {context.notification.template_id for context in contexts})
        merged = [
            context
            for context in contexts
            if context.notification.options.digest or context.notification.options.collapse_key
        ]
        self._items = self._read_items(tx, merged) if merged else {}

    def give_items(self, digest: DeliveryContext, items: Sequence[Notification]) -> None:
        """For a digest that is not stored."""
        self._items[digest.delivery.id] = [_item(each, self.templates.get(each.template_id or 0)) for each in items]

    def brief(self, context: DeliveryContext) -> Brief:
        delivery, notification = context.delivery, context.notification
        profile = context.user.profile if context.user else None
        items = self._items.get(delivery.id) or []
        can_unsubscribe = notification.priority != "transactional" and context.kind.optional
        count = delivery.notes.count or 1
        address, copies = delivery.address or "", delivery.notes.copies if delivery.attempts else None
        if copies:
            copies = tuple(each for each in copies if each not in delivery.notes.left_out)
        branding = (tenant := context.tenant) and Branding(tenant.id, tenant.name, tenant.data, tenant.sender)
        return Brief(notification, delivery.channel, address, profile, count, items, can_unsubscribe, copies, branding)

    def copies(self, context: DeliveryContext) -> list[str]:
        """The addresses that a mail's `cc` and `bcc` ask for."""
        notification = context.notification
        if notification.template_id is None:
            content = (notification.options.content or {}).get("email") or Content()
        elif (template := self.templates[notification.template_id]).document.has_copies:
            brief = self.brief(context)
            variables = _variables(notification, brief.profile, brief.branding, _SOME_LINK, brief.count, brief.items)
            try:
                content = render_copies(template, variables, **place_of(self._runtime.settings, brief.profile))
            except RenderError:  # Rendering the whole mail will fail in the same way, and record why.
                return []
        else:
            return []
        return list(map(address_of, content.copies))

    def preview(self, context: DeliveryContext) -> Rendered:
        """With a dead link of the true length: a reader must not be handed the means to change preferences."""
        settings, brief = self._runtime.settings, self.brief(context)
        link = link_url(settings.public_url, self._runtime.keyring.signing.current, brief.link)
        base, _, token = link.rpartition("/")
        return compose(settings, brief, self.templates, f"{base}/{'x' * len(token)}")

    def _read_items(self, tx: Transaction, contexts: list[DeliveryContext]) -> dict[int, list[Item]]:
        """By delivery. Items can be large, so they are read only for a template that may print them."""
        used = {id for context in contexts if (id := context.notification.template_id)}
        listing = {id for id in used if _mentions_items(self.templates[id])}
        contexts = [context for context in contexts if context.notification.template_id in listing]
        stored = notifications.by_id(
            tx, {notification_of(id) for context in contexts for id in context.delivery.notes.sources}
        )
        templates = self._runtime.catalog.versions(tx, used | {each.template_id for each in stored.values()})
        return {
            context.delivery.id: [
                _item(each, templates.get(each.template_id or 0)) for each in _listed(context, stored)
            ]
            for context in contexts
        }


def _mentions_items(template: Template) -> bool:
    return b"items" in msgspec.json.encode((template.document, template.partials))


def _listed(context: DeliveryContext, stored: Mapping[int, Notification]) -> list[Notification]:
    """A digest's items in the order that they came. A collapse's in the order of their requests, with its own last."""
    found = [each for id in context.delivery.notes.sources if (each := stored.get(notification_of(id)))]
    if not context.notification.options.digest:
        found = [*sorted(found, key=lambda each: request_id(each.id, each.origin_id)), context.notification]
    return [each for each in found if each.data is not None and not each.options.cancelled][:MAX_ITEMS]


def _item(notification: Notification, template: Template | None) -> Item:
    name = template.name if template else None
    return Item(name, notification.data, notification.options.cells, notification.created_at)


def compose(settings: Settings, brief: Brief, templates: Mapping[int, Template], unsubscribe_url: str) -> Rendered:
    notification = brief.notification
    if notification.data is None:
        raise RenderError("Its data has been erased.")
    if notification.template_id is None:
        rendered = Rendered((notification.options.content or {})[brief.channel], None)
    else:
        variables = _variables(notification, brief.profile, brief.branding, unsubscribe_url, brief.count, brief.items)
        template = templates[notification.template_id]
        rendered = render(template, brief.channel, variables, **place_of(settings, brief.profile))
    if brief.branding and brief.branding.sender and brief.channel == "email" and not rendered.content.sender:
        rendered.content = replace(rendered.content, sender=brief.branding.sender)
    if brief.copies is not None and ((content := rendered.content).cc or content.bcc):
        rendered.content = replace(content, cc=_among(content.cc, brief.copies), bcc=_among(content.bcc, brief.copies))
    return rendered


def _among(copies: list[str] | None, allowed: tuple[str, ...]) -> list[str] | None:
    return [each for each in copies or () if address_of(each) in allowed] or None


def try_rendering(
    settings: Settings,
    notification: Notification,
    template: Template,
    user: User | None,
    channels: list[str],
    tenant: Branding | None = None,
) -> None:
    """Raise now, while the sender is listening, whatever rendering would raise later."""
    profile = user.profile if user else None
    items = [_item(notification, template)] if notification.options.collapse_key else []
    variables = _variables(notification, profile, tenant, _SOME_LINK, 1, items)
    place = place_of(settings, profile)
    for channel in channels:
        trial(template, channel, variables, **place)


def _variables(
    notification: Notification,
    known: Profile | None,
    tenant: Branding | None,
    unsubscribe_url: str,
    count: int,
    items: list[Item],
) -> dict[str, Any]:
    return {
        **with_tenant(with_cells(notification.data or {}, notification.options.cells), tenant),
        "user": user_variables(notification.user_id, known),
        "unsubscribe_url": unsubscribe_url,
        "count": count,
        "items": items and [each.variables() for each in items],
    }


def with_tenant(data: Mapping[str, Any], tenant: Branding | None) -> Mapping[str, Any]:
    """A key `tenant` in the data wins."""
    return {"tenant": tenant.variables, **data} if tenant else data


def user_variables(user_id: str | None, known: Profile | None) -> dict[str, Any]:
    profile = known or _NOBODY
    return {
        "id": user_id if known else None,
        "name": profile.name,
        "email": profile.email,
        "phone": profile.phone,
        "locale": profile.locale,
        "timezone": profile.timezone,
        "attributes": with_cells(profile.attributes, profile.cells),
    }


def place_of(settings: Settings, known: Profile | None) -> Place:
    profile, defaults = known or _NOBODY, settings.defaults
    return {
        "locale": profile.locale or defaults.locale,
        "timezone": profile.timezone or defaults.timezone,
        "default_locale": defaults.stated_locale,
    }
