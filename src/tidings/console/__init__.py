"""The operator's console."""

from starlette.routing import BaseRoute

from tidings.console.sessions import sign_in_url
from tidings.service import Service

__all__ = ["pages", "sign_in_url"]


def pages(service: Service) -> list[BaseRoute]:
    return []
