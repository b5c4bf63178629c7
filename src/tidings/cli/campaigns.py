"""tidings campaigns"""

import sys
import time
from collections.abc import Mapping
from contextlib import nullcontext
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from uuid import uuid4

import typer
from msgspec.structs import asdict

from tidings.cli.arguments import addresses, variables
from tidings.cli.remote import (
    AsJson,
    Limit,
    connect,
    plain,
    print_content,
    print_fields,
    print_items,
    print_json,
    print_result,
    print_table,
    say,
)
from tidings.cli.uploads import LONG, Columns, Encoding, File, Sheet, print_rows, progress_bar, reading, upload
from tidings.model.campaigns import AudienceView, CampaignStatus, CampaignView, Preflight
from tidings.model.notifications import Accepted
from tidings.model.problems import Invalid
from tidings.model.segments import Segment, SegmentPreview

if TYPE_CHECKING:
    from tidings.client import Client

commands = typer.Typer()
campaigns = typer.Typer(help="Send one template to a whole audience.", no_args_is_help=True)
commands.add_typer(campaigns, name="campaigns")

Id = Annotated[str, typer.Argument(help="The campaign's id.")]
Name = Annotated[str | None, typer.Option(help="To know it by in lists.")]
Watch = Annotated[bool, typer.Option("--watch", help="Follow it until it stops.")]

POLL_SECONDS = 0.5


@campaigns.command("upload")
def upload_audience(
    file: File,
    name: Name = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    columns: Columns = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace values that a backend set, too.")] = False,
    as_json: AsJson = False,
) -> None:
    """Make an audience from a file."""
    query = {"name": name or file.name[:255], "overwrite": overwrite, **reading(sheet, encoding, columns)}
    _print_audience(upload("/v1/audiences", file, query, AudienceView), as_json)


@campaigns.command()
def subscribers(
    kind: str,
    channel: Annotated[str | None, typer.Option(help="Only those subscribed on this channel.")] = None,
    name: Name = None,
    as_json: AsJson = False,
) -> None:
    """Make an audience of everyone who is subscribed to a kind."""
    with connect(LONG) as client:
        request = {"subscribed_to": kind, "channel": channel, "name": name}
        _print_audience(client.request("POST", "/v1/audiences", request, shape=AudienceView), as_json)


@campaigns.command()
def segment(
    where: Annotated[
        list[str] | None, typer.Option(help="KEY=TEXT, KEY:=JSON, or a JSON object. May be repeated; all must hold.")
    ] = None,
    subscribed_to: Annotated[str | None, typer.Option(help="Only those subscribed to this kind.")] = None,
    channel: Annotated[str | None, typer.Option(help="Only those subscribed on this channel.")] = None,
    topic: Annotated[str | None, typer.Option(help="Only this topic's subscribers.")] = None,
    tenant: Annotated[str | None, typer.Option(help="Whose topic that is.")] = None,
    name: Name = None,
    yes: Annotated[bool, typer.Option("--yes", help="Make it without asking.")] = False,
    as_json: AsJson = False,
) -> None:
    """Count the users for whom some conditions hold, show the first, and then offer to make them an audience."""
    request = Segment(_conditions(where) if where else None, subscribed_to, channel, name, topic, tenant)
    with connect(LONG) as client:
        if not (yes and as_json):
            preview = client.request("POST", "/v1/audiences/preview", request, shape=SegmentPreview)
            if as_json:
                return print_json(preview)
            _print_preview(preview)
        if not (yes or (preview.size and sys.stdin.isatty() and typer.confirm("Make this audience?"))):
            return say("Nothing was made." + " To make this audience, add --yes." * bool(preview.size))
        made = client.request("POST", "/v1/audiences", request, shape=AudienceView)
    return print_result(made, as_json, f"Made the audience {made.id}. Recipients: {made.size:,}.")


@campaigns.command()
def audiences(limit: Limit = 50, as_json: AsJson = False) -> None:
    """List audiences, newest first."""
    with connect() as client:
        columns = ["id", "name", "size", "variables", "created_at"]
        print_items(client.items("/v1/audiences", shape=AudienceView), columns, as_json, "There are none.", limit)


