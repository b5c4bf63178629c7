"""Saving and describing tenants."""

from collections.abc import Sequence
from functools import partial

import msgspec

from tidings.config import Settings
from tidings.model.addresses import parse_user_id
from tidings.model.mailboxes import parse_mailbox
from tidings.model.parsing import check_depth
from tidings.model.problems import Conflict, NotFound, TooLarge
from tidings.model.tenants import MAX_TENANT_DATA, Default, Tenant, TenantRequest, TenantView
from tidings.model.time import Instant, to_datetime
from tidings.model.users import Choice, Preference
from tidings.pipeline.send.tenant_limit import day_around
from tidings.recipients.consent import check_choices
from tidings.recipients.tenants import no_such_tenant
from tidings.rules.consent import BY_DEFAULT
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import queue, tenants

BATCH = 1000


async def save(runtime: Runtime, id: str, request: TenantRequest) -> TenantView:
    """The request replaces all but its providers."""
    parse_user_id(id, "id")
    check_depth(request.data, "data")
    if len(msgspec.json.encode(request.data)) > MAX_TENANT_DATA:
        raise TooLarge(
            f"`data` is over {MAX_TENANT_DATA // 1024} KB. Keep only what templates print, and link to images."
        )
    if request.sender is not None:
        parse_mailbox(request.sender, "from")
    defaults = _defaults(runtime.settings, request.preferences, runtime.clock.now())

    def work(tx: Transaction) -> tuple[TenantView, bool]:
        old = _to_change(tx, id)
        if old and old.deleting:
            raise being_deleted(id)
        pools, created_at = (old.pools, old.created_at) if old else ([], tx.now)
        new = Tenant(
            id, request.name, request.data, request.sender, defaults, request.daily_limit, pools, False, created_at
        )
        tenants.save(tx, new)
        return describe(tx, runtime, [new])[0], old is not None and old.daily_limit != new.daily_limit

    view, has_new_limit = await runtime.db.write(work)
    wake = partial(queue.wake_capped, tenant=id, before=runtime.clock.now(), limit=BATCH)
    while has_new_limit and await runtime.db.write(wake) == BATCH:
        pass
    return view


def get(tx: Transaction, id: str, *, to_change: bool = False) -> Tenant:
    if tenant := _to_change(tx, id) if to_change else tenants.by_id(tx, [id]).get(id):
        return tenant
    raise NotFound(no_such_tenant(id), code="unknown_tenant")


def being_deleted(id: str) -> Conflict:
    return Conflict(f"The tenant {id!r} is being deleted. If that was cut short, delete it again.", code="deleting")


def describe(tx: Transaction, runtime: Runtime, found: Sequence[Tenant]) -> list[TenantView]:
    sent = tenants.sent_on(
        tx, day_around(runtime.settings, tx.now)[0], [each.id for each in found if each.daily_limit is not None]
    )
    return [
        TenantView(
            id=tenant.id,
            name=tenant.name,
            data=tenant.data,
            sender=tenant.sender,
            preferences=[Default(each.kind, each.channel, each.enabled, each.digest) for each in tenant.preferences],
            daily_limit=tenant.daily_limit,
            sent_today=sent.get(tenant.id),
            created_at=to_datetime(tenant.created_at),
        )
        for tenant in found
    ]


def _to_change(tx: Transaction, id: str) -> Tenant | None:
    tx.lock("tenants", [id])
    return tenants.by_id(tx, [id]).get(id)


def _defaults(settings: Settings, given: Sequence[Default], now: Instant) -> list[Preference]:
    check_choices(settings, [Choice(each.kind, each.channel, each.enabled, digest=each.digest) for each in given], now)
    last = {(settings.kind_name(each.kind), each.channel): each for each in given}
    return [Preference(*key, each.enabled, BY_DEFAULT, "tenant", each.digest) for key, each in last.items()]
