"""tidings serve"""

from collections.abc import Collection
from typing import Annotated, TypeVar

import typer

from tidings.cli.options import DEFAULT_CONFIG, Config
from tidings.model.problems import Invalid, suggest

T = TypeVar("T", bound=str)

commands = typer.Typer()


@commands.command()
def serve(
    config: Config = DEFAULT_CONFIG,
    port: Annotated[int | None, typer.Option(min=0, max=65535, help="In place of server.port.")] = None,
    roles: Annotated[str | None, typer.Option(help="Any of api,router,scheduler,worker. Default: all.")] = None,
    channels: Annotated[str | None, typer.Option(help="The channels that this worker sends. Default: all.")] = None,
    priorities: Annotated[str | None, typer.Option(help="The priorities that it sends. Default: all.")] = None,
    paused: Annotated[bool, typer.Option("--paused", help="Pause every lane first, for all nodes.")] = False,
) -> None:
    """Run the service until SIGTERM or Ctrl-C, which let the calls in flight finish."""
    from tidings.config import load_settings
    from tidings.model.statuses import PRIORITIES
    from tidings.server import serve_until_stopped
    from tidings.service import ROLES, Duties

    settings = load_settings(config)
    if port is not None:
        settings.server.port = port
    duties = Duties(
        roles=_chosen(roles, ROLES, "--roles"),
        channels=_chosen(channels, settings.channels, "--channels"),
        priorities=_chosen(priorities, PRIORITIES, "--priorities"),
        paused=paused,
    )
    serve_until_stopped(settings, duties)


def _chosen(given: str | None, choices: Collection[T], flag: str) -> list[T]:
    names = list(choices) if given is None else [name.strip() for name in given.split(",")]
    for name in names:
        if name not in choices:
            raise Invalid(f"{flag} cannot hold {name!r}. {suggest(name, choices)}")
    return [choice for choice in choices if choice in names]
