"""Checking and saving workflows, from the API and from files. As with templates, each node serves its own files."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from functools import partial

from tidings.config import ConfigError, Settings
from tidings.model.problems import Invalid, NotFound, suggest
from tidings.model.time import DAY, to_datetime
from tidings.model.users import parse_local_time
from tidings.model.workflows import Step, Workflow, WorkflowDocument, WorkflowView
from tidings.recipients.profiles import check_channel
from tidings.rendering import channels_of
from tidings.rendering.expressions import GIVEN, check_expression
from tidings.rendering.files import read_workflows
from tidings.runtime.catalog import Catalog
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import runs, templates, workflows
from tidings.templates.authoring import check_name, refuse_file

LONGEST_WAIT = 400 * DAY

Files = dict[str, WorkflowDocument]

_STEP_NAME = re.compile(r"[A-Za-z][\w-]*", re.ASCII)
_TAKEN_NAMES = {*GIVEN, "and", "or", "not", "in", "is", "if", "else", "true", "false", "none", "self"}
_COUNTED = ("waiting", "taken", "skipped", "cancelled", "sent", "delivered", "failed", "read", "clicked")


def check(settings: Settings, name: str, document: WorkflowDocument) -> None:
    """All that can be known without the store."""
    check_document(name, document)
    for index, step in enumerate(document.steps):
        for channel in step.channels or ():
            check_channel(settings, channel, f"steps[{index}].channels")


def check_document(name: str, document: WorkflowDocument) -> None:
    """All that can be known without the settings either."""
    check_name(name)
    earlier: list[str] = []
    for index, step in enumerate(document.steps):
        _check_step(step, earlier, f"steps[{index}]")
        earlier.append(step.name)


async def save(runtime: Runtime, name: str, document: WorkflowDocument) -> tuple[Workflow, bool]:
    """Returns the current version, and whether it is new."""
    catalog = runtime.catalog
    refuse_file(name, catalog.workflows.file_ids, f"workflows/{name}.toml")
    await asyncio.to_thread(check, runtime.settings, name, document)

    def work(tx: Transaction) -> tuple[Workflow, bool]:
        templates.lock(tx)
        _check_templates(tx, catalog, document)
        if (current := catalog.workflows.current(tx, [name]).get(name)) and current.document == document:
            return current, False
        workflows.make_current(tx, saved := workflows.add_version(tx, name, document, from_file=False))
        return saved, True

    return await runtime.db.write(work)


def delete(tx: Transaction, catalog: Catalog, name: str) -> None:
    refuse_file(name, catalog.workflows.file_ids, f"workflows/{name}.toml")
    workflows.retire(tx, get(tx, catalog, name).name)


def get(tx: Transaction, catalog: Catalog, name: str) -> Workflow:
    if workflow := catalog.workflows.current(tx, [name]).get(name):
        return workflow
    raise NotFound(catalog.workflows.unknown(tx, name).detail)


def describe(tx: Transaction, found: Sequence[Workflow]) -> list[WorkflowView]:
    def view(workflow: Workflow) -> WorkflowView:
        counted = runs.counts(tx, workflow.id)
        counts = {step.name: dict.fromkeys(_COUNTED, 0) | counted[index] for index, step in enumerate(workflow.steps)}
        created_at = to_datetime(workflow.created_at)
        return WorkflowView(workflow.name, workflow.version, workflow.steps, counts, workflow.from_file, created_at)

    return list(map(view, found))


def read_files(settings: Settings) -> Files:
    documents = read_workflows(settings.directory / "workflows")
    for name, document in documents.items():
        try:
            check(settings, name, document)
        except Invalid as problem:
            raise _in_file(name, problem) from None
    return documents


async def load_files(runtime: Runtime, files: Files) -> None:
    """After the template files. A node finds the version that equals each of its files, or adds one."""
    catalog = runtime.catalog
    catalog.workflows.file_ids = (
        await runtime.db.write(partial(_file_ids, catalog=catalog, files=files)) if files else {}
    )
    await runtime.db.read(lambda tx: catalog.workflows.current(tx, files))


def pretend_files(tx: Transaction, catalog: Catalog, files: Files) -> None:
    """Like `load_files`, but it writes nothing."""
    _check_files(tx, catalog, files)
    catalog.workflows.file_ids = {name: catalog.workflows.add_unsaved(name, each) for name, each in files.items()}


def _check_files(tx: Transaction, catalog: Catalog, files: Mapping[str, WorkflowDocument]) -> None:
    for name, document in files.items():
        try:
            _check_templates(tx, catalog, document)
        except Invalid as problem:
            raise _in_file(name, problem) from None


def _file_ids(tx: Transaction, catalog: Catalog, files: Mapping[str, WorkflowDocument]) -> dict[str, int]:
    templates.lock(tx)
    _check_files(tx, catalog, files)
    ids = {}
    for name, document in files.items():
        same = (each for each in workflows.versions(tx, name) if each.from_file and each.document == document)
        ids[name] = (next(same, None) or workflows.add_version(tx, name, document, from_file=True)).id
    return ids


def _in_file(name: str, problem: Invalid) -> ConfigError:
    return ConfigError(f"workflows/{name}.toml: {problem.detail}")


def _check_step(step: Step, earlier: Sequence[str], where: str) -> None:
    if not _STEP_NAME.fullmatch(step.name) or step.name.lower() in _TAKEN_NAMES:
        raise Invalid(f"`{where}.name` cannot be {step.name!r}. Choose a word of your own, like `mail` or `day_3`.")
    if step.name in earlier:
        raise Invalid(f"`{where}.name`: an earlier step is called {step.name!r} too. Rename one of them.")
    try:
        if step.wait > LONGEST_WAIT:
            raise ValueError(f"a step may wait {LONGEST_WAIT // DAY} days at most. For longer, send with `send_at`")
    except ValueError as error:
        raise Invalid(f"`{where}.after`: {error}.") from None
    try:
        parse_local_time(step.at or "00:00")
    except ValueError as error:
        raise Invalid(f"`{where}.at`: {error}.") from None
    if step.sooner_if and not (step.wait or step.at):
        raise Invalid(f"`{where}.sooner_if` ends a wait, and this step has none. Add `after`, or use `if`.")
    for key, source in step.expressions.items():
        check_expression(source, earlier, f"`{where}.{key}`")


def _check_templates(tx: Transaction, catalog: Catalog, document: WorkflowDocument) -> None:
    known = catalog.current(tx, {step.template for step in document.steps})
    for index, step in enumerate(document.steps):
        if step.template not in known:
            detail = catalog.unknown(tx, step.template).detail
            raise Invalid(f"`steps[{index}].template`: {detail}", code="unknown_template")
        written = channels_of(known[step.template].document)
        if step.channels and set(step.channels).isdisjoint(written):
            fix = suggest(step.channels[0], written)
            raise Invalid(f"`steps[{index}].channels`: the template {step.template!r} has none of these. {fix}")