@campaigns.command()
def create(
    audience: Annotated[str, typer.Argument(help="An audience's id, from `upload`, `segment` or `subscribers`.")],
    template: str,
    kind: Annotated[str | None, typer.Option(help="For a template that names none.")] = None,
    data: Annotated[list[str] | None, typer.Option(help="NAME=TEXT, NAME:=JSON, or a JSON object.")] = None,
    channel: Annotated[list[str] | None, typer.Option(help="Only on this channel. May be repeated.")] = None,
    send_at: Annotated[str | None, typer.Option(help="Like 2030-01-31T09:00:00+01:00.")] = None,
    send_at_local: Annotated[str | None, typer.Option(help="Like 2030-01-31T10:00, in each one's own zone.")] = None,
    rate: Annotated[str | None, typer.Option(help="Recipients, like 100/s or 5000/h. 2 means 2/s.")] = None,
    tenant: Annotated[str | None, typer.Option(help="The tenant that it is sent for.")] = None,
    name: Name = None,
    as_json: AsJson = False,
) -> None:
    """Make a draft. Nothing is sent until `start`."""
    request = {"audience": audience, "template": template, "data": variables(data or [], "--data")}
    options: dict[str, object] = {"kind": kind, "channels": channel, "send_at": send_at, "send_at_local": send_at_local}
    options |= {"rate": rate, "name": name, "tenant": tenant}
    with connect() as client:
        key = str(uuid4())
        made = client.request("POST", "/v1/campaigns", request | options, idempotency_key=key, shape=CampaignView)
    print_result(made, as_json, f"Made the draft {made.id}. Next: tidings campaigns preflight {made.id}")


@campaigns.command("list")
def list_campaigns(status: CampaignStatus | None = None, limit: Limit = 50, as_json: AsJson = False) -> None:
    """List campaigns, newest first."""
    with connect() as client:
        found = client.items("/v1/campaigns", query={"status": status}, shape=CampaignView)
        print_items(found, ["id", "name", "template", "status", "size", "created_at"], as_json, "None matches.", limit)


@campaigns.command()
def preflight(
    id: Id,
    limit: Annotated[int | None, typer.Option(min=1, help="Check only this many recipients.")] = None,
    as_json: AsJson = False,
) -> None:
    """Say who would be reached, who not and why, and how long it would take."""
    with connect(LONG) as client:
        report = client.request("GET", _route(id, "/preflight"), query={"limit": limit}, shape=Preflight)
    if as_json:
        print_json(report)
    else:
        _print_preflight(report)


@campaigns.command("test")
def send_test(
    id: Id,
    to: Annotated[list[str], typer.Argument(metavar="[CHANNEL=]ADDRESS...")],
    recipient: Annotated[str | None, typer.Option(help="The user whose message to send.")] = None,
    as_json: AsJson = False,
) -> None:
    """Send one recipient's message to an address of your own."""
    with connect() as client:
        request = {"to": addresses(to, "The test"), "recipient": recipient}
        sent = client.request("POST", _route(id, "/test"), request, shape=Accepted)
    print_result(sent, as_json, f"Accepted. To see whether it left: tidings status {sent.id}")


@campaigns.command()
def start(id: Id, watch: Watch = False, as_json: AsJson = False) -> None:
    """Start a draft, now or at its time."""
    _call("POST", _route(id, "/start"), watch, as_json)


@campaigns.command()
def pause(id: Id, as_json: AsJson = False) -> None:
    """Pause a campaign, holding what is already queued too."""
    _call("POST", _route(id, "/pause"), False, as_json)


@campaigns.command()
def resume(id: Id, watch: Watch = False, as_json: AsJson = False) -> None:
    """Resume a paused campaign."""
    _call("POST", _route(id, "/resume"), watch, as_json)


@campaigns.command()
def cancel(id: Id, as_json: AsJson = False) -> None:
    """Cancel all that has not left yet, for good."""
    _call("POST", _route(id, "/cancel"), False, as_json)


@campaigns.command()
def show(id: Id, watch: Watch = False, as_json: AsJson = False) -> None:
    """Show a campaign and its counts. With --watch, exits with 1 unless it finishes."""
    _call("GET", _route(id), watch, as_json)


@campaigns.command()
def results(id: Id, output: Annotated[Path | None, typer.Option(help="Default: standard output.")] = None) -> None:
    """Download a CSV file with one row for each recipient."""
    with connect() as client:
        client.request("GET", _route(id))  # So that a wrong id does not empty the file.
        try:
            with output.open("wb") if output else nullcontext(sys.stdout.buffer) as file:
                client.download(_route(id, "/results"), file)
        except OSError as error:
            raise Invalid(f"Cannot write to {output or 'standard output'}: {error.strerror}.") from None


