"""tidings serve, and tidings reload"""

from collections.abc import Collection
from typing import Annotated, TypeVar

import typer

from tidings.cli.options import DEFAULT_CONFIG, Config
from tidings.cli.remote import AsJson, connect, print_result, say
from tidings.model.problems import Invalid, suggest

T = TypeVar("T", bound=str)

RELOAD_SECONDS = 120  # Every template is checked, and a child process is started.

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
    """Run the service until SIGTERM or Ctrl-C, which let the calls in flight finish. SIGHUP reloads."""
    from tidings.config import Settings, load_settings
    from tidings.model.statuses import PRIORITIES
    from tidings.server import serve_until_stopped
    from tidings.service import ROLES, Duties

    def load() -> Settings:
        settings = load_settings(config)
        if port is not None:
            settings.server.port = port
        return settings

    settings = load()
    duties = Duties(
        roles=_chosen(roles, ROLES, "--roles"),
        channels=None if channels is None else _chosen(channels, settings.channels, "--channels"),
        priorities=_chosen(priorities, PRIORITIES, "--priorities"),
        paused=paused,
    )
    serve_until_stopped(settings, duties, load=load)


@commands.command()
def reload(
    urls: Annotated[list[str] | None, typer.Argument(help="Each node's own URL. Default: TIDINGS_URL.")] = None,
    as_json: AsJson = False,
) -> None:
    """Apply changed templates, kinds and providers with no gap, as SIGHUP does. A bad file changes nothing."""
    from tidings.model.views import Reloaded

    for url in urls or [""]:
        if url and not as_json:
            say(f"{url}:")
        with connect(RELOAD_SECONDS, url or None) as client:
            result = client.request("POST", "/v1/reload", shape=Reloaded)
        print_result(result, as_json, f"Reloaded. Changed: {', '.join(result.changed) or 'nothing'}.")
        if result.needs_restart:
            say(f"Not applied until a restart: {', '.join(result.needs_restart)}.", err=True)


def _chosen(given: str | None, choices: Collection[T], flag: str) -> list[T]:
    names = list(choices) if given is None else [name.strip() for name in given.split(",")]
    for name in names:
        if name not in choices:
            raise Invalid(f"{flag} cannot hold {name!r}. {suggest(name, choices)}")
    return [choice for choice in choices if choice in names]
