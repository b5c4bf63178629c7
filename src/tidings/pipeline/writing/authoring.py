"""Saving templates and partials, from the API and from the files beside the configuration."""

import asyncio
import re
from collections.abc import Mapping
from dataclasses import dataclass

from tidings.config import ConfigError, Settings
from tidings.model.problems import Conflict, Invalid, NotFound, suggest
from tidings.model.templates import Template, TemplateDocument
from tidings.rendering import check_partial, check_template, read_templates
from tidings.store import Database, Transaction, templates
from tidings.store.templates import Partial

_NAME = re.compile(r"\w[\w.-]{0,127}")


@dataclass(frozen=True, slots=True)
class Checked:
    """A template that is fit to save. Checking can be slow, so it is done before the write begins."""

    name: str
    document: TemplateDocument
    partials: dict[str, str]  # Those that it uses.


@dataclass(frozen=True, slots=True)
class Files:
    documents: dict[str, Checked]
    partials: dict[str, str]


def read_files(settings: Settings) -> Files:
    """The templates beside the configuration."""
    documents, partials = read_templates(settings.directory / "templates")
    checked = {}
    for name, document in documents.items():
        try:
            checked[name] = check(settings, name, document, partials)
        except Invalid as problem:
            raise ConfigError(f"templates/{name}.toml: {problem.detail}") from None
    return Files(checked, partials)


def check(settings: Settings, name: str, document: TemplateDocument, partials: Mapping[str, str]) -> Checked:
    _check_name(name)
    if document.kind is not None:
        check_kind(settings, document.kind)
    return Checked(name, document, check_template(document, partials))


def check_kind(settings: Settings, kind: str, field: str = "kind") -> None:
    if kind not in settings.kinds:
        fix = suggest(kind, settings.kinds)
        raise Invalid(f"`{field}`: there is no kind {kind!r} in the configuration. {fix}", code="unknown_kind")


def load_files(tx: Transaction, files: Files) -> None:
    """Make the store agree with the files. What has not changed keeps its version."""
    tx.lock("templates", [0])
    for name, partial in templates.partials(tx).items():
        if partial.from_file and name not in files.partials:
            templates.remove_partial(tx, name)
    for name, source in files.partials.items():
        templates.save_partial(tx, Partial(name, source, from_file=True))
    for template in templates.current(tx):
        if template.from_file and template.name not in files.documents:
            templates.retire(tx, template.name)
    for checked in files.documents.values():
        _save(tx, checked, from_file=True)
    _follow_partials(tx)


async def save_template(db: Database, settings: Settings, name: str, document: TemplateDocument) -> Template:
    checked = await asyncio.to_thread(check, settings, name, document, await db.read(sources))

    def work(tx: Transaction) -> Template:
        tx.lock("templates", [0])
        _refuse_file(_current(tx, name), f"templates/{name}.toml")
        latest = sources(tx)
        return _save(tx, check(settings, name, document, latest) if _is_stale(checked, latest) else checked)

    return await db.write(work)


def delete_template(tx: Transaction, name: str) -> None:
    tx.lock("templates", [0])
    _refuse_file(get_template(tx, name), f"templates/{name}.toml")
    templates.retire(tx, name)


def get_template(tx: Transaction, name: str) -> Template:
    if template := _current(tx, name):
        return template
    raise NotFound(f"There is no template {name!r}. {suggest(name, templates.names(tx))}")


def save_partial(tx: Transaction, name: str, source: str) -> Partial:
    _check_name(name)
    check_partial(name, source)
    tx.lock("templates", [0])
    _refuse_file(templates.partials(tx).get(name), f"templates/partials/{name}")
    templates.save_partial(tx, partial := Partial(name, source, from_file=False))
    _follow_partials(tx)
    return partial


def delete_partial(tx: Transaction, name: str) -> None:
    tx.lock("templates", [0])
    _refuse_file(get_partial(tx, name), f"templates/partials/{name}")
    if using := [template.name for template in templates.current(tx) if name in template.partials]:
        raise Conflict(f"{name!r} is used by {', '.join(using[:10])}. Change those templates first.")
    templates.remove_partial(tx, name)


def get_partial(tx: Transaction, name: str) -> Partial:
    partials = templates.partials(tx)
    if name not in partials:
        raise NotFound(f"There is no partial {name!r}. {suggest(name, partials)}")
    return partials[name]


def sources(tx: Transaction) -> dict[str, str]:
    return {name: partial.source for name, partial in templates.partials(tx).items()}


def _follow_partials(tx: Transaction) -> None:
    """Give a new version to each template whose copy of a partial is out of date."""
    latest = sources(tx)
    for template in templates.current(tx):
        if _is_stale(template, latest):
            used = check_template(template.document, template.partials | latest)
            templates.add_version(tx, template.name, template.document, used, from_file=template.from_file)


def _is_stale(template: Template | Checked, latest: dict[str, str]) -> bool:
    return any(latest.get(name, source) != source for name, source in template.partials.items())


def _save(tx: Transaction, new: Checked, *, from_file: bool = False) -> Template:
    current = _current(tx, new.name)
    if current and (current.document, current.partials, current.from_file) == (new.document, new.partials, from_file):
        return current
    return templates.add_version(tx, new.name, new.document, new.partials, from_file=from_file)


def _current(tx: Transaction, name: str) -> Template | None:
    return next(iter(templates.by_id(tx, list(templates.current_ids(tx, [name]).values()))), None)


def _refuse_file(stored: Template | Partial | None, path: str) -> None:
    if stored and stored.from_file:
        raise Conflict(f"This comes from {path}. Change that file and restart.", code="read_only")


def _check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise Invalid(f"{name[:130]!r} cannot be a name. Use up to 128 letters, digits, `_`, `-` and `.`.")
