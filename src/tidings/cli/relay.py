"""tidings relay, which reads its own options, since it also runs where only the client is installed."""

import typer

commands = typer.Typer()


@commands.command(add_help_option=False, context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def relay(context: typer.Context) -> None:
    """Pass the sends that your own transactions have committed on to Tidings."""
    from tidings import __main__

    __main__.relay(context.args)
