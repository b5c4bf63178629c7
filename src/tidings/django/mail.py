"""Backends for Django's own mail. Each recipient becomes a notification, and gets the mail as Django wrote it."""

import logging
from collections.abc import Iterable, Sequence
from email.utils import parseaddr
from typing import Any

from django.conf import settings
from django.core.mail import EmailMessage
from django.core.mail.backends.base import BaseEmailBackend

from tidings.client import Client, Invalid, Problem, Refusal, Send
from tidings.client.errors import BY_STATUS
from tidings.django.sending import connect, send
from tidings.model.mime import KIND_HEADER, WrittenMail

log = logging.getLogger("tidings.django")

MAX_WAIT = 5  # Seconds. Someone is usually waiting for a page.


class EmailBackend(BaseEmailBackend):
    """Hands mail to Tidings at once. Like Django's SMTP backend, it raises if that fails."""

    def __init__(self, fail_silently: bool = False, **options: Any) -> None:
        super().__init__(**options)
        self.fail_silently = fail_silently
        self._client: Client | None = None

    def open(self) -> bool:
        """Whether this call opened it."""
        if self._client:
            return False
        self._client = connect(max_wait=MAX_WAIT)
        return True

    def close(self) -> None:
        if self._client:
            self._client.close()
            self._client = None

    def send_messages(self, email_messages: Iterable[EmailMessage]) -> int:
        was_open = self._client is not None
        try:
            return sum(self._send(each) for each in email_messages if each.recipients())
        finally:
            if not was_open:
                self.close()

    def _send(self, message: EmailMessage) -> bool:
        try:
            self.open()
            assert self._client
            _check(self._client.send_batch(_sends(message)))
        except Problem:
            if not self.fail_silently:
                raise
            return False
        return True


class RelayedEmailBackend(BaseEmailBackend):
    """Writes mail in the current transaction, for the relay to pass on."""

    def send_messages(self, email_messages: Iterable[EmailMessage]) -> int:
        messages = [each for each in email_messages if each.recipients()]
        for message in messages:
            for each in _sends(message):
                send(**each)
        return len(messages)


def _sends(message: EmailMessage) -> list[Send]:
    data = message.message().as_bytes()
    kind = WrittenMail.parse(data).text_of(KIND_HEADER) or getattr(settings, "TIDINGS_EMAIL_KIND", None)
    # Whoever is in both To and Cc gets one mail.
    recipients = {(parseaddr(each)[1] or each).lower(): each for each in map(str, message.recipients())}
    return [{"to": {"email": each}, "mime_base64": data, "kind": kind} for each in recipients.values()]


def _check(results: Sequence[object]) -> None:
    """As with SMTP, a bad address among good ones fails nothing: a caller who tried again would mail those twice."""
    errors = [each.error for each in results if isinstance(each, Refusal)]
    for error in errors:
        if error.status != Invalid.status or len(errors) == len(results):
            raise BY_STATUS.get(error.status, Problem)(error.detail, code=error.code)
        log.warning("A recipient of a mail was left out: %s", error.detail)
