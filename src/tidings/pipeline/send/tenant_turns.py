"""Which deliveries of a lane come next when tenants have work in it. The cost grows with neither's number."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import zip_longest
from math import ceil

from tidings.model.deliveries import Delivery, Lane
from tidings.model.time import Instant
from tidings.rules.rota import TenantRota
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import queue

AT_ONCE = 128  # Tenants that one claim looks at. With more, each claim goes on from where the last one stopped.
NEXT_TENANTS = 2  # The pause before it does, so that a long round leaves the writer to others.
NEXT_ROUND = 50  # After such a round, since work may have come meanwhile for a tenant that it had passed.


def look_round(tx: Transaction, lane: Lane, rota: TenantRota) -> tuple[dict[str, Instant], Instant | None]:
    """When the first delivery of each of the next tenants is due, and when to look at any further tenants."""
    after, again_at = rota.looked_up_to.pop(lane, ""), None
    found = queue.tenant_fronts(tx, lane, after, AT_ONCE)
    if len(found) == AT_ONCE:
        rota.looked_up_to[lane], again_at = found[-1].tenant, tx.now + NEXT_TENANTS
    elif after:  # Or the last few would have a claim to themselves, and so more than their share.
        found += queue.tenant_fronts(tx, lane, "", AT_ONCE - len(found))
        again_at = tx.now + NEXT_ROUND
    return {each.tenant: each.due_at for each in found}, again_at


def in_turns(
    tx: Transaction, runtime: Runtime, lane: Lane, tenants: Sequence[str], limit: int
) -> tuple[list[Delivery], bool]:
    """Each tenant's first delivery, then each one's second, and so on. Also whether any may have more."""
    first = tenants[:limit]
    each = ceil(limit / len(first))
    found = runtime.lanes.ready(tx, lane, each) if "" in first else []
    if named := [tenant for tenant in first if tenant]:
        found += tx.verbs.ready(lane, each, named)
    by_tenant = defaultdict[str, list[Delivery]](list)
    for delivery in found:
        by_tenant[delivery.tenant].append(delivery)
    rounds = zip_longest(*(by_tenant[tenant] for tenant in first))
    has_more = any(len(own) == each for own in by_tenant.values())
    return [delivery for turn in rounds for delivery in turn if delivery][:limit], has_more
