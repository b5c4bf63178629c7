"""Sending inside the caller's transaction. `manage.py tidings_relay` passes on what is committed."""

from collections.abc import Mapping
from typing import Any, Unpack

from django.apps import apps
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.utils.functional import Promise
from django.utils.safestring import SafeString

from tidings.client import Client, Send
from tidings.relay.outbox import new_row


def send(*, using: str | None = None, **fields: Unpack[Send]) -> str:
    """Writes one row in the transaction of the database `using`, and returns the send's idempotency key."""
    if not apps.is_installed("tidings.django"):
        raise ImproperlyConfigured('Add "tidings.django" to INSTALLED_APPS, and run `manage.py migrate`.')
    row = new_row(_plain(fields))
    apps.get_model("tidings", "OutboxRow").objects.using(using).create(**row.columns)
    return row.idempotency_key


def connect(**options: Any) -> Client:
    """By Django's settings, or else by the environment's variables of the same names."""
    return Client(getattr(settings, "TIDINGS_URL", None), getattr(settings, "TIDINGS_API_KEY", None), **options)


def _plain(value: Any) -> Any:
    """With ordinary text for what `gettext_lazy` and `render_to_string` give, which the JSON encoder refuses."""
    if isinstance(value, Mapping):
        return {name: _plain(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return str(value).encode().decode() if isinstance(value, Promise | SafeString) else value
