"""tidings dev"""

from pathlib import Path
from typing import Annotated

import typer

commands = typer.Typer()


@commands.command()
def dev(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8420,
    config: Annotated[
        Path | None, typer.Option(help="Use this file's kinds, channels and templates in place of the examples.")
    ] = None,
) -> None:
    """Run a sandbox that shows each message here. Nothing leaves the machine, and nothing is kept."""
    from tidings.cli.sandbox import run_sandbox

    run_sandbox(config, port)
