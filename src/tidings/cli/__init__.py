"""The `tidings` command. Each command imports what it needs when it runs, so that all start quickly."""

import sys
from typing import Annotated

import typer

from tidings.cli import (
    bounces,
    campaigns,
    check,
    dead_letters,
    dev,
    drill,
    keys,
    lanes,
    rehearse,
    relay,
    reports,
    sending,
    serve,
    setup,
    suppressions,
    templates,
    tenants,
    topics,
    upkeep,
    users,
    webhooks,
    workflows,
)
from tidings.cli.remote import say
from tidings.model.problems import Problem

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
_RUNNING = (dev, setup, check, rehearse, serve, upkeep, drill, keys, relay)
_SENDING = (sending, templates, workflows, users, topics, tenants, suppressions, campaigns)
for module in (*_RUNNING, *_SENDING, reports, dead_letters, lanes, webhooks, bounces):
    app.add_typer(module.commands)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        say(f"tidings {version('tidings')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """A self-hosted notification service. To try it, run `tidings dev`.

    Commands that talk to a running service read TIDINGS_URL and TIDINGS_API_KEY.
    """


def main() -> None:
    try:
        app(prog_name="tidings")
    except Problem as problem:
        say(f"Error: {problem.detail}", err=True)
        sys.exit(1)
