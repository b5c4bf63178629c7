"""The `tidings` command. Each command imports what it needs when it runs, so that all start quickly."""

import sys

import typer

from tidings.cli import campaigns, drill, keys, serve
from tidings.model.problems import Problem

app = typer.Typer(help="A self-hosted notification service.", no_args_is_help=True, pretty_exceptions_enable=False)
for module in (serve, keys, campaigns, drill):
    app.add_typer(module.commands)


def main() -> None:
    try:
        app()
    except Problem as problem:
        sys.exit(f"Error: {problem.detail}")
