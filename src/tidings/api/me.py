"""What a browser or an app may do with a user token."""

from tidings.api.routing import Routes

routes = Routes("For the end user")
