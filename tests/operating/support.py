"""Looking into the store itself, which is the subject of these tests."""

from tidings.store import sqlite_path

_TABLES = {
    True: "SELECT name FROM sqlite_schema WHERE type = 'table'",
    False: "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()",
}


async def rows(node, sql):
    return await node.service.core.db.read(lambda tx: tx.rows(sql))


async def count(node, table):
    await node.world.settle()
    return (await rows(node, f"SELECT count(*) FROM {table}"))[0][0]


async def tables(node):
    return {name for (name,) in await rows(node, _TABLES[sqlite_path(node.service.core.settings) is not None])}


async def places_holding(node, *texts):
    """The tables, and on SQLite the files, in which any of these can be read."""
    await node.world.settle()
    contents = {table: repr(await rows(node, f"SELECT * FROM {table}")) for table in await tables(node)}
    if path := sqlite_path(node.service.core.settings):
        # The -shm file holds no data, and closing it from here would drop the service's locks on it.
        files = [each for each in path.parent.glob(f"{path.name}*") if not each.name.endswith("-shm")]
        contents |= {each.name: each.read_bytes().decode("latin-1") for each in files}
    return {place for place, content in contents.items() if any(text.lower() in content.lower() for text in texts)}


async def status_of(node, id):
    await node.world.settle()
    return (await node.api.get(f"/v1/notifications/{id}")).status_code
