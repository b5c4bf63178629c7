"""Leaves what this node has in force in the store, so that a rehearsal needs only the files that are to replace it."""

from tidings.runtime.runtime import Runtime
from tidings.store.queries import in_force
from tidings.store.queries.in_force import InForce


async def record_in_force(runtime: Runtime) -> None:
    settings, catalog = runtime.settings, runtime.catalog
    record = InForce(
        public_url=settings.server.public_url,
        defaults=settings.defaults,
        recipients=settings.recipients,
        channels=settings.channels,
        routes=list(runtime.routes.items()),
        kinds=settings.kinds,
        retired_kinds=settings.retired_kinds,
        template_ids=catalog.file_ids,
        partials=catalog.file_partials,
        workflow_ids=catalog.workflows.file_ids,
    )
    await runtime.db.write(lambda tx: in_force.save(tx, record))
