"""tidings drill"""

import typer

commands = typer.Typer()
