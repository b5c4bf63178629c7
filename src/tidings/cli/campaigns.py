"""tidings campaigns"""

import typer

commands = typer.Typer()
