"""A notification's words on one channel. No body is stored: each use renders from the pinned version."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct

from tidings.config import Settings
from tidings.model.notifications import Notification
from tidings.model.templates import Template
from tidings.model.time import to_text
from tidings.model.users import Profile, User
from tidings.pipeline.core import Core
from tidings.pipeline.recipients.consent import Link, link_url
from tidings.rendering import Rendered, RenderError, render, trial
from tidings.rules.decisions import Case
from tidings.store import Transaction, notifications

Item = dict[str, Any]

_NOBODY = Profile()
_SOME_LINK = "https://example.com/u/token"


class Brief(Struct, array_like=True, gc=False):
    """With its template, all that it takes to render one delivery."""

    notification: Notification
    channel: str
    address: str
    profile: Profile | None  # None where there is no user.
    count: int
    items: list[Item]
    can_unsubscribe: bool  # Whether it carries its link in a header too.

    @property
    def link(self) -> Link:
        sent = self.notification
        return Link(sent.kind, self.channel, sent.user_id, self.address if sent.options.to else None)


class Composer:
    """Reads what a batch of deliveries needs from the store, so that they can be rendered without it."""

    def __init__(self, tx: Transaction, core: Core, cases: Sequence[Case]) -> None:
        self._core = core
        digests = [case for case in cases if case.notification.options.digest]
        self._sources = notifications.by_id(tx, {id for case in digests for id in case.delivery.notes.sources})
        ids = {case.notification.template_id for case in cases} | {each.template_id for each in self._sources.values()}
        self.templates = core.catalog.versions(tx, ids)

    def brief(self, case: Case) -> Brief:
        delivery, notification = case.delivery, case.notification
        profile = case.user.profile if case.user else None
        items = self._items(case) if notification.options.digest else []
        can_unsubscribe = notification.priority != "transactional" and case.kind.optional
        count = delivery.notes.count or 1
        return Brief(notification, delivery.channel, delivery.address or "", profile, count, items, can_unsubscribe)

    def preview(self, case: Case) -> Rendered:
        """With a dead link of the true length: a reader must not be handed the means to change preferences."""
        settings, brief = self._core.settings, self.brief(case)
        link = link_url(settings.public_url, self._core.keyring.signing.current, brief.link)
        base, _, token = link.rpartition("/")
        return compose(settings, brief, self.templates, f"{base}/{'x' * len(token)}")

    def _items(self, case: Case) -> list[Item]:
        sources = [self._sources[id] for id in case.delivery.notes.sources if id in self._sources]
        return [
            {
                "template": each.template_id and self.templates[each.template_id].name,
                "data": each.data,
                "created_at": to_text(each.created_at),
            }
            for each in sources
        ]


def compose(settings: Settings, brief: Brief, templates: Mapping[int, Template], unsubscribe_url: str) -> Rendered:
    notification = brief.notification
    if notification.data is None:
        raise RenderError("Its data has been erased.")
    if notification.template_id is None:
        return Rendered((notification.options.content or {})[brief.channel], None)
    variables = _variables(notification, brief.profile, unsubscribe_url, brief.count, brief.items)
    return render(templates[notification.template_id], brief.channel, variables, **_place(settings, brief.profile))


def try_rendering(
    settings: Settings, notification: Notification, template: Template, user: User | None, channels: list[str]
) -> None:
    """Raise now, while the sender is listening, whatever rendering would raise later."""
    profile = user.profile if user else None
    variables = _variables(notification, profile, _SOME_LINK, 1, [])
    place = _place(settings, profile)
    for channel in channels:
        trial(template, channel, variables, **place)


def _variables(
    notification: Notification, known: Profile | None, unsubscribe_url: str, count: int, items: list[Item]
) -> dict[str, Any]:
    profile = known or _NOBODY
    fields = {
        "id": notification.user_id if known else None,
        "name": profile.name,
        "email": profile.email,
        "phone": profile.phone,
        "locale": profile.locale,
        "timezone": profile.timezone,
        "attributes": profile.attributes,
    }
    return {
        **(notification.data or {}),
        "user": fields,
        "unsubscribe_url": unsubscribe_url,
        "count": count,
        "items": items,
    }


def _place(settings: Settings, known: Profile | None) -> dict[str, str]:
    profile, defaults = known or _NOBODY, settings.defaults
    return {
        "locale": profile.locale or defaults.locale,
        "timezone": profile.timezone or defaults.timezone,
        "default_locale": defaults.locale,
    }
