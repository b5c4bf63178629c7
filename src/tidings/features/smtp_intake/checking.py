"""Refuses an `[smtp_intake]` that could not work, or that would take keys in clear from other machines."""

import ssl

from tidings.config import ConfigError, Settings
from tidings.model.problems import Invalid
from tidings.pipeline.accept.written import check_no_digest
from tidings.providers.http.guard import is_loopback
from tidings.runtime.kinds import check_kind


def check_smtp_intake(settings: Settings) -> None:
    if not (intake := settings.smtp_intake):
        return
    if "email" not in settings.channels:
        raise ConfigError("`smtp_intake` takes mail that nothing could send. Add `[channels.email]`.")
    try:
        check_kind(settings, intake.kind, "smtp_intake.kind")
        check_no_digest(settings, intake.kind)
    except Invalid as problem:
        raise ConfigError(problem.detail) from None
    if not tls_context(settings) and not is_loopback(intake.host):
        raise ConfigError("`smtp_intake.host` is not loopback, so keys need TLS. Set `cert_file` and `key_file`.")


def tls_context(settings: Settings) -> ssl.SSLContext | None:
    intake = settings.smtp_intake
    assert intake
    if not intake.cert_file:
        if intake.key_file:
            raise ConfigError("`smtp_intake.key_file` needs its certificate. Set `cert_file`.")
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    key_file = settings.directory / intake.key_file if intake.key_file else None
    try:
        # Without a password given, OpenSSL would wait for one at the terminal.
        context.load_cert_chain(settings.directory / intake.cert_file, key_file, password="")
    except OSError as error:
        fix = "Name a certificate and its key, in PEM and with no passphrase."
        raise ConfigError(f"`smtp_intake.cert_file` and `key_file` cannot be used: {error.strerror}. {fix}") from None
    return context
