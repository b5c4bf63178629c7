"""Sends a file with a progress bar, and `tidings users import` and `tidings suppressions import`."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from tidings.cli.arguments import variables
from tidings.cli.remote import AsJson, connect, plain, print_json, say
from tidings.cli.suppressions import suppressions
from tidings.cli.users import users
from tidings.model.problems import Invalid, TooLarge
from tidings.model.users import SuppressionReason, SuppressionScope

if TYPE_CHECKING:
    from rich.progress import Progress, ProgressColumn

    from tidings.model.campaigns import FileReport

T = TypeVar("T")

File = Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A CSV file or a workbook.")]
Sheet = Annotated[str | None, typer.Option(help="Which sheet of a workbook, where several could be meant.")]
Encoding = Annotated[str | None, typer.Option(help="Of a CSV file, like windows-1250. Default: guessed.")]
Columns = Annotated[
    list[str] | None, typer.Option(help="What a column means: HEADING=MEANING, or a JSON object. May be repeated.")
]

LONG = 4 * 3600  # Seconds to wait for work on a whole audience.


@users.command("import")
def import_users(
    file: File, sheet: Sheet = None, encoding: Encoding = None, columns: Columns = None, as_json: AsJson = False
) -> None:
    """Create users, or set their fields, from a file. Exits with 1 if a row or a cell was left out."""
    _import("/v1/imports/users", file, reading(sheet, encoding, columns), as_json)


@suppressions.command("import")
def import_suppressions(
    file: File,
    channel: Annotated[str | None, typer.Option(help="Of the column `address`. Default: email or sms.")] = None,
    reason: Annotated[SuppressionReason, typer.Option(help="For rows that give none.")] = "manual",
    scope: Annotated[SuppressionScope | None, typer.Option(help="For rows that give none. Default: by reason.")] = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    columns: Columns = None,
    as_json: AsJson = False,
) -> None:
    """Suppress the addresses in a file. Exits with 1 if a row or a cell was left out."""
    query = {"channel": channel, "reason": reason, "scope": scope, **reading(sheet, encoding, columns)}
    _import("/v1/imports/suppressions", file, query, as_json)


def reading(sheet: str | None, encoding: str | None, columns: list[str] | None) -> dict[str, object]:
    """The part of the query that every upload takes."""
    return {"sheet": sheet, "encoding": encoding, "columns": variables(columns, "--columns") if columns else None}


def progress_bar(amount: "ProgressColumn") -> "Progress":
    """On standard error, and only for a terminal, so that the output stays fit for programs."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn

    console = Console(stderr=True)
    columns = TextColumn("{task.description}"), BarColumn(), amount, TimeElapsedColumn(), "left:", TimeRemainingColumn()
    return Progress(*columns, console=console, transient=True, disable=not console.is_terminal)


def upload(route: str, file: Path, query: Mapping[str, object], shape: type[T]) -> T:
    from rich.progress import DownloadColumn

    from tidings.tables.limits import MAX_FILE, MB

    size = file.stat().st_size if file.is_file() else None  # A pipe has none.
    if size and size > MAX_FILE:
        raise TooLarge(f"{file} is over the limit of {MAX_FILE // MB} MB. Split it, or remove some columns.")
    headers = {"Content-Type": "application/octet-stream"}
    with connect(LONG) as client, progress_bar(DownloadColumn()) as progress:
        task = progress.add_task("Uploading", total=size)

        def blocks() -> Iterator[bytes]:
            try:
                with file.open("rb") as opened:
                    while block := opened.read(MB):
                        yield block
                        progress.advance(task, len(block))
            except OSError as error:
                raise Invalid(f"Cannot read {file}: {error.strerror}.") from None
            progress.remove_task(task)
            progress.add_task("Importing", total=None, completed=size or 0)

        reply: T = client.request("POST", route, query=query, content=blocks(), headers=headers, shape=shape)
        return reply


def print_rows(taken: str, report: "FileReport") -> None:
    more = {"bad cells": report.bad_cells, "differing": report.differing}
    counts = "".join(f"; {name}: {count:,}" for name, count in more.items() if count)
    say(f"{taken}; duplicates: {report.duplicates:,}; invalid: {report.invalid:,}{counts}.")
    if report.encoding:
        check = f": {plain(report.non_ascii)}. If these look wrong, give --encoding" if report.non_ascii else ""
        say(f"Read as {report.encoding}{check}.")
    if report.columns:
        say(f"Columns: {plain([f'{heading} = {meaning}' for heading, meaning in report.columns.items()])}.")
    for problem in report.problems:
        cell = "" if problem.column is None else f", only the cell under {plain(problem.column)}"
        say(f"  Line {problem.line}{cell}: {plain(problem.detail)}")
    if unlisted := report.invalid + report.bad_cells - len(report.problems):
        say(f"  And {unlisted:,} more.")
    for warning in report.warnings:
        rest = f" and {warning.count - len(warning.lines):,} more" * (warning.count > len(warning.lines))
        lines = f"Line{'s' * (warning.count > 1)} {plain(warning.lines)}{rest}: " * bool(warning.lines)
        say(f"  {lines}{plain(warning.detail)}")


def _import(route: str, file: Path, query: Mapping[str, object], as_json: bool) -> None:
    from tidings.model.campaigns import ImportReport

    report = upload(route, file, query, ImportReport)
    if as_json:
        print_json(report)
    else:
        print_rows(f"Imported: {report.imported:,}", report)
    raise typer.Exit(bool(report.problems))
