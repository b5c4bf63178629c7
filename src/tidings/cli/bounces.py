"""tidings bounce"""

import os
import sys
from typing import Annotated

import typer

from tidings.cli.remote import say
from tidings.model.problems import Problem

commands = typer.Typer()


@commands.command()
def bounce(
    provider: Annotated[str, typer.Argument(help="The SMTP provider that sent the mail.")],
    to: Annotated[str | None, typer.Option(help="The address that the report was sent to.")] = None,
    url: Annotated[str | None, typer.Option(help="The service. Default: TIDINGS_URL.")] = None,
) -> None:
    """Pass on a bounce or complaint that a mail server pipes in. It needs no API key."""
    from tidings.providers.email.bounces import READ
    from tidings.providers.email.return_paths import NOT_OURS

    report = sys.stdin.buffer.read(READ)
    while sys.stdin.buffer.read(READ):  # A mail server takes a pipe that closes early for a failure.
        pass
    try:
        _post(report, provider, to, url)
    except Problem as problem:
        # Any other exit code would have the mail server bounce the report itself: lost if true, and spam if not.
        say(f"{'Ignored' if problem.code == NOT_OURS else 'Error'}: {problem.detail}", err=True)
        raise typer.Exit(0 if problem.code == NOT_OURS else os.EX_TEMPFAIL) from None


def _post(report: bytes, provider: str, to: str | None, url: str | None) -> None:
    import httpx

    from tidings.client.connection import path, service_url
    from tidings.client.errors import no_answer, problem_in

    route = service_url(url) + path("/v1/receipts/{}", provider)
    with httpx.Client(timeout=30, headers={"Content-Type": "message/rfc822"}) as client:
        request = client.build_request("POST", route, params={"to": to} if to else None, content=report)
        try:
            reply = client.send(request)
        except httpx.RequestError as error:
            raise no_answer(request, error) from None
    if not reply.is_success:
        raise problem_in(reply)
