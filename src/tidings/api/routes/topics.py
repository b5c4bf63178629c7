"""Topics, their subscribers, and broadcasts to them."""

from tidings.api.http.access import ANY_KEY, CANCEL, READ, SEND
from tidings.api.http.paging import Paging
from tidings.api.http.routing import Call, Routes
from tidings.features.topics import history
from tidings.model.ids import time_of
from tidings.model.parsing import Input
from tidings.model.time import to_datetime
from tidings.model.topics import BroadcastView, SubscriberChanges, SubscriberView, SubscriptionView, TopicView
from tidings.model.views import Page
from tidings.pipeline.route import cancelling
from tidings.recipients import profiles, subscriptions
from tidings.store import Transaction
from tidings.store.queries import broadcasts, topics

routes = Routes("Topics")


class InTenant(Input):
    tenant: str | None = None


class TenantPaging(Paging):
    tenant: str | None = None


class BroadcastSearch(TenantPaging):
    topic: str | None = None


@routes("GET /v1/topics", ANY_KEY)
async def list_topics(call: Call, query: TenantPaging) -> Page[TopicView]:
    """List a tenant's topics by name, or else those that have no tenant."""
    found = await call.runtime.db.read(lambda tx: topics.page(tx, query.tenant or "", query.last_name(), query.fetch))
    return query.page(
        found,
        lambda each: each.name,
        lambda shown: [TopicView(each.name, each.tenant or None, each.size) for each in shown],
    )


@routes("POST /v1/topics/{name}/subscribers", SEND)
async def change_subscribers(call: Call, name: str, query: InTenant, body: SubscriberChanges) -> TopicView:
    """Add and remove up to 1,000 subscribers each. Doing either twice changes nothing."""
    return await call.runtime.db.write(lambda tx: subscriptions.change(tx, query.tenant, name, body))


@routes("GET /v1/topics/{name}/subscribers", ANY_KEY)
async def list_subscribers(call: Call, name: str, query: TenantPaging) -> Page[SubscriberView]:
    """List a topic's subscribers, by id."""
    tenant, after = query.tenant or "", query.last_name()
    found = await call.runtime.db.read(lambda tx: topics.subscribers(tx, tenant, name, after, query.fetch), "bulk")
    return query.page(
        found,
        lambda each: each.user_id,
        lambda shown: [SubscriberView(each.user_id, to_datetime(time_of(each.since))) for each in shown],
    )


@routes("GET /v1/users/{id}/topics", ANY_KEY)
async def list_user_topics(call: Call, id: str, query: TenantPaging) -> Page[SubscriptionView]:
    """List the topics that a user follows: in one tenant, or else in all."""
    return await call.runtime.db.read(lambda tx: followed(tx, profiles.get_user(tx, id).id, query.tenant, query))


@routes("GET /v1/broadcasts", READ)
async def list_broadcasts(call: Call, query: BroadcastSearch) -> Page[BroadcastView]:
    """List broadcasts, newest first."""

    def work(tx: Transaction) -> Page[BroadcastView]:
        found = broadcasts.find(tx, query.tenant, query.topic, query.last_number(), query.fetch)
        return query.page(found, lambda each: each.id, lambda shown: [history.describe(tx, each) for each in shown])

    return await call.runtime.db.read(work, "bulk")


@routes("GET /v1/broadcasts/{id}", ANY_KEY)
async def get_broadcast(call: Call, id: str) -> BroadcastView:
    """Read a broadcast, with its recipients counted by status."""
    return await call.runtime.db.read(lambda tx: history.describe(tx, history.get_broadcast(tx, id)))


@routes("POST /v1/broadcasts/{id}/cancel", CANCEL)
async def cancel_broadcast(call: Call, id: str) -> BroadcastView:
    """Cancel what has not left yet."""
    done = await call.runtime.db.write(
        lambda tx: cancelling.cancel(tx, call.runtime, [history.get_broadcast(tx, id).id])
    )
    await cancelling.until_started(call.runtime, done.claimed)
    call.changed = bool(done.stopped)
    return await get_broadcast(call, id)


def followed(tx: Transaction, user_id: str, tenant: str | None, query: Paging) -> Page[SubscriptionView]:
    after_tenant, _, after = query.last_name().partition("/")  # Neither can have a slash.
    found = topics.of_user(tx, user_id, tenant, (after_tenant, after), query.fetch)
    return query.page(
        found, lambda each: f"{each.tenant}/{each.topic}", lambda shown: subscriptions.describe(tx, shown)
    )
