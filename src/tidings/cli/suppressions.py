"""tidings suppressions"""

import typer

commands = typer.Typer()
suppressions = typer.Typer(help="Manage suppressions.", no_args_is_help=True)
commands.add_typer(suppressions, name="suppressions")
