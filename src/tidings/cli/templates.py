"""tidings templates"""

from collections.abc import Iterator
from contextlib import contextmanager
from difflib import unified_diff
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from urllib.parse import quote

import typer

from tidings.cli.remote import connect, say
from tidings.model.problems import Conflict, Invalid, Problem, suggest

if TYPE_CHECKING:
    from tidings.cli.template_files import Body, Comparison, Item

commands = typer.Typer()
templates = typer.Typer(help="Move templates and workflows between a folder and the service.", no_args_is_help=True)
commands.add_typer(templates, name="templates")

Directory = Annotated[Path, typer.Argument(file_okay=False, help="The folder that holds templates/ and workflows/.")]
Prune = Annotated[bool, typer.Option("--prune", help="Also delete what the other side does not have.")]


@templates.command()
def pull(directory: Directory = Path(), prune: Prune = False) -> None:
    """Write the service's templates, partials and workflows as files. One that says the same is left alone."""
    from tidings.cli.template_files import compare

    with connect() as client:
        found = compare(directory, client)
    texts = {item: _text(item, found.theirs[item]) for item in found.differing if item in found.theirs}
    _refuse_names_that_share_a_file(found)
    for item in found.differing:
        path = found.paths[item]
        with _about(item):
            if item in texts:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(texts[item], encoding="utf-8", newline="")
                say(f"Wrote {item.path}")
            elif prune:
                path.unlink()
                say(f"Deleted {item.path}")
            else:
                say(f"Kept {item.path}, which the service does not have. --prune deletes it.")
    _say_if_same(found)


@templates.command()
def diff(directory: Directory = Path()) -> None:
    """Show what `push --prune` would change. It exits with 1 if there is anything."""
    from tidings.cli.template_files import compare

    with connect() as client:
        found = compare(directory, client)
    for item in found.differing:
        before, after = (_lines(item, side.get(item)) for side in (found.theirs, found.ours))
        say(f"--- service: {item.path if item in found.theirs else 'none'}")
        say(f"+++ file: {item.path if item in found.ours else 'none'}")
        say("\n".join(list(unified_diff(before, after, lineterm=""))[2:]))
    _say_if_same(found)
    raise typer.Exit(1 if found.differing else 0)


@templates.command()
def push(directory: Directory = Path(), prune: Prune = False) -> None:
    """Save the files that differ. All are checked before any is saved."""
    from tidings.cli.template_files import compare

    with connect() as client:
        found = compare(directory, client)
        if not found.ours:
            folders = f"{directory / 'templates'} or {directory / 'workflows'}"
            raise Invalid(f"There are no files in {folders}. Name the folder that holds them.")
        _check(found, prune)
        for item in (each for each in found.differing if each in found.ours):
            with _about(item):
                client.request("PUT", f"{item.sort.route}/{quote(item.name)}", found.ours[item])
            say(f"Saved {item.path}")
        for item in (each for each in reversed(found.differing) if each not in found.ours):
            if item in found.read_only:
                say(f"Kept {item.path}, which is a file on the service's machine.")
            elif prune:
                with _about(item):
                    client.request("DELETE", f"{item.sort.route}/{quote(item.name)}")
                say(f"Deleted {item.path}")
            else:
                say(f"Kept {item.path}, which only the service has. --prune deletes it.")
    _say_if_same(found)


def _check(found: "Comparison", prune: bool) -> None:
    """Every template and workflow, against the partials and templates that the service is going to have."""
    from tidings.cli.template_files import PARTIALS, TEMPLATES, WORKFLOWS
    from tidings.model.parsing import convert
    from tidings.model.templates import TemplateDocument
    from tidings.rendering import check_template

    after = {item: body for item, body in found.theirs.items() if not prune or item in found.read_only} | found.ours
    partials = {item.name: body["source"] for item, body in after.items() if item.sort is PARTIALS}
    for item, body in found.ours.items():
        with _about(item):
            if item in found.read_only and body != found.theirs[item]:
                raise Conflict("The service has this as a file. Change it on its machine, and run `tidings reload`.")
            if item.sort is TEMPLATES:
                check_template(convert(body, TemplateDocument), partials)
            elif item.sort is WORKFLOWS:
                _check_workflow(item.name, body, [each.name for each in after if each.sort is TEMPLATES])


def _check_workflow(name: str, body: "Body", known: list[str]) -> None:
    from tidings.features.workflows.authoring import check_document
    from tidings.model.parsing import convert
    from tidings.model.workflows import WorkflowDocument

    check_document(name, document := convert(body, WorkflowDocument))
    for index, step in enumerate(document.steps):
        if step.template not in known:
            fix = suggest(step.template, known)
            raise Invalid(f"`steps[{index}].template`: There is no template {step.template!r}. {fix}")


def _refuse_names_that_share_a_file(found: "Comparison") -> None:
    """On macOS and Windows, one would silently replace the other."""
    first: dict[str, str] = {}
    for item in found.paths:
        if (other := first.setdefault(item.path.casefold(), item.path)) != item.path:
            raise Conflict(f"{other} and {item.path} differ only in case, so some disks take them for one. Rename one.")


def _text(item: "Item", body: "Body") -> str:
    with _about(item):
        return item.text(body)


def _lines(item: "Item", body: "Body | None") -> list[str]:
    return [] if body is None else _text(item, body).split("\n")


def _say_if_same(found: "Comparison") -> None:
    if not found.differing:
        say("The files and the service are the same.")


@contextmanager
def _about(item: "Item") -> Iterator[None]:
    try:
        yield
    except Problem as problem:
        problem.detail = f"{item.path}: {problem.detail}"
        raise
    except OSError as error:
        raise Invalid(f"{item.path} cannot be written: {error.strerror}.") from None
