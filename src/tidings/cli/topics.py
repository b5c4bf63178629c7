"""tidings topics and broadcasts"""

from typing import TYPE_CHECKING, Annotated

import typer
from msgspec.structs import asdict

from tidings.cli.options import OnlyTenant, OnlyTopic
from tidings.cli.remote import AsJson, Limit, connect, print_fields, print_items, print_json, print_result

if TYPE_CHECKING:
    from tidings.model.topics import BroadcastView, TopicView

commands = typer.Typer()
topics = typer.Typer(help="What users follow, and who follows it.", no_args_is_help=True)
commands.add_typer(topics, name="topics")

Name = Annotated[str, typer.Argument(help="The topic's name.")]
Users = Annotated[list[str], typer.Argument(metavar="USER...", help="Known users' ids.")]
Whose = Annotated[str | None, typer.Option(metavar="ID", help="Whose topics. Default: those that have no tenant.")]


@topics.command("list")
def list_topics(
    tenant: Whose = None,
    user: Annotated[str | None, typer.Option(metavar="ID", help="Those that this user follows, in any tenant.")] = None,
    limit: Limit = 50,
    as_json: AsJson = False,
) -> None:
    """List topics, by name."""
    with connect() as client:
        if user is None:
            empty = "No topic has a subscriber." + " For a tenant's, add --tenant." * (tenant is None)
            print_items(client.list_topics(tenant=tenant), ["name", "subscribers"], as_json, empty, limit)
        else:
            found = client.list_user_topics(user, tenant=tenant)
            print_items(found, ["name", "tenant", "muted"], as_json, "They follow no topic.", limit)


@topics.command()
def subscribers(name: Name, tenant: Whose = None, limit: Limit = 50, as_json: AsJson = False) -> None:
    """List a topic's subscribers, by id."""
    with connect() as client:
        empty = "It has no subscribers." + " For a tenant's topic, add --tenant." * (tenant is None)
        print_items(client.list_subscribers(name, tenant=tenant), ["id", "subscribed_at"], as_json, empty, limit)


@topics.command()
def subscribe(name: Name, users: Users, tenant: Whose = None, as_json: AsJson = False) -> None:
    """Add subscribers. The first makes the topic."""
    with connect() as client:
        _print_size(client.subscribe(name, users, tenant=tenant), as_json)


@topics.command()
def unsubscribe(name: Name, users: Users, tenant: Whose = None, as_json: AsJson = False) -> None:
    """Remove subscribers. What has not left for them yet is skipped."""
    with connect() as client:
        _print_size(client.unsubscribe(name, users, tenant=tenant), as_json)


@commands.command()
def broadcasts(tenant: OnlyTenant = None, topic: OnlyTopic = None, limit: Limit = 20, as_json: AsJson = False) -> None:
    """List broadcasts, newest first. `tidings status ID` shows one."""
    with connect() as client:
        columns = ["id", "created_at", "tenant", "topics", "template", "workflow", "status", "size"]
        found = client.list_broadcasts(topic=topic, tenant=tenant)
        print_items(found, columns, as_json, "No broadcast matches.", limit)


def show_broadcast(broadcast: "BroadcastView", as_json: bool) -> None:
    if as_json:
        print_json(broadcast)
    else:
        print_fields(asdict(broadcast) | {"counts": {name: n for name, n in asdict(broadcast.counts).items() if n}})


def _print_size(topic: "TopicView", as_json: bool) -> None:
    print_result(topic, as_json, f"Subscribers of {topic.name}: {topic.subscribers:,}.")
