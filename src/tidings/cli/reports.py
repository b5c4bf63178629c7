"""tidings report"""

import sys
from typing import Annotated
from urllib.parse import urlencode

import typer

from tidings.cli.remote import AsJson, connect, plain, print_json, print_table, say
from tidings.model.problems import Invalid
from tidings.model.reports import DIMENSIONS, MEASURES, Report, Totals

commands = typer.Typer()

By = Annotated[
    list[str] | None, typer.Option(metavar="KEY", help=f"One or two of {', '.join(DIMENSIONS)}. Default: template.")
]
Since = Annotated[str | None, typer.Option(metavar="TIME", help="Like 2030-01-01 or 7d. Default: the last 30 days.")]
Until = Annotated[str | None, typer.Option(metavar="TIME", help="The first moment to leave out, like 2030-02-01.")]


@commands.command()
def report(
    by: By = None,
    since: Since = None,
    until: Until = None,
    template: str | None = None,
    kind: str | None = None,
    channel: str | None = None,
    provider: str | None = None,
    tenant: str | None = None,
    campaign: str | None = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    as_json: AsJson = False,
) -> None:
    """Count what was sent, delivered, read, clicked and so on. Days are in UTC."""
    if as_csv and as_json:
        raise Invalid("Give either --csv or --json.")
    only = {"template": template, "kind": kind, "channel": channel, "provider": provider, "tenant": tenant}
    given = {"by": ",".join(by) if by else None, "since": since, "until": until, "campaign": campaign, **only}
    query = {name: value for name, value in given.items() if value is not None}
    with connect() as client:
        if as_csv:
            client.download(f"/v1/reports?{urlencode(query)}&format=csv", sys.stdout.buffer)
        else:
            found = client.request("GET", "/v1/reports", query=query, shape=Report)
            (print_json if as_json else _print_report)(found)


def _print_report(found: Report) -> None:
    period = f"from {plain(found.since)} " + (f"until {plain(found.until)}" if found.until else "on")
    if not found.items:
        say(f"Nothing was counted {period}.")
        return
    rows = [[*(getattr(item, name) for name in found.by), *_figures(item)] for item in found.items]
    rows.append([*["(total)", ""][: len(found.by)], *_figures(found.totals)])
    print_table([*found.by, *MEASURES], rows)
    say(f"Deliveries {period}.", err=True)


def _figures(counts: Totals) -> list[str]:
    return [f"{getattr(counts, name):,}" for name in MEASURES]
