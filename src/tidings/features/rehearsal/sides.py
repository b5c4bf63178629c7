"""The two runtimes that a rehearsal compares. Neither has a provider to call, nor a store to write to."""

from typing import cast

from msgspec.structs import replace

from tidings.config import ConfigError, Settings
from tidings.features.workflows import authoring as workflows
from tidings.lanes import TableLanes
from tidings.model.time import Clock
from tidings.pipeline.send.providers import build_providers, find_routes
from tidings.providers.tenants import TenantProviders
from tidings.runtime.catalog import Catalog
from tidings.runtime.keyring import Keyring
from tidings.runtime.kinds import check_change
from tidings.runtime.meter import Meter
from tidings.runtime.origins import Origins
from tidings.runtime.runtime import Routes, Runtime
from tidings.store import Database, Transaction, schema
from tidings.store.queries import in_force
from tidings.store.queries.in_force import InForce
from tidings.templates.files import Files, pretend_files


def runtimes(
    tx: Transaction, clock: Clock, new: Settings, files: Files, workflow_files: workflows.Files
) -> tuple[Runtime, Runtime]:
    """What is in force, and what would be. It refuses whatever start-up would."""
    record = _in_force(tx)
    check_change(tx, new)
    settings = replace(
        new,
        server=replace(new.server, public_url=record.public_url),
        defaults=record.defaults,
        recipients=record.recipients,
        channels=record.channels,
        kinds=record.kinds,
        retired_kinds=record.retired_kinds,
    )
    before = _runtime(tx, clock, settings, dict(record.routes))
    before.catalog.file_ids, before.catalog.workflows.file_ids = record.template_ids, record.workflow_ids
    pretend_files(tx, before, Files({}, record.partials))

    after = _runtime(tx, clock, new, find_routes(new, build_providers(new, clock)))
    pretend_files(tx, after, files)
    workflows.pretend_files(tx, after.catalog, workflow_files)
    return before, after


def _in_force(tx: Transaction) -> InForce:
    version, ours = schema.version(tx), len(schema.migrations())
    if version > ours:
        raise ConfigError("The store belongs to a newer release of Tidings. Rehearse with that release.")
    if version < ours or (record := in_force.get(tx)) is None:
        raise ConfigError(
            "The store does not say what is in force, so there is nothing to compare with. "
            "Start this release once with the configuration as it is, and then rehearse the change."
        )
    return record


def _runtime(tx: Transaction, clock: Clock, settings: Settings, routes: Routes) -> Runtime:
    return Runtime(
        settings=settings,
        clock=clock,
        db=cast(Database, None),  # Drafting, routing and rendering read only through the transaction they are given.
        keyring=Keyring.load(tx),
        catalog=Catalog(),
        providers={},
        routes=routes,
        lanes=TableLanes(),
        meter=Meter(None),
        origins=Origins({}),
        tenant_providers=TenantProviders(settings, clock),
    )
