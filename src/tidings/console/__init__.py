"""The operator's console."""

from starlette.routing import BaseRoute

from tidings.console import (
    activity,
    audiences,
    campaigns,
    dead_letters,
    door,
    editor,
    messages,
    not_found,
    notifications,
    overview,
    users,
    webhooks,
)
from tidings.console.sessions import sign_in_url
from tidings.service import Service

__all__ = ["pages", "sign_in_url"]

_SUBJECTS = (
    door,
    overview,
    notifications,
    messages,
    users,
    editor,
    audiences,
    campaigns,
    dead_letters,
    webhooks,
    activity,
)


def pages(service: Service) -> list[BaseRoute]:
    guarded = [route for each in (*_SUBJECTS, not_found) for route in each.pages.routes(service)]
    return [*door.open_routes(service.core), *guarded, not_found.Elsewhere()]
