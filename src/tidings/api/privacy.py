"""Export and erasure of a user."""

from tidings.api.routing import Routes

routes = Routes("Users")
