"""What `tidings dev` runs: a throwaway service with an example user, which prints what it would send."""

import json
import shlex
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import typer

from tidings.cli.options import DEFAULT_CONFIG
from tidings.cli.remote import plain, print_content, say
from tidings.cli.setup import STARTER
from tidings.client import AsyncClient
from tidings.console import sign_in_url
from tidings.model.messages import Message
from tidings.server import serve_until_stopped
from tidings.service import Duties, Service
from tidings.store.queries import keys
from tidings.testing.sandbox import sandbox_settings, watch

EXAMPLE = {"user": "ada", "template": "order-shipped", "data": {"order": 1042}}

_WELCOME = """\
Tidings is running at {url}
Nothing leaves this machine, and nothing is kept after Ctrl-C.

The console, signed in:

  {console}

For the `tidings` command and the clients:

  export TIDINGS_URL={url} TIDINGS_API_KEY={key}

Paste this into another terminal, and watch the messages arrive here:

  {curl}
"""
_WORKFLOW = """\
Or run a workflow. It rings the bell at once, and mails her 20 seconds later unless she has read it:

  tidings send --workflow order-update --user ada --data order=1042
"""


def run_sandbox(config: Path | None, port: int) -> None:
    with TemporaryDirectory(prefix="tidings-dev-") as scratch:
        settings = sandbox_settings(config or STARTER / DEFAULT_CONFIG, Path(scratch), port, every_channel=not config)
        settings.server.cors_origins = ["*"]  # So that a page under development can show the bell, on any port.
        example = _literal_example(list(settings.channels)) if config else EXAMPLE
        serve_until_stopped(settings, Duties(), partial(_welcome, example))


async def _welcome(example: object, service: Service) -> None:
    url = service.runtime.settings.public_url
    record, key = await service.runtime.db.write(lambda tx: keys.create(tx, "dev", "admin"))
    async with AsyncClient(url, key) as client:
        await client.put_user("ada", name="Ada Lovelace", email="ada@example.com", phone="+12025550142")
        await client.add_device("ada", token="adas-phone", platform="fcm")
    watch(service, _show)
    headers = ["-H", f"Authorization: Bearer {key}", "-H", "Content-Type: application/json"]
    curl = shlex.join(["curl", f"{url}/v1/notifications", *headers, "-d", json.dumps(example)])
    say(_WELCOME.format(url=url, console=sign_in_url(service.runtime, record), key=key, curl=curl))
    if example is EXAMPLE:
        say(_WORKFLOW)


def _literal_example(channels: list[str]) -> object:
    """Someone's own templates need data that we cannot guess."""
    channel = next((each for each in ("email", "sms", "push", "inbox") if each in channels), "email")
    subject = {"subject": "Hello"} if channel == "email" else {}
    return {"user": "ada", "content": {channel: {**subject, "text": "Hello from Tidings."}}}


def _show(message: Message) -> None:
    heading = typer.style(plain(f"{message.channel} to {message.to}"), bold=True, fg="cyan")
    typer.echo(f"{heading}  {message.notification}")
    print_content(message.content)
    for attachment in message.attachments:
        say(f"  attached: {plain(attachment.filename)} ({len(attachment.content_base64):,} bytes)")
    say("")
