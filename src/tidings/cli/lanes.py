"""tidings lanes"""

from typing import TYPE_CHECKING, Annotated

import typer

from tidings.cli.remote import AsJson, connect, print_items, print_json, print_table
from tidings.model.problems import Invalid
from tidings.model.statuses import PRIORITIES, Priority

if TYPE_CHECKING:
    from tidings.model.views import LaneView

commands = typer.Typer()
lanes = typer.Typer(help="Watch, pause and resume lanes and providers.", no_args_is_help=True)
commands.add_typer(lanes, name="lanes")

Channel = Annotated[str | None, typer.Argument(help="Like email.")]
Urgency = Annotated[Priority | None, typer.Argument(help="Default: all three, login codes included.")]
Provider = Annotated[str | None, typer.Option(metavar="NAME", help="A provider, in place of a lane.")]

_PROVIDER = ["name", "type", "channels", "paused", "breaker_open", "recent", "last_error"]


@lanes.command("list")
def list_lanes(as_json: AsJson = False) -> None:
    """Show each lane's depth, and how long its oldest delivery has waited."""
    with connect() as client:
        _print_lanes(list(client.list_lanes()), as_json)


@lanes.command()
def providers(as_json: AsJson = False) -> None:
    """Show each provider's health."""
    with connect() as client:
        print_items(client.list_providers(), _PROVIDER, as_json, "No provider is configured.")


@lanes.command()
def pause(
    channel: Channel = None, priority: Urgency = None, provider: Provider = None, as_json: AsJson = False
) -> None:
    """Stop sending from a lane, or through a provider. Requests are still accepted."""
    _set_paused(True, channel, priority, provider, as_json)


@lanes.command()
def resume(
    channel: Channel = None, priority: Urgency = None, provider: Provider = None, as_json: AsJson = False
) -> None:
    """Undo a pause."""
    _set_paused(False, channel, priority, provider, as_json)


def _set_paused(
    paused: bool, channel: str | None, priority: Priority | None, provider: str | None, as_json: bool
) -> None:
    if (channel is None) == (provider is None):
        raise Invalid("Name either a lane, like `email bulk`, or a provider, with --provider NAME.")
    with connect() as client:
        if provider is not None:
            print_items([client.set_provider_paused(provider, paused)], _PROVIDER, as_json, "")
        elif channel is not None:
            chosen = [priority] if priority else PRIORITIES
            _print_lanes([client.set_lane_paused(channel, each, paused) for each in chosen], as_json)


def _print_lanes(shown: list["LaneView"], as_json: bool) -> None:
    if as_json:
        print_json(shown)
    else:
        rows = [
            (each.channel, each.priority, f"{each.depth:,}", f"{each.oldest_age:,.1f}s", each.paused) for each in shown
        ]
        print_table(["channel", "priority", "depth", "oldest", "paused"], rows, "No channel is configured.")
