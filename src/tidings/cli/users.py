"""tidings users"""

from typing import TYPE_CHECKING, Annotated, Any, Literal, cast

import typer

from tidings.cli.arguments import addresses, variables
from tidings.cli.remote import AsJson, Limit, connect, print_fields, print_items, print_json, print_result, say
from tidings.model.problems import Invalid

if TYPE_CHECKING:
    from tidings.client import shapes
    from tidings.model.views import UserView

commands = typer.Typer()
users = typer.Typer(help="Look up and change users, their devices and preferences.", no_args_is_help=True)
commands.add_typer(users, name="users")

Id = Annotated[str, typer.Argument(help="The user's id.")]
_PREFERENCE = ["kind", "channel", "enabled", "source", "set_at", "tenant", "topic"]


@users.command("list")
def list_users(email: str | None = None, phone: str | None = None, limit: Limit = 50, as_json: AsJson = False) -> None:
    """List users, or find those with an address."""
    with connect() as client:
        columns = ["id", "name", "email", "phone", "locale", "timezone"]
        print_items(client.list_users(email=email, phone=phone), columns, as_json, "No user matches.", limit)


@users.command()
def show(id: Id, as_json: AsJson = False) -> None:
    """Show a user, with their devices, preferences and suppressions."""
    from msgspec.structs import asdict

    with connect() as client:
        user, devices = client.get_user(id), list(client.list_devices(id))
        preferences = client.get_preferences(id).preferences
    if as_json:
        return print_json(asdict(user) | {"devices": devices, "preferences": preferences})
    _print_profile(user)
    for title, items, columns in (
        ("Devices", devices, ["id", "platform", "app", "token"]),
        ("Preferences", preferences, _PREFERENCE),
        ("Suppressions", user.suppressions, ["channel", "address", "reason", "scope"]),
    ):
        say(f"\n{title}")
        print_items(items, columns, False, "None.")
    return None


@users.command("set")
def set_user(
    id: Id,
    name: str | None = None,
    email: str | None = None,
    phone: str | None = None,
    locale: str | None = None,
    timezone: str | None = None,
    quiet_hours: Annotated[str | None, typer.Option(metavar="22:00-07:00")] = None,
    address: Annotated[list[str] | None, typer.Option(metavar="CHANNEL=ADDRESS", help="For chat and others.")] = None,
    attribute: Annotated[list[str] | None, typer.Option(metavar="NAME=TEXT", help="Or NAME:=JSON.")] = None,
    as_json: AsJson = False,
) -> None:
    """Create a user, or set the fields given. An empty value clears one."""
    typed = {"name": name, "email": email, "phone": phone, "locale": locale, "timezone": timezone}
    changes: dict[str, Any] = {field: value or None for field, value in typed.items() if value is not None}
    if quiet_hours is not None:
        changes["quiet_hours"] = _quiet_hours(quiet_hours) if quiet_hours else None
    if address:
        changes["addresses"] = {channel: each or None for channel, each in addresses(address, "--address").items()}
    if attribute:
        changes["attributes"] = variables(attribute, "--attribute")
    with connect() as client:
        user = client.put_user(id, **changes)
    (print_json if as_json else _print_profile)(user)


@users.command()
def prefer(
    id: Id,
    choice: Literal["on", "off"],
    kind: Annotated[str, typer.Option(help="Default: every kind.", show_default=False)] = "*",
    channel: Annotated[str, typer.Option(help="Default: every channel.", show_default=False)] = "*",
    topic: Annotated[str | None, typer.Option(help="In place of --kind. Off mutes it.")] = None,
    tenant: Annotated[str | None, typer.Option(metavar="ID", help="For this tenant's messages alone.")] = None,
    as_json: AsJson = False,
) -> None:
    """Turn a kind, a topic or a channel on or off for a user."""
    with connect() as client:
        scope = {"kind": kind, "channel": channel, "topic": topic, "tenant": tenant}
        now = client.set_preferences(id, [cast("shapes.Choice", scope | {"enabled": choice == "on"})], source="cli")
    print_items(now.preferences, _PREFERENCE, as_json, "They have no preferences.")


@users.command()
def export(id: Id, as_json: Annotated[bool, typer.Option("--json", hidden=True)] = True) -> None:
    """Print everything held about a user, as JSON."""
    with connect() as client:
        print_json(client.export_user(id))


@users.command()
def delete(
    id: Id, yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False, as_json: AsJson = False
) -> None:
    """Erase a user, with their history, inbox and pending messages."""
    with connect() as client:
        if not yes:
            typer.confirm(f"Erase {id!r} and all their history? This cannot be undone", abort=True, err=True)
        client.delete_user(id)
    print_result({"deleted": id}, as_json, f"Erased {id}.")


@users.command("revoke-tokens")
def revoke_tokens(id: Id, as_json: AsJson = False) -> None:
    """Refuse every token made for a user so far, and end their open streams."""
    with connect() as client:
        client.revoke_user_tokens(id)
    print_result({"revoked": id}, as_json, f"Revoked the tokens of {id}.")


def _quiet_hours(text: str) -> dict[str, str]:
    start, dash, end = text.replace("–", "-").partition("-")
    if not dash:
        raise Invalid("--quiet-hours needs a start and an end, like 22:00-07:00.")
    return {"start": start.strip(), "end": end.strip()}


def _print_profile(user: "UserView") -> None:
    quiet = user.quiet_hours
    print_fields(
        {
            **{name: getattr(user, name) for name in ("id", "name", "email", "phone", "locale", "timezone")},
            "quiet hours": quiet and f"{quiet.start}-{quiet.end}",
            **{f"addresses.{channel}": address for channel, address in user.addresses.items()},
            **{f"attributes.{name}": value for name, value in user.attributes.items()},
            "created": user.created_at,
        }
    )
