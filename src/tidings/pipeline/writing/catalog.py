"""Templates as the pipeline reads them. A version never changes, so each is loaded only once."""

from collections.abc import Collection

from tidings.model.problems import Invalid, suggest
from tidings.model.templates import Template
from tidings.rendering import Quick
from tidings.store import Transaction, templates

MAX_CACHED = 2000


class Catalog:
    def __init__(self) -> None:
        self._versions: dict[int, Template] = {}
        self.last_kinds: dict[str, str | None] = {}  # By template name; only as fresh as the last look.
        self.last_quick: dict[str, Quick | None] = {}  # Likewise.
        self._judged: dict[str, int] = {}

    def versions(self, tx: Transaction, ids: Collection[int | None]) -> dict[int, Template]:
        # Several threads share the cache, so it is replaced rather than changed.
        cached = self._versions
        if missing := {id for id in ids if id is not None and id not in cached}:
            kept = cached if len(cached) < MAX_CACHED else {id: cached[id] for id in ids if id in cached}
            self._versions = cached = kept | {each.id: each for each in templates.by_id(tx, missing)}
        return cached

    def current(self, tx: Transaction, names: Collection[str]) -> dict[str, Template]:
        ids = templates.current_ids(tx, names)
        versions = self.versions(tx, ids.values())
        for name, id in ids.items():
            if self._judged.get(name) != id:
                self.last_kinds[name] = versions[id].document.kind
                self.last_quick[name] = Quick.of(versions[id])
                self._judged[name] = id
        return {name: versions[id] for name, id in ids.items()}

    def quick(self, template: Template) -> Quick | None:
        found = self.last_quick.get(template.name)
        return found if found and found.template_id == template.id else None


def unknown_template(tx: Transaction, name: str) -> Invalid:
    fix = suggest(name, templates.names(tx))
    return Invalid(f"There is no template {name!r}. {fix}", code="unknown_template")
