"""What both clients can do with topics and broadcasts."""

from collections.abc import Iterable
from typing import Literal

from tidings.client.connection import Connection, path
from tidings.client.plans import Pages, Plan, listing, operation
from tidings.model.notifications import MAX_EXCEPT
from tidings.model.topics import BroadcastView, SubscriberView, SubscriptionView, TopicView

Users = str | int | Iterable[str | int]


class TopicOperations:
    _api: Connection

    @operation
    def subscribe(self, topic: str, users: Users, *, tenant: str | int | None = None) -> Plan[TopicView]:
        """Add one known user or any number, 1,000 to a request. Doing it again changes nothing."""
        return self._change(topic, "add", users, tenant)

    @operation
    def unsubscribe(self, topic: str, users: Users, *, tenant: str | int | None = None) -> Plan[TopicView]:
        """Remove one subscriber or any number. What has not left for them yet is skipped."""
        return self._change(topic, "remove", users, tenant)

    @listing
    def list_topics(self, *, tenant: str | int | None = None) -> Pages[TopicView]:
        """A tenant's, or else those that have no tenant."""
        return self._api.pages("/v1/topics", TopicView, {"tenant": tenant})

    @listing
    def list_subscribers(self, topic: str, *, tenant: str | int | None = None) -> Pages[SubscriberView]:
        return self._api.pages(path("/v1/topics/{}/subscribers", topic), SubscriberView, {"tenant": tenant})

    @listing
    def list_user_topics(self, user: str | int, *, tenant: str | int | None = None) -> Pages[SubscriptionView]:
        """Those that a user follows: in one tenant, or else in all."""
        return self._api.pages(path("/v1/users/{}/topics", user), SubscriptionView, {"tenant": tenant})

    @operation
    def get_broadcast(self, id: str) -> Plan[BroadcastView]:
        return self._api.call("GET", path("/v1/broadcasts/{}", id), BroadcastView)

    @listing
    def list_broadcasts(self, *, topic: str | None = None, tenant: str | int | None = None) -> Pages[BroadcastView]:
        """Newest first."""
        return self._api.pages("/v1/broadcasts", BroadcastView, {"topic": topic, "tenant": tenant})

    @operation
    def cancel_broadcast(self, id: str) -> Plan[BroadcastView]:
        """Cancel what has not left yet."""
        return self._api.call("POST", path("/v1/broadcasts/{}/cancel", id), BroadcastView, repeatable=True)

    def _change(
        self, topic: str, how: Literal["add", "remove"], users: Users, tenant: str | int | None
    ) -> Plan[TopicView]:
        ids = [users] if isinstance(users, str | int) else list(users)
        route, query = path("/v1/topics/{}/subscribers", topic), {"tenant": tenant}
        for start in range(0, len(ids) or 1, MAX_EXCEPT):
            body = {how: ids[start : start + MAX_EXCEPT]}
            view = yield from self._api.call("POST", route, TopicView, body, query=query, repeatable=True)
        return view
