"""tidings keys"""

import asyncio
from typing import Annotated

import typer

from tidings.cli.options import DEFAULT_CONFIG, Config
from tidings.model.keys import Scope

commands = typer.Typer()
keys = typer.Typer(help="Create, list and revoke API keys.", no_args_is_help=True)
commands.add_typer(keys, name="keys")


@keys.command()
def create(name: str, scope: Annotated[Scope, typer.Option()], config: Config = DEFAULT_CONFIG) -> None:
    """Print a new key. It works at once, and is never shown again."""
    from tidings.config import load_settings
    from tidings.model.time import Clock
    from tidings.store import keys, open_database

    async def work() -> str:
        db = await open_database(load_settings(config), Clock())
        try:
            return (await db.write(lambda tx: keys.create(tx, name, scope)))[1]
        finally:
            await db.close()

    print(asyncio.run(work()))
