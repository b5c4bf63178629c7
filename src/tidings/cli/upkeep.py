"""tidings backup, restore and secrets"""

from pathlib import Path
from typing import Annotated

import typer

from tidings.cli.local import in_store
from tidings.cli.options import DEFAULT_CONFIG, Config
from tidings.cli.remote import say
from tidings.model.problems import Invalid

commands = typer.Typer()
secrets = typer.Typer(
    help="Rotate what signs links and tokens, and what encrypts tenants' secrets.", no_args_is_help=True
)
commands.add_typer(secrets, name="secrets")


@commands.command()
def backup(file: Annotated[Path, typer.Argument(help="A new file.")], config: Config = DEFAULT_CONFIG) -> None:
    """Copy a SQLite store as it is at one moment. The service can keep running."""
    from tidings.config import load_settings
    from tidings.store import sqlite_path
    from tidings.store.sqlite import files as sqlite_files

    if (store := sqlite_path(load_settings(config))) is None:
        raise Invalid("The store is on PostgreSQL. Back it up with `pg_dump --format=custom`.")
    sqlite_files.back_up(store, file)
    say(f"Wrote {file} ({file.stat().st_size / 2**20:,.1f} MB). It holds addresses and secrets.")


@commands.command()
def restore(
    file: Annotated[Path | None, typer.Argument(exists=True, dir_okay=False, help="Made by `tidings backup`.")] = None,
    config: Config = DEFAULT_CONFIG,
    replaced: Annotated[
        str | None,
        typer.Option(metavar="FILE|URL", help="The store that was in use until now, if it is not in its place."),
    ] = None,
) -> None:
    """Put a backup in place of the SQLite store, paused, and with the opt-outs and erasures made since.

    With --replaced and no backup, do the same for a store that is restored already, as by pg_restore.
    """
    import asyncio

    from tidings.cli import restoring
    from tidings.config import load_settings
    from tidings.model.time import Clock

    say("\n".join(asyncio.run(restoring.restore(load_settings(config), Clock(), file, replaced))))


@secrets.command()
def rotate(config: Config = DEFAULT_CONFIG) -> None:
    """Start signing with a new secret. Links and tokens that are out there keep working."""
    from tidings.store.queries import signing

    in_store(config, signing.add)
    say("Made a new signing secret. Every node signs with it in about a minute.")


@secrets.command()
def retire(
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False, config: Config = DEFAULT_CONFIG
) -> None:
    """After a leak: refuse all that earlier secrets signed, old unsubscribe links too."""
    from tidings.operations import rotation

    if not yes:
        typer.confirm("Unsubscribe links from before the last rotation will stop working. Go on", abort=True, err=True)
    if not (count := in_store(config, rotation.retire)):
        raise Invalid("No secret is out of use yet. Run `tidings secrets rotate`, and wait a minute.")
    say(f"Retired {count}.")


@secrets.command()
def reencrypt(config: Config = DEFAULT_CONFIG) -> None:
    """Encrypt tenants' providers again with the first `server.encryption_key`, so that the others can be dropped."""
    import asyncio

    from tidings.config import load_settings
    from tidings.features.tenants import own_providers
    from tidings.model.time import Clock
    from tidings.service import open_runtime

    async def run() -> int:
        async with open_runtime(load_settings(config), Clock()) as runtime:
            return await own_providers.reencrypt(runtime)

    say(f"Providers encrypted with the first key: {asyncio.run(run()):,}. The other keys can now be dropped.")
