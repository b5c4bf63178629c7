"""tidings backup, restore and secrets"""

from pathlib import Path
from typing import Annotated

import typer

from tidings.cli.local import in_store
from tidings.cli.options import DEFAULT_CONFIG, Config
from tidings.cli.remote import say
from tidings.model.problems import Invalid

commands = typer.Typer()
secrets = typer.Typer(help="Rotate the secret that signs unsubscribe links and user tokens.", no_args_is_help=True)
commands.add_typer(secrets, name="secrets")


@commands.command()
def backup(file: Annotated[Path, typer.Argument(help="A new file.")], config: Config = DEFAULT_CONFIG) -> None:
    """Copy a SQLite store as it is at one moment. The service can keep running."""
    from tidings.store import sqlite_files

    sqlite_files.back_up(_store_file(config, "Back it up with `pg_dump --format=custom`"), file)
    say(f"Wrote {file} ({file.stat().st_size / 2**20:,.1f} MB). It holds addresses and secrets.")


@commands.command()
def restore(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="Made by `tidings backup`.")],
    config: Config = DEFAULT_CONFIG,
) -> None:
    """Put a backup where the SQLite store was."""
    from tidings.store import sqlite_files

    store = _store_file(config, "Restore it with `pg_restore`")
    sqlite_files.restore(file, store)
    say(f"Restored {store}. What was waiting then may have left since: look first with `tidings serve --paused`.")


@secrets.command()
def rotate(config: Config = DEFAULT_CONFIG) -> None:
    """Start signing with a new secret. Links and tokens that are out there keep working."""
    from tidings.store import signing

    in_store(config, signing.add)
    say("Made a new signing secret. Every node signs with it in about a minute.")


@secrets.command()
def retire(
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False, config: Config = DEFAULT_CONFIG
) -> None:
    """After a leak: refuse all that earlier secrets signed, old unsubscribe links too."""
    from tidings.pipeline.operating import rotation

    if not yes:
        typer.confirm("Unsubscribe links from before the last rotation will stop working. Go on", abort=True, err=True)
    if not (count := in_store(config, rotation.retire)):
        raise Invalid("No secret is out of use yet. Run `tidings secrets rotate`, and wait a minute.")
    say(f"Retired {count}.")


def _store_file(config: Path, on_postgres: str) -> Path:
    from tidings.config import load_settings
    from tidings.store import sqlite_path

    if path := sqlite_path(load_settings(config)):
        return path
    raise Invalid(f"The store is on PostgreSQL. {on_postgres}.")
