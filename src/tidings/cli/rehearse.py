"""tidings rehearse"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tidings.cli.options import DEFAULT_CONFIG
from tidings.cli.remote import plain, print_json, say
from tidings.cli.uploads import progress_bar
from tidings.model.problems import Invalid
from tidings.model.time import Clock, Duration

if TYPE_CHECKING:
    from tidings.features.rehearsal.report import Difference, Rehearsal

commands = typer.Typer()

_HEADINGS = {
    "refused": "Would be refused",
    "fails": "Would fail to render",
    "no_longer_reached": "No longer reached",
    "newly_reached": "Newly reached",
    "timing": "Would leave at another time",
    "language": "Language changed",
    "segments": "SMS segments changed",
    "wording": "Wording changed",
}


@commands.command()
def rehearse(
    config: Annotated[Path, typer.Option(help="The changed configuration, beside its templates and workflows.")],
    since: Annotated[str, typer.Option(help="How far back to take requests from, like 6h or 7d.")] = "1d",
    live: Annotated[
        Path | None,
        typer.Option(
            envvar="TIDINGS_CONFIG",
            help="A configuration that names the running store. Default: ./tidings.toml if it exists, else --config.",
        ),
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Exit with 1 on any difference.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the report as JSON.")] = False,
) -> None:
    """Say what a change would have done to recent requests. It sends and writes nothing.

    Exits with 1 if any would be refused, or would fail to render.
    """
    import structlog
    from rich.progress import MofNCompleteColumn

    from tidings import service
    from tidings.config import load_settings
    from tidings.features import rehearsal

    structlog.configure(logger_factory=structlog.PrintLoggerFactory(sys.stderr))  # The report alone is on stdout.
    try:
        start = Clock().now() - Duration.parse(since)
    except ValueError as error:
        raise Invalid(f"--since: {error}.") from None
    service.check(new := load_settings(config))
    running = load_settings(live or (DEFAULT_CONFIG if DEFAULT_CONFIG.exists() else config))
    with progress_bar(MofNCompleteColumn()) as bar:
        task = bar.add_task("Rehearsing", total=None)
        report = rehearsal.rehearse(
            running, new, Clock(), start, lambda done, total: bar.update(task, completed=done, total=total)
        )
    if as_json:
        print_json(report)
    else:
        _print_report(report)
    raise typer.Exit(report.breaks or (strict and bool(report.differences)))


def _print_report(report: "Rehearsal") -> None:
    say(f"Requests compared: {report.requests:,}, since {plain(report.since)}.")
    say(f"Left out as sensitive: {sum(report.sensitive.values()):,}.")
    for subject, count in report.sensitive.items():
        say(f"  {count:,}  {plain(subject)}")
    if report.refused_already:
        say(f"Left out since they are refused already, as when their user is gone: {report.refused_already:,}.")
    if report.segments_before != report.segments_after:
        say(f"SMS segments in all: {report.segments_before:,} -> {report.segments_after:,}.")
    for change, heading in _HEADINGS.items():
        if found := [each for each in report.differences if each.change == change]:
            say(f"\n{heading}: {sum(each.count for each in found):,}")
            for difference in found:
                _print_difference(difference)
    if not report.requests:
        say("\nThere was nothing to compare. Try a longer --since.")
    elif not report.differences:
        say("\nNothing would differ.")


def _print_difference(difference: "Difference") -> None:
    step, channel = difference.step and f"step {difference.step}", difference.channel and f"by {difference.channel}"
    where = ", ".join(filter(None, (difference.subject, step, channel)))
    say(f"  {difference.count:,}  {plain(where)}" + (f": {plain(difference.cause)}" if difference.cause else ""))
    for example in difference.examples:
        say(f"    {example.request}" + (f", to {plain(example.user)}" if example.user else ""))
        for line in example.diff:
            typer.secho(f"      {plain(line)}", fg={"-": "red", "+": "green"}.get(line[0]))
