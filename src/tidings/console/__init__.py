"""The operator's console."""

from starlette.routing import BaseRoute

from tidings.console import (
    activity,
    campaigns,
    dead_letters,
    door,
    editor,
    messages,
    notifications,
    overview,
    users,
    webhooks,
)
from tidings.console.sessions import sign_in_url
from tidings.service import Service

__all__ = ["pages", "sign_in_url"]

_SUBJECTS = (door, overview, notifications, messages, users, editor, campaigns, dead_letters, webhooks, activity)


def pages(service: Service) -> list[BaseRoute]:
    return [*door.open_routes(service.core), *(route for each in _SUBJECTS for route in each.pages.routes(service))]
