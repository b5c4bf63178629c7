"""tidings check"""

from typing import TYPE_CHECKING, Annotated

import typer

from tidings.cli.options import DEFAULT_CONFIG, Config
from tidings.cli.remote import print_fields, say
from tidings.model.problems import Unavailable
from tidings.model.time import Clock
from tidings.model.users import Platform

if TYPE_CHECKING:
    from tidings.config import Settings
    from tidings.store import Transaction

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
    app: Annotated[str | None, typer.Option(help="For push=TOKEN: the device's app.")] = None,
) -> None:
    """Validate the configuration and the templates, and compare the kinds with those in the store."""
    from tidings import service
    from tidings.cli.trial import try_providers
    from tidings.config import load_settings

    settings = load_settings(config)
    files = service.check(settings)
    without_kind = {name for name, each in files.documents.items() if each.document.kind is None}
    without_kind |= _ask_the_store(settings)
    without_kind -= {kind.digest.template for kind in settings.kinds.values() if kind.digest}
    channels = [
        f"{name} ({', '.join(each.providers)})" if each.providers else name for name, each in settings.channels.items()
    ]
    say(f"{config} is valid.")
    print_fields(
        {"channels": channels or "none", "kinds": [*settings.kinds], "templates": [*files.documents] or "none"}
    )
    if without_kind:
        say(
            f"\nThese templates have no kind: {', '.join(sorted(without_kind))}. Unless a send names one, they use "
            "`default`, where one click turns all of them off. Give each a `kind`."
        )
    if send_to is not None and not try_providers(settings, send_to, platform, app):
        raise typer.Exit(1)


def _ask_the_store(settings: "Settings") -> set[str]:
    """Refuses a change of kinds as start-up would, and returns the stored templates that have no kind."""
    from tidings.runtime.kinds import check_change
    from tidings.store import peek
    from tidings.store.queries import kinds

    def work(tx: "Transaction") -> set[str]:
        check_change(tx, settings)
        return set(kinds.templates_without(tx))

    try:
        return peek(settings, Clock(), work) or set()
    except Unavailable as problem:
        say(f"{problem.detail} So the kinds were not compared with it; start-up will do that.")
        return set()
