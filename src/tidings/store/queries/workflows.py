"""Workflow versions, which never change, and which of those that were saved through the API is current."""

from collections.abc import Collection

from msgspec.structs import asdict

from tidings.model.workflows import Workflow, WorkflowDocument
from tidings.store.database import Transaction

LAST_VERSION = 2**31 - 1


def current_ids(tx: Transaction, names: Collection[str]) -> dict[str, int]:
    sql = "SELECT name, current_id FROM workflows WHERE name IN batch(:names, name text)"
    return dict(tx.rows(sql, names=list(names))) if names else {}


def names(tx: Transaction) -> list[str]:
    return [name for (name,) in tx.rows("SELECT name FROM workflows")]


def by_id(tx: Transaction, ids: Collection[int]) -> list[Workflow]:
    return tx.all(Workflow, "SELECT * FROM workflow_versions WHERE id IN batch(:ids, id bigint)", ids=ids)


def versions(tx: Transaction, name: str, *, before: int = LAST_VERSION, limit: int = LAST_VERSION) -> list[Workflow]:
    """Newest first."""
    sql = "SELECT * FROM workflow_versions WHERE name = :name AND version < :before ORDER BY version DESC LIMIT :limit"
    return tx.all(Workflow, sql, name=name, before=before, limit=limit)


def add_version(tx: Transaction, name: str, document: WorkflowDocument, *, from_file: bool) -> Workflow:
    """Under the lock on templates."""
    last_id = tx.value("SELECT max(id) FROM workflow_versions") or 0
    last_version = tx.value("SELECT max(version) FROM workflow_versions WHERE name = :name", name=name) or 0
    workflow = Workflow(last_id + 1, name, last_version + 1, document, from_file, tx.now)
    sql = """INSERT INTO workflow_versions (id, name, version, document, from_file, created_at)
             VALUES (:id, :name, :version, :document, :from_file, :created_at)"""
    tx.run(sql, **asdict(workflow))
    return workflow


def make_current(tx: Transaction, workflow: Workflow) -> None:
    sql = """INSERT INTO workflows (name, current_id)
             VALUES (:name, :id) ON CONFLICT (name) DO UPDATE SET current_id = excluded.current_id"""
    tx.run(sql, name=workflow.name, id=workflow.id)


def retire(tx: Transaction, name: str) -> None:
    """Its versions stay, for the runs that were accepted with them."""
    tx.run("DELETE FROM workflows WHERE name = :name", name=name)
