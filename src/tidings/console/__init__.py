"""The operator's console."""

from starlette.routing import BaseRoute

from tidings.console import (
    activity,
    audiences,
    campaigns,
    dead_letters,
    editor,
    messages,
    not_found,
    notifications,
    overview,
    reports,
    segments,
    sign_in,
    single_sign_on,
    tenants,
    topics,
    users,
    webhooks,
    workflows,
)
from tidings.console.sessions import sign_in_url
from tidings.service import Service

__all__ = ["pages", "sign_in_url"]

_SUBJECTS = (
    sign_in,
    overview,
    notifications,
    messages,
    users,
    topics,
    tenants,
    editor,
    workflows,
    segments,
    audiences,
    campaigns,
    reports,
    dead_letters,
    webhooks,
    activity,
)


def pages(service: Service) -> list[BaseRoute]:
    guarded = [route for each in (*_SUBJECTS, not_found) for route in each.pages.routes(service)]
    unguarded = [*sign_in.open_routes(service.runtime), *single_sign_on.open_routes(service.runtime)]
    return [*unguarded, *guarded, not_found.Elsewhere()]
