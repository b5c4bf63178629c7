"""The Python clients. They import the model and nothing else of ours."""

from tidings.client.clients import AsyncClient, Client
from tidings.client.errors import BatchInterrupted, Unreachable
from tidings.client.shapes import Send
from tidings.client.webhooks import WebhookEvent, verify_webhook
from tidings.model.notifications import Accepted
from tidings.model.problems import (
    Conflict,
    Forbidden,
    Invalid,
    Malformed,
    NotFound,
    Overloaded,
    Problem,
    TooLarge,
    Unauthorized,
    Unavailable,
)
from tidings.model.views import Refusal

__all__ = [
    "Accepted",
    "AsyncClient",
    "BatchInterrupted",
    "Client",
    "Conflict",
    "Forbidden",
    "Invalid",
    "Malformed",
    "NotFound",
    "Overloaded",
    "Problem",
    "Refusal",
    "Send",
    "TooLarge",
    "Unauthorized",
    "Unavailable",
    "Unreachable",
    "WebhookEvent",
    "verify_webhook",
]
