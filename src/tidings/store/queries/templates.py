"""Template versions, which never change, and what was saved through the API: current versions, and partials.

Versions are also made from files, but which of those is current is each node's own affair.
"""

from collections.abc import Collection, Iterator

from tidings.model.templates import Template, TemplateDocument
from tidings.store.database import Transaction

SAVED = "templates"  # The topic on which nodes hear that a template has a new current version.

LAST_VERSION = 2**31 - 1
_PAGE = 20


def current_ids(tx: Transaction, names: Collection[str]) -> dict[str, int]:
    sql = "SELECT name, current_id FROM templates WHERE name IN batch(:names, name text)"
    return dict(tx.rows(sql, names=list(names))) if names else {}


def every_current_id(tx: Transaction) -> dict[str, int]:
    return dict(tx.rows("SELECT name, current_id FROM templates ORDER BY name"))


def by_id(tx: Transaction, ids: Collection[int]) -> list[Template]:
    return tx.all(Template, "SELECT * FROM template_versions WHERE id IN batch(:ids, id bigint)", ids=ids)


def versions(tx: Transaction, name: str, *, before: int, limit: int) -> list[Template]:
    sql = """SELECT * FROM template_versions WHERE name = :name AND version < :before
             ORDER BY version DESC LIMIT :limit"""
    return tx.all(Template, sql, name=name, before=before, limit=limit)


def versions_from_files(tx: Transaction, name: str) -> Iterator[Template]:
    """Newest first, and read only as far as the caller looks."""
    before = LAST_VERSION
    while page := versions(tx, name, before=before, limit=_PAGE):
        yield from (each for each in page if each.from_file)
        before = page[-1].version


def variants(tx: Transaction, name: str) -> list[Template]:
    """The current version, and then those that nodes have made of it with their own file partials."""
    sql = """SELECT v.* FROM templates AS t JOIN template_versions AS v ON v.name = t.name AND v.id >= t.current_id
             WHERE t.name = :name AND NOT v.from_file ORDER BY v.version"""
    return tx.all(Template, sql, name=name)


def lock(tx: Transaction) -> None:
    tx.lock("templates", [0])


def add_version(
    tx: Transaction, name: str, document: TemplateDocument, partials: dict[str, str], *, from_file: bool = False
) -> Template:
    # Small ids, since every notification stores one.
    last_id = tx.value("SELECT max(id) FROM template_versions") or 0
    last_version = tx.value("SELECT max(version) FROM template_versions WHERE name = :name", name=name) or 0
    template = Template(last_id + 1, name, last_version + 1, document, partials, from_file, tx.now)
    tx.run(
        """INSERT INTO template_versions (id, name, version, document, partials, from_file, created_at)
           VALUES (:id, :name, :version, :document, :partials, :from_file, :created_at)""",
        **{field: getattr(template, field) for field in template.__struct_fields__},
    )
    return template


def save(tx: Transaction, name: str, document: TemplateDocument, partials: dict[str, str]) -> Template:
    """Add a version, and make it the current one."""
    template = add_version(tx, name, document, partials)
    sql = """INSERT INTO templates (name, current_id)
             VALUES (:name, :id) ON CONFLICT (name) DO UPDATE SET current_id = excluded.current_id"""
    tx.run(sql, name=name, id=template.id)
    tx.announce(SAVED)
    return template


def retire(tx: Transaction, name: str) -> None:
    """Its versions stay, for the notifications that were accepted with them."""
    tx.run("DELETE FROM templates WHERE name = :name", name=name)


def partials(tx: Transaction) -> dict[str, str]:
    """Their sources, by name."""
    return dict(tx.rows("SELECT name, source FROM partials"))


def save_partial(tx: Transaction, name: str, source: str) -> None:
    sql = """INSERT INTO partials (name, source) VALUES (:name, :source)
             ON CONFLICT (name) DO UPDATE SET source = excluded.source"""
    tx.run(sql, name=name, source=source)


def remove_partial(tx: Transaction, name: str) -> None:
    tx.run("DELETE FROM partials WHERE name = :name", name=name)
