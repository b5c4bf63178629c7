"""Looking at a service as its operator does: at its metrics, and into its store."""

from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from tidings.store import sqlite_path

DEPLOY = Path(__file__).parents[2] / "deploy"

_TABLES = {
    True: "SELECT name FROM sqlite_schema WHERE type = 'table'",
    False: "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()",
}


async def rows(node, sql):
    return await node.service.runtime.db.read(lambda tx: tx.rows(sql))


async def count(node, table):
    await node.world.settle()
    return (await rows(node, f"SELECT count(*) FROM {table}"))[0][0]


async def tables(node):
    return {name for (name,) in await rows(node, _TABLES[sqlite_path(node.service.runtime.settings) is not None])}


async def places_holding(node, *texts):
    """The tables, and on SQLite the files, in which any of these can be read."""
    await node.world.settle()
    contents = {table: repr(await rows(node, f"SELECT * FROM {table}")) for table in await tables(node)}
    if path := sqlite_path(node.service.runtime.settings):
        # The -shm file holds no data, and closing it from here would drop the service's locks on it.
        files = [each for each in path.parent.glob(f"{path.name}*") if not each.name.endswith("-shm")]
        contents |= {each.name: each.read_bytes().decode("latin-1") for each in files}
    return {place for place, content in contents.items() if any(text.lower() in content.lower() for text in texts)}


async def status_of(node, id):
    await node.world.settle()
    return (await node.api.get(f"/v1/notifications/{id}")).status_code


class Scrape:
    def __init__(self, text):
        self.text = text
        self.samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]

    def __call__(self, name, **labels):
        """The sum of the series with these labels, of which there must be one."""
        found = [each for each in self.samples if each.name == f"tidings_{name}"]
        values = [each.value for each in found if labels.items() <= each.labels.items()]
        assert values, f"no {name} with {labels}"
        return sum(values)


async def scrape(node):
    reply = await node.api.get("/metrics")
    assert reply.status_code == 200, reply.text
    return Scrape(reply.text)
