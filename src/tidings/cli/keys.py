"""tidings keys"""

from typing import Annotated

import typer

from tidings.cli.local import in_store
from tidings.cli.options import DEFAULT_CONFIG, Config
from tidings.cli.remote import AsJson, print_items, say
from tidings.model.keys import Scope
from tidings.model.problems import Invalid, NotFound

commands = typer.Typer()
keys = typer.Typer(help="Create, list and revoke API keys.", no_args_is_help=True)
commands.add_typer(keys, name="keys")


@keys.command()
def create(
    name: Annotated[str, typer.Argument(help="Who or what will use it.")],
    scope: Annotated[
        Scope,
        typer.Option(help="send: for a backend. read: to look. support: also to cancel and replay. admin: all."),
    ],
    config: Config = DEFAULT_CONFIG,
) -> None:
    """Print a new key. It works at once, and is never shown again."""
    from tidings.store.queries import keys

    _, token = in_store(config, lambda tx: keys.create(tx, name, scope))
    say(token)


@keys.command("list")
def list_keys(config: Config = DEFAULT_CONFIG, as_json: AsJson = False) -> None:
    """List keys, revoked ones too."""
    from tidings.api.routes.keys import describe
    from tidings.store.queries import keys

    columns = ["id", "name", "scope", "hint", "created_at", "revoked_at"]
    empty = "There are no keys. Make one with `tidings keys create NAME --scope send`."
    print_items(map(describe, in_store(config, keys.every)), columns, as_json, empty)


@keys.command()
def revoke(key: Annotated[str, typer.Argument(help="Its id or its name.")], config: Config = DEFAULT_CONFIG) -> None:
    """Revoke a key. A running service stops taking it within a second."""
    from tidings.model.ids import public_id
    from tidings.store.queries import keys

    named = [each for each in in_store(config, keys.every) if key in (public_id("key", each.id), each.name)]
    if not named:
        raise NotFound("No key has that id or name. `tidings keys list` shows them.")
    found, *others = [each for each in named if each.revoked_at is None] or named[:1]
    if others:
        ids = ", ".join(public_id("key", each.id) for each in (found, *others))
        raise Invalid(f"Several keys are named {key!r}. Give one of their ids: {ids}.")
    in_store(config, lambda tx: keys.revoke(tx, found.id, tx.now))
    say(f"Revoked {found.name} ({public_id('key', found.id)}).")


@keys.command()
def vapid() -> None:
    """Print a new pair of keys for Web Push, as environment variables."""
    from tidings.providers.push.webpush_crypto import make_vapid_keys

    pair = make_vapid_keys()
    say(f"VAPID_PRIVATE_KEY={pair.private_key}\nVAPID_PUBLIC_KEY={pair.public_key}")
    say("Give the private key to a `webpush` provider, and the public one to the browser.", err=True)
