"""tidings tenants"""

import tomllib
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
import typer
from msgspec.structs import asdict

from tidings.cli.arguments import channel_and_address, subscription, variables
from tidings.cli.remote import AsJson, Limit, connect, plain, print_fields, print_items, print_json, print_result, say
from tidings.model.problems import Invalid, NotFound
from tidings.model.users import EVERY, Platform

if TYPE_CHECKING:
    from tidings.client import shapes
    from tidings.model.tenants import TenantView

DELETE_SECONDS = 3600  # The reply comes only once all of its history is erased.

commands = typer.Typer()
tenants = typer.Typer(help="Your own customers: their branding, limits and providers.", no_args_is_help=True)
providers = typer.Typer(help="A tenant's own providers.", no_args_is_help=True)
commands.add_typer(tenants, name="tenants")
tenants.add_typer(providers, name="providers")

Id = Annotated[str, typer.Argument(metavar="TENANT", help="The tenant's id.")]
Name = Annotated[str, typer.Argument(help="The provider's name.")]


@tenants.command("list")
def list_tenants(limit: Limit = 50, as_json: AsJson = False) -> None:
    """List tenants, by id."""
    with connect() as client:
        columns = ["id", "name", "daily_limit", "sent_today", "created_at"]
        print_items(client.list_tenants(), columns, as_json, "There is no tenant.", limit)


@tenants.command()
def get(id: Id, as_json: AsJson = False) -> None:
    """Show a tenant."""
    with connect() as client:
        _print_tenant(client.get_tenant(id), as_json)


@tenants.command()
def put(
    id: Id,
    name: str | None = None,
    sender: Annotated[str | None, typer.Option("--from", metavar="ADDRESS", help="Of its mail.")] = None,
    data: Annotated[
        list[str] | None, typer.Option("--data", "-d", metavar="NAME=TEXT", help="Also NAME:=JSON, or a JSON object.")
    ] = None,
    defaults: Annotated[
        list[str] | None,
        typer.Option("--default", metavar="KIND[/CHANNEL]=on|off", help="For users who have made no choice."),
    ] = None,
    daily_limit: Annotated[str | None, typer.Option(metavar="N", help="Deliveries a day.")] = None,
    as_json: AsJson = False,
) -> None:
    """Create a tenant, or set what is given and keep the rest. An empty value clears it."""
    with connect() as client:
        try:
            old = msgspec.to_builtins(client.get_tenant(id))
        except NotFound:
            old = {}
        given = variables(data or (), "--data")
        tenant = client.put_tenant(
            id,
            name=old.get("name") if name is None else name or None,
            from_=old.get("from") if sender is None else sender or None,
            data={key: value for key, value in (old.get("data", {}) | given).items() if given.get(key) != ""},
            preferences=_defaults(old.get("preferences", []), defaults or []),
            daily_limit=old.get("daily_limit") if daily_limit is None else _limit(daily_limit),
        )
    _print_tenant(tenant, as_json)


@tenants.command()
def delete(
    id: Id, yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False, as_json: AsJson = False
) -> None:
    """Cancel what a tenant has pending, and erase all that is its own. Its users stay."""
    with connect(DELETE_SECONDS) as client:
        if not yes:
            typer.confirm(f"Erase {id!r} and all its history? This cannot be undone", abort=True, err=True)
        client.delete_tenant(id)
    print_result({"deleted": id}, as_json, f"Erased {id}.")


@providers.command("list")
def list_providers(id: Id, as_json: AsJson = False) -> None:
    """List them in order of preference, with their health."""
    with connect() as client:
        columns = ["name", "type", "channels", "breaker_open", "receipt_url", "last_error"]
        print_items(client.list_tenant_providers(id), columns, as_json, "It uses the configured providers.")


@providers.command("put")
def put_provider(
    id: Id,
    name: Name,
    file: Annotated[typer.FileBinaryRead, typer.Argument(help="Its settings and `channels`, as TOML or JSON. Or -.")],
    as_json: AsJson = False,
) -> None:
    """Add or replace a provider. Its settings come from a file, which keeps secrets off the command line."""
    table = _table(file.read(), name)
    with connect() as client:
        saved = client.put_tenant_provider(id, name, table)
    print_result(saved, as_json, f"{name} now carries {plain(saved.channels)} for {id}.")


@providers.command("test")
def try_provider(
    id: Id,
    name: Name,
    to: Annotated[str, typer.Argument(metavar="[CHANNEL=]ADDRESS")],
    platform: Annotated[Platform | None, typer.Option(help="Of a push token.")] = None,
    as_json: AsJson = False,
) -> None:
    """Send a test message straight through a provider. Exits with 1 unless it took it."""
    channel, address = channel_and_address(to)
    address, keys = subscription(address, "The test") if platform == "web" else (address, None)
    with connect() as client:
        result = client.test_tenant_provider(
            id, name, {channel: address}, platform=platform, keys=asdict(keys) if keys else None
        )
    print_result(result, as_json, result.meaning)
    if result.detail and not (result.ok or as_json):
        say(plain(result.detail))
    raise typer.Exit(not result.ok)


@providers.command("delete")
def delete_provider(id: Id, name: Name, as_json: AsJson = False) -> None:
    """Delete a provider. What is pending goes by the tenant's others, or else by the configured ones."""
    with connect() as client:
        client.delete_tenant_provider(id, name)
    print_result({"deleted": name}, as_json, f"Deleted the provider {name} of {id}.")


def _defaults(old: list["shapes.Default"], given: list[str]) -> list["shapes.Default"]:
    found = {(each["kind"], each["channel"]): each for each in old}
    for text in given:
        subject, equals, choice = (part.strip() for part in text.partition("="))
        kind, _, channel = subject.partition("/")
        if not (kind and equals):
            raise Invalid(f"--default cannot read {text[:100]!r}. Write it like marketing=off or orders/sms=on.")
        found.pop(key := (kind, channel or EVERY), None)
        if choice:
            found[key] = {"kind": kind, "channel": key[1], "enabled": choice.lower() != "off"}
        if choice.lower() not in ("", "on", "off"):
            found[key]["digest"] = choice
    return list(found.values())


def _limit(text: str) -> int | None:
    try:
        return int(text) if text.strip() else None
    except ValueError:
        raise Invalid("--daily-limit takes a whole number, like 5000, or '' for no limit.") from None


def _table(content: bytes, name: str) -> dict[str, Any]:
    """Its heading, `[providers.NAME]`, may have been copied with it."""
    try:
        text = content.decode("utf-8-sig")
        table: dict[str, Any] = msgspec.json.decode(text) if text.lstrip().startswith("{") else tomllib.loads(text)
    except (UnicodeError, msgspec.DecodeError, tomllib.TOMLDecodeError) as error:
        raise Invalid(f"The settings are not TOML or JSON in UTF-8: {error}.") from None
    match table:
        case {"providers": dict(named)}:
            if name not in named:
                raise Invalid(f"The file has no [providers.{name}]. Use the name that it has, or remove the heading.")
            table = named[name]
    return table


def _print_tenant(tenant: "TenantView", as_json: bool) -> None:
    if as_json:
        return print_json(tenant)
    choices = {
        f"default.{each.kind}/{each.channel}": (each.digest or "on") if each.enabled else "off"
        for each in tenant.preferences
    }
    return print_fields(
        {
            "id": tenant.id,
            "name": tenant.name,
            "from": tenant.sender,
            "daily limit": tenant.daily_limit,
            "sent today": tenant.sent_today,
            **{f"data.{name}": value for name, value in tenant.data.items()},
            **choices,
            "created": tenant.created_at,
        }
    )
