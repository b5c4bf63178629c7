"""tidings check"""

from typing import Annotated

import typer

from tidings.cli.options import DEFAULT_CONFIG, Config
from tidings.cli.remote import print_fields, say
from tidings.model.users import Platform

commands = typer.Typer()


@commands.command()
def check(
    config: Config = DEFAULT_CONFIG,
    send_to: Annotated[
        str | None,
        typer.Option(
            metavar="[CHANNEL=]ADDRESS", help="Also send a real test message through each provider of its channel."
        ),
    ] = None,
    platform: Annotated[
        Platform | None,
        typer.Option(help="For push=TOKEN. For web, the token is the browser's subscription, as JSON."),
    ] = None,
) -> None:
    """Validate the configuration and the templates."""
    from tidings import service
    from tidings.cli.trial import try_providers
    from tidings.config import load_settings

    settings = load_settings(config)
    files = service.check(settings)
    channels = [
        f"{name} ({', '.join(each.providers)})" if each.providers else name for name, each in settings.channels.items()
    ]
    say(f"{config} is valid.")
    print_fields(
        {"channels": channels or "none", "kinds": [*settings.kinds], "templates": [*files.documents] or "none"}
    )
    if send_to is not None and not try_providers(settings, send_to, platform):
        raise typer.Exit(1)
