"""One-click unsubscribe and the preference page."""

from tidings.api.routing import Routes

routes = Routes("Unsubscribing")
