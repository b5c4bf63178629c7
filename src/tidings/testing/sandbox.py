"""Any configuration, changed so that nothing leaves the machine and nothing is kept."""

import secrets
from collections.abc import Callable
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from tidings.config import ConfigError, Settings, parse_settings
from tidings.config.loading import read_toml
from tidings.config.settings import INBOX
from tidings.model.messages import Message, Outcome
from tidings.model.parsing import convert
from tidings.model.problems import Invalid
from tidings.providers import Provider
from tidings.service import Service

CHANNELS = ("email", "sms", "push", "chat", INBOX)


def sandbox_settings(config: Path | None, scratch: Path, port: int = 0, *, every_channel: bool = False) -> Settings:
    """The file's kinds, channels and templates, with its store in `scratch`. Its secrets need not be set."""
    try:
        document = read_toml(config) if config else {}
        channels = convert(document.get("channels", {}), dict[str, dict[str, Any]], "channels")
        if every_channel:
            channels = {name: {} for name in CHANNELS} | channels
        server = convert(document.get("server", {}), dict[str, Any], "server")
        server.pop("public_url", None)
        server["encryption_key"] = secrets.token_hex(32)
        document.pop("smtp_intake", None)
        store = scratch.resolve() / "tidings.db"
        replaced: dict[str, Any] = {
            "server": server | {"host": "127.0.0.1", "port": port},
            "store": {"url": f"sqlite:///{store}", "spool": str(store.with_name("spool.db"))},
            "sign_in": None,
            "providers": {"capture": {"type": "capture"}},
            "channels": {
                name: each if name == INBOX else each | {"providers": ["capture"]} for name, each in channels.items()
            },
            **{section: {} for section in ("queue", "requests", "webhooks", "recipients")},
        }
        settings = parse_settings(document | replaced, config.resolve().parent if config else scratch)
        return replace(settings, is_sandbox=True)
    except OSError as error:
        raise ConfigError(f"Cannot read {config}: {error.strerror}. Name a tidings.toml.") from None
    except Invalid as problem:
        raise ConfigError(f"{config}: {problem.detail}") from None


def watch(service: Service, listener: Callable[[Message], object]) -> None:
    """Hear of each message as it leaves, for the inbox too."""
    for provider in service.runtime.providers.values():
        _tap(provider, listener)


def _tap(provider: Provider[Any], listener: Callable[[Message], object]) -> None:
    send = provider.send

    async def tapped(message: Message) -> Outcome:
        listener(message)
        return await send(message)

    provider.send = tapped  # type: ignore[method-assign]
