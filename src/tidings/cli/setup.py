"""tidings init and tidings migrate"""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from tidings.cli.local import in_store
from tidings.cli.options import DEFAULT_CONFIG, Config
from tidings.cli.remote import print_table, say
from tidings.model.problems import Invalid

STARTER = Path(__file__).with_name("starter")

commands = typer.Typer()

_NEXT = """\
  tidings check --send-to you@example.com    # expects a mail server on 127.0.0.1:1025, such as Mailpit
  export TIDINGS_API_KEY=$(tidings keys create me --scope admin)
  tidings serve &
  tidings send order-shipped --to you@example.com --data order=1042 --wait"""


@commands.command()
def init(directory: Annotated[Path, typer.Argument(metavar="[DIR]", help="Made if need be.")] = Path()) -> None:
    """Write a commented tidings.toml with example templates and a workflow. Nothing is overwritten."""
    config = directory / DEFAULT_CONFIG
    if config.exists():  # The examples name kinds that it may not have, and would then stop it from starting.
        return say(f"{config} is there already, so nothing was written. `tidings check` validates it.")
    # The configuration comes last, so that a run that fails half-way can be repeated.
    for source in [*sorted(STARTER.glob("*/**/*.*")), STARTER / DEFAULT_CONFIG]:
        target = directory / source.relative_to(STARTER)
        say(f"{'Wrote' if _write_new(target, source.read_bytes()) else 'Kept '} {target}")
    say("\nNext:" if directory == Path() else f"\nNext:\n  cd {shlex.quote(str(directory))}")
    return say(_NEXT)


@commands.command()
def migrate(
    config: Config = DEFAULT_CONFIG,
    to: Annotated[
        str | None,
        typer.Option(
            metavar="postgresql://...",
            envvar="TIDINGS_MIGRATE_TO",
            help="Move a SQLite store into this empty database. Stop the service first.",
        ),
    ] = None,
) -> None:
    """Create the store, or bring it up to this release. `serve` does so too."""
    from tidings.store import schema

    if to is None:
        say(f"The store is up to date, at version {in_store(config, schema.version)}.")
    else:
        _move(config, to)


def _move(config: Path, url: str) -> None:
    from tidings.config import load_settings
    from tidings.model.time import Clock
    from tidings.store import move_to_postgres

    counts = move_to_postgres(load_settings(config), url, Clock())
    print_table(["table", "rows"], [(table, f"{rows:,}") for table, rows in counts.items() if rows])
    say("Moved. Set `store.url` to the new database and start Tidings; the SQLite store will no longer open.")


def _write_new(target: Path, content: bytes) -> bool:
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        if target.exists():
            return False
        with target.open("xb") as file:
            file.write(content)
    except OSError as error:
        raise Invalid(f"Cannot write {error.filename}: {error.strerror}. Name another directory.") from None
    return True
