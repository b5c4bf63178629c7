"""tidings webhooks"""

from typing import Annotated

import typer

from tidings.cli.dead_letters import REPLAY_SECONDS, Moment
from tidings.cli.remote import AsJson, Limit, connect, print_items, print_json, print_result, print_table
from tidings.model.problems import Invalid

commands = typer.Typer()
webhooks = typer.Typer(help="Watch webhooks, and replay events whose tries ran out.", no_args_is_help=True)
commands.add_typer(webhooks, name="webhooks")

Name = Annotated[str, typer.Argument(help="The webhook's name in the configuration.")]


@webhooks.command("list")
def list_webhooks(as_json: AsJson = False) -> None:
    """Show how many events wait for each, for how long, and its last error."""
    with connect() as client:
        found = list(client.list_webhooks())
    if as_json:
        print_json(found)
        return
    rows = [
        (each.name, f"{each.depth:,}", f"{each.oldest_age:,.1f}s", f"{each.dead:,}", each.breaker_open, each.last_error)
        for each in found
    ]
    print_table(["name", "depth", "oldest", "dead", "breaker_open", "last_error"], rows, "No webhook is configured.")


@webhooks.command("dead-events")
def list_dead_events(
    name: Name, since: Moment = None, until: Moment = None, limit: Limit = 50, as_json: AsJson = False
) -> None:
    """List the events that ran out of tries, newest first."""
    with connect() as client:
        found = client.list_dead_events(name, since=since, until=until)
        print_items(found, ["id", "timestamp", "type", "tries", "last_error"], as_json, "No dead event matches.", limit)


@webhooks.command()
def replay(
    name: Name,
    ids: Annotated[list[str] | None, typer.Argument(help="Events' ids. Or give a time, or --all.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every one.")] = False,
    since: Moment = None,
    until: Moment = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count them.")] = False,
    as_json: AsJson = False,
) -> None:
    """Post dead events again, under the same ids."""
    if not any((ids, everything, since, until)):
        raise Invalid("Say what to replay: ids, --since, --until, or --all.")
    with connect(timeout=REPLAY_SECONDS) as client:
        done = client.replay_events(name, ids=ids or None, all=everything, dry_run=dry_run, since=since, until=until)
    verb, noun = "Would replay" if dry_run else "Replayed", "event" if done.replayed == 1 else "events"
    print_result(done, as_json, f"{verb} {done.replayed:,} {noun}.")
