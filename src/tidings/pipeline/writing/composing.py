"""A notification's words on one channel. No body is stored: each use renders from the pinned version."""

from collections.abc import Sequence
from typing import Any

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


class Composer:
    """Reads what a batch of deliveries needs from the store, and can then render them without it."""

    def __init__(self, tx: Transaction, core: Core, cases: Sequence[Case]) -> None:
        self._core = core
        digests = [case for case in cases if case.notification.options.digest]
        self._sources = notifications.by_id(tx, {id for case in digests for id in case.delivery.notes.sources})
        ids = {case.notification.template_id for case in cases} | {each.template_id for each in self._sources.values()}
        self._templates = core.catalog.versions(tx, ids)

    def unsubscribe_url(self, case: Case) -> str:
        delivery = case.delivery
        address = delivery.address if delivery.user_id is None else None
        return link_url(self._core, Link(case.notification.kind, delivery.channel, delivery.user_id, address))

    def compose(self, case: Case, unsubscribe_url: str) -> Rendered:
        notification, delivery = case.notification, case.delivery
        if notification.data is None:
            raise RenderError("Its data has been erased.")
        if notification.template_id is None:
            return Rendered((notification.options.content or {})[delivery.channel], None)
        variables = _variables(notification, case.user, unsubscribe_url, delivery.notes.count or 1, self._items(case))
        template = self._templates[notification.template_id]
        return render(template, delivery.channel, variables, **_place(self._core.settings, case.user))

    def preview(self, case: Case) -> Rendered:
        """With a dead link of the true length: a reader must not be handed the means to change preferences."""
        base, _, token = self.unsubscribe_url(case).rpartition("/")
        return self.compose(case, f"{base}/{'x' * len(token)}")

    def _items(self, case: Case) -> list[Item]:
        if not case.notification.options.digest:
            return []
        sources = [self._sources[id] for id in case.delivery.notes.sources if id in self._sources]
        return [
            {
                "template": each.template_id and self._templates[each.template_id].name,
                "data": each.data,
                "created_at": to_text(each.created_at),
            }
            for each in sources
        ]


def try_rendering(
    settings: Settings, notification: Notification, template: Template, user: User | None, channels: list[str]
) -> None:
    """Raise now, while the sender is listening, whatever rendering would raise later."""
    variables = _variables(notification, user, settings.public_url, 1, [])
    place = _place(settings, user)
    for channel in channels:
        trial(template, channel, variables, **place)


def _variables(
    notification: Notification, user: User | None, unsubscribe_url: str, count: int, items: list[Item]
) -> dict[str, Any]:
    profile = user.profile if user else _NOBODY
    fields = {
        "id": user.id if user else None,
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


def _place(settings: Settings, user: User | None) -> dict[str, str]:
    profile, defaults = user.profile if user else _NOBODY, settings.defaults
    return {
        "locale": profile.locale or defaults.locale,
        "timezone": profile.timezone or defaults.timezone,
        "default_locale": defaults.locale,
    }