def _route(id: str, rest: str = "") -> str:
    from tidings.client.connection import path

    return path("/v1/campaigns/{}", id) + rest


def _call(method: str, route: str, watch: bool, as_json: bool) -> None:
    with connect() as client:
        campaign: CampaignView = client.request(method, route, shape=CampaignView)
        if watch:
            campaign = _watch(client, campaign)
    if as_json:
        print_json(campaign)
    else:
        _print_campaign(campaign)
    raise typer.Exit(watch and campaign.status != "finished")


def _watch(client: "Client", campaign: CampaignView) -> CampaignView:
    from rich.progress import MofNCompleteColumn

    with progress_bar(MofNCompleteColumn()) as progress:
        task = progress.add_task(campaign.status.title(), total=campaign.size, completed=_done(campaign))
        while campaign.status in ("scheduled", "running"):
            time.sleep(POLL_SECONDS)
            campaign = client.request("GET", _route(campaign.id), shape=CampaignView)
            progress.update(task, description=campaign.status.title(), completed=_done(campaign))
    return campaign


def _done(campaign: CampaignView) -> int:
    return campaign.size - campaign.counts.pending - campaign.counts.queued - campaign.counts.scheduled


def _conditions(given: list[str]) -> dict[str, object]:
    where: dict[str, object] = {}
    for each in (variables([text], "--where") for text in given):
        if repeated := where.keys() & each.keys():
            key = min(repeated)[:100]
            raise Invalid(f"""--where names {key} twice. For any of several values, write '{key}:=["a", "b"]'.""")
        where |= each
    return where


def _print_preview(preview: SegmentPreview) -> None:
    say(f"Matching: {preview.size:,} of {preview.checked:,} users.")
    if sample := preview.sample:
        rows = [(each.id, each.name, each.email or each.phone, *each.values.values()) for each in sample]
        print_table(["id", "name", "address", *map(plain, sample[0].values)], rows)
    for warning in preview.warnings:
        say(f"Warning: {plain(warning.detail)}")


def _print_audience(audience: AudienceView, as_json: bool) -> None:
    if as_json:
        print_json(audience)
    else:
        print_rows(f"Made the audience {audience.id}. Recipients: {audience.size:,}", audience)


def _print_campaign(campaign: CampaignView) -> None:
    shown = {
        "counts": _listed(asdict(campaign.counts)),
        "template": f"{campaign.template}, version {campaign.template_version}",
        "rate": campaign.rate and f"{campaign.rate:g}/s",
        "template_version": None,
        "data": None,
        "links": None,
    }
    print_fields({name.replace("_", " "): value for name, value in (asdict(campaign) | shown).items()})
    if campaign.links:
        say("")
        print_table(["clicks", "link"], [(f"{each.clicks:,}", each.url or "(others)") for each in campaign.links])


def _print_preflight(report: Preflight) -> None:
    say(f"Checked {report.checked:,} of {report.size:,} recipients: {_listed(asdict(report.counts)) or 'none'}.\n")
    rows = [
        (name, f"{each.reached:,}", _listed(each.held), _listed(each.not_reached), each.segments)
        for name, each in report.channels.items()
    ]
    print_table(["channel", "reached", "held first", "not reached", "segments"], rows)
    if report.zones:
        say("")
        zones = [(each.timezone, each.send_at, f"{each.recipients:,}", each.next_day) for each in report.zones]
        print_table(["time zone", "gets it", "recipients", "next day"], zones)
    if report.also_leaves_out:
        say(f"\nIt has no kind, so it leaves out whoever turned off {plain(report.also_leaves_out)}. See --kind.")
    for problem in report.problems:
        examples = f"lines {plain(problem.lines)}" if problem.lines else f"users {plain(problem.users)}"
        say(f"\nNo message for {problem.count:,} ({examples}): {plain(problem.detail)}")
    for sample in report.samples:
        say(f"\nBy {plain(sample.channel)} to {plain(sample.to)}:")
        print_content(sample.content)
    if report.seconds is None:
        say("\nNo rate is set, so it goes as fast as the providers answer.")
    else:
        say(f"\nIt will take about {timedelta(seconds=round(report.seconds))}, not counting holds.")


def _listed(counts: Mapping[str, int]) -> str | None:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count) or None
