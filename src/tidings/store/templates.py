"""Template versions, which never change, and the layouts and partials that they are made from."""

from collections.abc import Collection

from msgspec import Struct

from tidings.model.templates import Template, TemplateDocument
from tidings.store.database import Transaction


class Partial(Struct):
    name: str
    source: str
    from_file: bool


def current_ids(tx: Transaction, names: Collection[str]) -> dict[str, int]:
    sql = "SELECT name, current_id FROM templates WHERE name IN batch(:names, name text)"
    return dict(tx.rows(sql, names=list(names))) if names else {}


def names(tx: Transaction) -> list[str]:
    return [name for (name,) in tx.rows("SELECT name FROM templates ORDER BY name")]


def by_id(tx: Transaction, ids: Collection[int]) -> list[Template]:
    return tx.all(Template, "SELECT * FROM template_versions WHERE id IN batch(:ids, id bigint)", ids=ids)


def current(tx: Transaction, *, after: str = "", limit: int = 2**31) -> list[Template]:
    sql = """SELECT v.* FROM templates AS t JOIN template_versions AS v ON v.id = t.current_id
             WHERE t.name > :after ORDER BY t.name LIMIT :limit"""
    return tx.all(Template, sql, after=after, limit=limit)


def versions(tx: Transaction, name: str, *, before: int, limit: int) -> list[Template]:
    sql = """SELECT * FROM template_versions WHERE name = :name AND version < :before
             ORDER BY version DESC LIMIT :limit"""
    return tx.all(Template, sql, name=name, before=before, limit=limit)


def add_version(
    tx: Transaction, name: str, document: TemplateDocument, partials: dict[str, str], *, from_file: bool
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
    sql = """INSERT INTO templates (name, current_id)
             VALUES (:name, :id) ON CONFLICT (name) DO UPDATE SET current_id = excluded.current_id"""
    tx.run(sql, name=name, id=template.id)
    return template


def retire(tx: Transaction, name: str) -> None:
    """Its versions stay, for the notifications that were accepted with them."""
    tx.run("DELETE FROM templates WHERE name = :name", name=name)


def partials(tx: Transaction) -> dict[str, Partial]:
    return {partial.name: partial for partial in tx.all(Partial, "SELECT * FROM partials ORDER BY name")}


def save_partial(tx: Transaction, partial: Partial) -> None:
    tx.run(
        """INSERT INTO partials (name, source, from_file) VALUES (:name, :source, :from_file)
           ON CONFLICT (name) DO UPDATE SET source = excluded.source, from_file = excluded.from_file""",
        name=partial.name,
        source=partial.source,
        from_file=partial.from_file,
    )


def remove_partial(tx: Transaction, name: str) -> None:
    tx.run("DELETE FROM partials WHERE name = :name", name=name)
