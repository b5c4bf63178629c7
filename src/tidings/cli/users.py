"""tidings users"""

import typer

commands = typer.Typer()
users = typer.Typer(help="Manage users.", no_args_is_help=True)
commands.add_typer(users, name="users")
