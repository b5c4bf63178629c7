"""Tidings in a Django project: sending inside a transaction, and Django's own mail."""

from tidings.django.mail import EmailBackend, RelayedEmailBackend
from tidings.django.sending import send

__all__ = ["EmailBackend", "RelayedEmailBackend", "send"]
