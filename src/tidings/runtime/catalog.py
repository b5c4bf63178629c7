"""Templates as one node sees them: its own files first, and then what was saved through the API.

A version never changes, so each is loaded only once.
"""

from collections.abc import Collection

from tidings.model.problems import Invalid, suggest
from tidings.model.templates import Template, TemplateDocument
from tidings.rendering import Quick
from tidings.runtime.workflow_catalog import WorkflowCatalog
from tidings.store import Transaction
from tidings.store.queries import templates

MAX_CACHED = 10_000


class Catalog:
    def __init__(self) -> None:
        # These three are filled in by files.py.
        self.file_ids: dict[str, int] = {}  # The version that each template file is, by name.
        self.file_partials: dict[str, str] = {}
        self.variant_ids: dict[int, int] = {}  # For a version saved through the API, the one with our file partials.

        self._versions: dict[int, Template] = {}
        self._unsaved_ids: list[int] = []
        self.last_kinds: dict[str, str | None] = {}  # By template name; only as fresh as the last look.
        self.last_quick: dict[str, Quick | None] = {}  # Likewise.
        self._judged: dict[str, int] = {}
        self.workflows = WorkflowCatalog()

    def versions(self, tx: Transaction, ids: Collection[int | None]) -> dict[int, Template]:
        # Several threads share the cache, so it is replaced rather than changed.
        cached = self._versions
        if missing := {id for id in ids if id is not None and id not in cached}:
            wanted = (*ids, *self._unsaved_ids)
            kept = cached if len(cached) < MAX_CACHED else {id: cached[id] for id in wanted if id in cached}
            self._versions = cached = kept | {each.id: each for each in templates.by_id(tx, missing)}
        return cached

    def add_unsaved(self, name: str, document: TemplateDocument, partials: dict[str, str]) -> int:
        """A version that only this catalog knows. Its id is negative, so that it is no stored one's."""
        self._unsaved_ids.append(id := -1 - len(self._unsaved_ids))
        self._versions = self._versions | {id: Template(id, name, 0, document, partials, True, 0)}
        return id

    def current(self, tx: Transaction, names: Collection[str]) -> dict[str, Template]:
        ids = {name: self.file_ids[name] for name in names if name in self.file_ids}
        saved = templates.current_ids(tx, [name for name in names if name not in ids])
        ids |= {name: self.variant_ids.get(id, id) for name, id in saved.items()}
        versions = self.versions(tx, ids.values())
        for name, id in ids.items():
            if self._judged.get(name) != id:
                self.last_kinds[name] = versions[id].document.kind
                self.last_quick[name] = Quick.of(versions[id])
                self._judged[name] = id
        return {name: versions[id] for name, id in ids.items()}

    def names(self, tx: Transaction) -> list[str]:
        return sorted({*self.file_ids, *templates.every_current_id(tx)})

    def partials(self, tx: Transaction) -> dict[str, str]:
        """Their sources, by name."""
        return templates.partials(tx) | self.file_partials

    def quick(self, template: Template) -> Quick | None:
        found = self.last_quick.get(template.name)
        return found if found and found.template_id == template.id else None

    def unknown(self, tx: Transaction, name: str) -> Invalid:
        if any(each.from_file for each in templates.versions(tx, name, before=templates.LAST_VERSION, limit=1)):
            fix = f"It has been the file templates/{name}.toml, which this node lacked when it last read its files."
        else:
            fix = suggest(name, self.names(tx))
        return Invalid(f"There is no template {name!r}. {fix}", code="unknown_template")
