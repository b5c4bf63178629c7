"""Workflows as one node sees them: its own files first, and then what was saved through the API."""

from collections.abc import Collection

from tidings.model.problems import Invalid, suggest
from tidings.model.workflows import Workflow, WorkflowDocument
from tidings.store import Transaction
from tidings.store.queries import workflows


class WorkflowCatalog:
    def __init__(self) -> None:
        self.file_ids: dict[str, int] = {}  # The version that each file is, by name.
        self.last_templates: dict[str, list[str]] = {}  # Of each one's steps; only as fresh as the last look.
        self._versions: dict[int, Workflow] = {}  # They are small and never change, so all that are met are kept.

    def versions(self, tx: Transaction, ids: Collection[int]) -> dict[int, Workflow]:
        known = self._versions  # Several threads share the cache, so it is replaced rather than changed.
        if missing := {id for id in ids if id not in known}:
            known = self._versions = known | {each.id: each for each in workflows.by_id(tx, missing)}
        return known

    def add_unsaved(self, name: str, document: WorkflowDocument) -> int:
        """A version that only this catalog knows. Its id is negative, so that it is no stored one's."""
        id = -1 - len(self._versions)
        self._versions = self._versions | {id: Workflow(id, name, 0, document, True, 0)}
        return id

    def current(self, tx: Transaction, names: Collection[str]) -> dict[str, Workflow]:
        ids = {name: self.file_ids[name] for name in names if name in self.file_ids}
        ids |= workflows.current_ids(tx, [name for name in names if name not in ids])
        versions = self.versions(tx, ids.values())
        for name, id in ids.items():
            self.last_templates[name] = [step.template for step in versions[id].steps]
        return {name: versions[id] for name, id in ids.items()}

    def names(self, tx: Transaction) -> list[str]:
        return sorted({*self.file_ids, *workflows.names(tx)})

    def unknown(self, tx: Transaction, name: str) -> Invalid:
        detail = f"There is no workflow {name[:130]!r}. {suggest(name, self.names(tx))}"
        return Invalid(detail, code="unknown_workflow")
