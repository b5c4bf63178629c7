"""Saving templates and partials through the API. Those that are files on this node are read-only here."""

import asyncio
import re
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass

from tidings.config import Settings
from tidings.model.problems import Conflict, Invalid, NotFound, suggest
from tidings.model.templates import Template, TemplateDocument
from tidings.model.views import PartialView
from tidings.rendering import check_partial, check_template
from tidings.runtime.catalog import Catalog
from tidings.runtime.kinds import check_kind
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import templates

_NAME = re.compile(r"\w[\w.-]{0,127}")


@dataclass(frozen=True, slots=True)
class Checked:
    """A template that is fit to save. Checking can be slow, so it is done before the write begins."""

    name: str
    document: TemplateDocument
    partials: dict[str, str]  # Those that it uses.

    def equals(self, version: Template) -> bool:
        return (self.document, self.partials) == (version.document, version.partials)


def check(settings: Settings, name: str, document: TemplateDocument, partials: Mapping[str, str]) -> Checked:
    check_name(name)
    if document.kind is not None:
        check_kind(settings, document.kind)
        check_copies(settings, document.kind, document.has_copies)
    return Checked(name, document, check_template(document, partials))


def check_copies(settings: Settings, kind: str, has_copies: bool) -> None:
    if has_copies and settings.kinds[settings.kind_name(kind)].sensitive:
        raise Invalid(f"The kind {kind!r} is sensitive, so its mail goes to one person. Remove `cc` and `bcc`.")


async def save_template(runtime: Runtime, name: str, document: TemplateDocument) -> tuple[Template, bool]:
    """Returns the current version, and whether it is new."""
    catalog, settings = runtime.catalog, runtime.settings
    refuse_file(name, catalog.file_ids, f"templates/{name}.toml")
    checked = await asyncio.to_thread(check, settings, name, document, await runtime.db.read(catalog.partials))

    def work(tx: Transaction) -> tuple[Template, bool]:
        templates.lock(tx)
        latest, current = catalog.partials(tx), catalog.current(tx, [name]).get(name)
        new = check(settings, name, document, latest) if is_stale(checked, latest) else checked
        if current and new.equals(current):
            return current, False
        return templates.save(tx, name, new.document, new.partials), True

    return await runtime.db.write(work)


def delete_template(tx: Transaction, catalog: Catalog, name: str) -> None:
    refuse_file(name, catalog.file_ids, f"templates/{name}.toml")
    templates.lock(tx)
    workflows = catalog.workflows.current(tx, catalog.workflows.names(tx)).values()
    if using := sorted(each.name for each in workflows if any(step.template == name for step in each.steps)):
        raise Conflict(f"{name!r} is used by the workflow {', '.join(using[:10])}. Change that first.")
    templates.retire(tx, get_template(tx, catalog, name).name)


def get_template(tx: Transaction, catalog: Catalog, name: str) -> Template:
    if template := catalog.current(tx, [name]).get(name):
        return template
    raise NotFound(catalog.unknown(tx, name).detail)


def get_version(tx: Transaction, name: str, version: int) -> Template:
    found = templates.versions(tx, name, before=min(max(version, 0) + 1, templates.LAST_VERSION), limit=1)
    if not found or found[0].version != version:
        raise NotFound(f"The template {name[:130]!r} has no version {version}.")
    return found[0]


def list_templates(tx: Transaction, catalog: Catalog, *, after: str, limit: int) -> list[Template]:
    names = [name for name in catalog.names(tx) if name > after][:limit]
    return sorted(catalog.current(tx, names).values(), key=lambda template: template.name)


def save_partial(tx: Transaction, catalog: Catalog, name: str, source: str) -> PartialView:
    """Each template that has a copy of it gets a new version."""
    check_name(name)
    check_partial(name, source)
    refuse_file(name, catalog.file_partials, f"templates/partials/{name}")
    templates.lock(tx)
    if templates.partials(tx).get(name) != source:
        templates.save_partial(tx, name, source)
        partials = catalog.partials(tx)
        for variants in _users_of(tx, name):
            if any(each.partials.get(name, source) != source for each in variants):
                saved = variants[0]
                used = check_template(saved.document, with_copies(variants, partials))
                templates.save(tx, saved.name, saved.document, used)
    return PartialView(name, source, read_only=False)


def delete_partial(tx: Transaction, catalog: Catalog, name: str) -> None:
    refuse_file(name, catalog.file_partials, f"templates/partials/{name}")
    templates.lock(tx)
    get_partial(tx, catalog, name)
    names = [variants[0].name for variants in _users_of(tx, name)]
    if using := sorted(each.name for each in catalog.current(tx, names).values() if name in each.partials):
        raise Conflict(f"{name!r} is used by {', '.join(using[:10])}. Change those templates first.")
    templates.remove_partial(tx, name)


def get_partial(tx: Transaction, catalog: Catalog, name: str) -> PartialView:
    partials = {each.name: each for each in list_partials(tx, catalog)}
    if name not in partials:
        raise NotFound(f"There is no partial {name!r}. {suggest(name, partials)}")
    return partials[name]


def list_partials(tx: Transaction, catalog: Catalog) -> list[PartialView]:
    sources = sorted(catalog.partials(tx).items())
    return [PartialView(name, source, read_only=name in catalog.file_partials) for name, source in sources]


def with_copies(variants: Sequence[Template], partials: Mapping[str, str]) -> dict[str, str]:
    """The partials, and for any that this node lacks, the newest copy that the template has."""
    return {name: source for each in variants for name, source in each.partials.items()} | dict(partials)


def is_stale(template: Template | Checked, latest: Mapping[str, str]) -> bool:
    return any(latest.get(name, source) != source for name, source in template.partials.items())


def _users_of(tx: Transaction, partial: str) -> list[list[Template]]:
    """The variants of each saved template that uses this partial on any node."""
    every = (templates.variants(tx, name) for name in templates.every_current_id(tx))
    return [variants for variants in every if any(partial in each.partials for each in variants)]


def refuse_file(name: str, files: Container[str], path: str) -> None:
    if name in files:
        raise Conflict(f"This comes from {path}. Change that file and run `tidings reload`.", code="read_only")


def check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise Invalid(f"{name[:130]!r} cannot be a name. Use up to 128 letters, digits, `_`, `-` and `.`.")
