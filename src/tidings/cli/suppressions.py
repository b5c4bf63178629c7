"""tidings suppressions"""

from typing import Annotated

import typer

from tidings.cli.arguments import channel_and_address
from tidings.cli.options import OnlyTenant
from tidings.cli.remote import AsJson, Limit, connect, print_items, print_result
from tidings.model.problems import NotFound
from tidings.model.users import SuppressionReason, SuppressionScope

commands = typer.Typer()
suppressions = typer.Typer(help="Addresses that must not be written to.", no_args_is_help=True)
commands.add_typer(suppressions, name="suppressions")

Address = Annotated[str, typer.Argument(metavar="[CHANNEL=]ADDRESS")]
Tenant = Annotated[str | None, typer.Option(metavar="ID", help="For this tenant's messages alone.")]


@suppressions.command("list")
def list_suppressions(
    address: str | None = None,
    channel: str | None = None,
    reason: SuppressionReason | None = None,
    tenant: OnlyTenant = None,
    limit: Limit = 50,
    as_json: AsJson = False,
) -> None:
    """List suppressions."""
    with connect() as client:
        found = client.list_suppressions(channel=channel, address=address, reason=reason, tenant=tenant)
        columns = ["id", "channel", "address", "reason", "scope", "created_at", "tenant"]
        print_items(found, columns, as_json, "No suppression matches.", limit)


@suppressions.command()
def add(
    address: Address,
    reason: SuppressionReason = "manual",
    scope: Annotated[
        SuppressionScope | None, typer.Option(help="optional lets login codes through. Default: by reason.")
    ] = None,
    tenant: Tenant = None,
    as_json: AsJson = False,
) -> None:
    """Stop writing to an address."""
    with connect() as client:
        made = client.suppress(*channel_and_address(address), reason=reason, scope=scope, tenant=tenant)
    print_result(made, as_json, f"Suppressed {made.address} on {made.channel}, for {made.scope} messages.")


@suppressions.command()
def remove(address: Address, tenant: Tenant = None, as_json: AsJson = False) -> None:
    """Lift a suppression, by its address or its id."""
    with connect() as client:
        if address.startswith("sup_") and "@" not in address:
            id = address
        else:
            channel, bare = channel_and_address(address)
            ids = {each.tenant: each.id for each in client.list_suppressions(channel=channel, address=bare)}
            if tenant not in ids:
                where = f" for {tenant}" if tenant else " but for some tenants, which --tenant names" * bool(ids)
                raise NotFound(
                    f"{bare} is not suppressed on {channel}{where}. `tidings suppressions list` shows what is."
                )
            id = ids[tenant]
        client.delete_suppression(id)
    print_result({"deleted": id}, as_json, f"Lifted the suppression of {address}.")
