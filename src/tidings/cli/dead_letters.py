"""tidings dead-letters"""

from typing import Annotated, Literal

import typer

from tidings.cli.options import OnlyTemplate, OnlyTenant, OnlyTopic
from tidings.cli.remote import AsJson, Limit, connect, print_fields, print_items, print_json, print_result, say
from tidings.model.problems import Invalid

REPLAY_SECONDS = 3600  # The reply comes only once every one of them is back in its lane.

commands = typer.Typer()
dead_letters = typer.Typer(help="Inspect and replay deliveries whose retries ran out.", no_args_is_help=True)
commands.add_typer(dead_letters, name="dead-letters")

Status = Annotated[Literal["dead", "uncertain"], typer.Option(help="uncertain: those that may have left already.")]
Moment = Annotated[str | None, typer.Option(metavar="TIME", help="Like 2030-01-31T09:00:00Z.")]


@dead_letters.command("list")
def list_dead_letters(
    status: Status = "dead",
    channel: str | None = None,
    provider: str | None = None,
    kind: str | None = None,
    user: str | None = None,
    tenant: OnlyTenant = None,
    topic: OnlyTopic = None,
    template: OnlyTemplate = None,
    since: Moment = None,
    until: Moment = None,
    limit: Limit = 50,
    as_json: AsJson = False,
) -> None:
    """List them, newest first, each with its last error."""
    with connect() as client:
        found = client.list_dead_letters(
            status=status,
            channel=channel,
            provider=provider,
            kind=kind,
            user=user,
            tenant=tenant,
            topic=topic,
            template=template,
            since=since,
            until=until,
        )
        columns = ["id", "ended_at", "channel", "to", "kind", "provider", "last_error"]
        print_items(found, columns, as_json, "No dead letter matches.", limit)


@dead_letters.command()
def show(id: Annotated[str, typer.Argument(help="The delivery's id.")], as_json: AsJson = False) -> None:
    """Show one, with each of its attempts."""
    from msgspec.structs import asdict

    with connect() as client:
        letter = client.get_dead_letter(id)
        story = [each for each in client.get_notification(letter.notification).timeline if each.delivery == letter.id]
    if as_json:
        print_json(asdict(letter) | {"timeline": story})
    else:
        print_fields({name.replace("_", " "): value for name, value in asdict(letter).items() if name != "due_at"})
        say("")
        print_items(story, ["at", "event", "provider", "detail"], False, "")


@dead_letters.command()
def replay(
    ids: Annotated[list[str] | None, typer.Argument(help="Deliveries' ids. Or give a filter, or --all.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every one.")] = False,
    status: Status = "dead",
    channel: str | None = None,
    provider: str | None = None,
    kind: str | None = None,
    user: str | None = None,
    tenant: OnlyTenant = None,
    topic: OnlyTopic = None,
    template: OnlyTemplate = None,
    since: Moment = None,
    until: Moment = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count them.")] = False,
    as_json: AsJson = False,
) -> None:
    """Send them again, under the same ids."""
    if not any((ids, everything, channel, provider, kind, user, tenant, topic, template, since, until)):
        raise Invalid("Say what to replay: ids, a filter such as --channel or --since, or --all.")
    with connect(timeout=REPLAY_SECONDS) as client:
        done = client.replay(
            ids=ids or None,
            all=everything,
            dry_run=dry_run,
            status=status,
            channel=channel,
            provider=provider,
            kind=kind,
            user=user,
            tenant=tenant,
            topic=topic,
            template=template,
            since=since,
            until=until,
        )
    print_result(done, as_json, done.in_words(dry_run=dry_run))
