"""Audiences and campaigns."""

from tidings.api.routing import Routes

routes = Routes("Campaigns")
