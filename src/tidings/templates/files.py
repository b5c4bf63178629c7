"""The templates and partials beside the configuration, which each node serves for itself.

A node that starts or reloads finds the version that equals each of its files, or adds one, and remembers its id.
It changes nothing that another node looks up, so old and new nodes can run side by side. Notifications carry the id,
and so any node can render them.

A template that was saved through the API is shared, but may use a partial that is a file. Where this node's file
differs from the saved version's copy, it serves a variant: a version with the same document and its own partials.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import structlog

from tidings.config import ConfigError, Settings
from tidings.config.changes import differing_keys
from tidings.model.problems import Invalid
from tidings.model.templates import Template
from tidings.model.time import Instant
from tidings.rendering import check_template, read_templates
from tidings.runtime.catalog import Catalog
from tidings.runtime.loop import Loop
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import templates
from tidings.templates.authoring import Checked, check, is_stale, with_copies

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class Files:
    documents: dict[str, Checked]
    partials: dict[str, str]


def read_files(settings: Settings) -> Files:
    documents, partials = read_templates(settings.directory / "templates")
    checked = {}
    for name, document in documents.items():
        try:
            checked[name] = check(settings, name, document, partials)
        except Invalid as problem:
            raise ConfigError(f"templates/{name}.toml: {problem.detail}") from None
    return Files(checked, partials)


async def load_files(runtime: Runtime, files: Files) -> None:
    catalog, db = runtime.catalog, runtime.db
    catalog.file_partials = files.partials
    catalog.file_ids = await db.write(partial(_file_ids, files=files))
    await db.read(lambda tx: catalog.current(tx, files.documents))
    for name in await db.read(lambda tx: templates.current_ids(tx, files.documents)):
        log.warning("file_hides_saved_template", template=name)
    await _choose_variants(runtime)


def pretend_files(tx: Transaction, runtime: Runtime, files: Files) -> None:
    """Like `load_files`, but it writes nothing: the versions that it would add are kept in the catalog alone."""
    catalog = runtime.catalog

    def unsaved(new: Checked) -> int:
        return catalog.add_unsaved(new.name, new.document, new.partials)

    catalog.file_partials = files.partials
    catalog.file_ids |= {name: unsaved(file) for name, file in files.documents.items()}
    saved = {name: id for name, id in templates.every_current_id(tx).items() if name not in catalog.file_ids}
    variants = _variants(tx, runtime, saved).items()
    catalog.variant_ids = {id: each.id if isinstance(each, Template) else unsaved(each) for id, each in variants}


def changed_files(old: Catalog, new: Catalog) -> list[str]:
    """A template that uses a changed partial has changed too."""
    return [
        *(f"templates/{name}.toml" for name in differing_keys(old.file_ids, new.file_ids)),
        *(f"templates/partials/{name}" for name in differing_keys(old.file_partials, new.file_partials)),
        *(f"workflows/{name}.toml" for name in differing_keys(old.workflows.file_ids, new.workflows.file_ids)),
    ]


class TemplateWatch(Loop):
    """Gives this node's file partials to templates that were saved through other nodes."""

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime, templates.SAVED)

    async def step(self) -> Instant | None:
        await _choose_variants(self.runtime)
        return None


def _file_ids(tx: Transaction, files: Files) -> dict[str, int]:
    templates.lock(tx)
    return {name: _version_of(tx, file).id for name, file in files.documents.items()}


def _version_of(tx: Transaction, file: Checked) -> Template:
    same = (each for each in templates.versions_from_files(tx, file.name) if file.equals(each))
    return next(same, None) or templates.add_version(tx, file.name, file.document, file.partials, from_file=True)


async def _choose_variants(runtime: Runtime) -> None:
    """Once for each saved version. It is chosen on a reader, since checking a template can be slow."""
    catalog, db = runtime.catalog, runtime.db
    saved = await db.read(templates.every_current_id)
    new = {name: id for name, id in saved.items() if id not in catalog.variant_ids and name not in catalog.file_ids}
    if not new:
        return
    chosen = {id: catalog.variant_ids[id] for id in saved.values() if id in catalog.variant_ids}
    for id, variant in (await db.read(partial(_variants, runtime=runtime, saved=new), "bulk")).items():
        chosen[id] = variant.id if isinstance(variant, Template) else await db.write(partial(_add, id=id, new=variant))
    catalog.variant_ids = chosen


def _variants(tx: Transaction, runtime: Runtime, saved: Mapping[str, int]) -> dict[int, Template | Checked]:
    """By saved version, the one that this node should serve, which is `Checked` if it has yet to be added."""
    partials = runtime.catalog.partials(tx)
    return {found[0].id: _variant(found, partials) for name in saved if (found := templates.variants(tx, name))}


def _variant(variants: list[Template], partials: Mapping[str, str]) -> Template | Checked:
    saved, sources = variants[0], with_copies(variants, partials)
    if found := next((each for each in variants if not is_stale(each, sources)), None):
        return found
    try:
        return Checked(saved.name, saved.document, check_template(saved.document, sources))
    except Invalid as problem:
        log.error("template_keeps_old_partials", template=saved.name, detail=problem.detail)
        return variants[-1]


def _add(tx: Transaction, id: int, new: Checked) -> int:
    templates.lock(tx)
    variants = templates.variants(tx, new.name)
    if not variants or variants[0].id != id:
        return id  # It has been saved again or deleted meanwhile, so nobody will ask for it.
    same = (each for each in variants if new.equals(each))
    return (next(same, None) or templates.add_version(tx, new.name, new.document, new.partials)).id
