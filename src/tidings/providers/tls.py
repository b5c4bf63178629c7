"""Which certificates an adapter trusts."""

import ssl
from pathlib import Path

from tidings.model.problems import Invalid


def trusting(ca_file: Path | None) -> ssl.SSLContext:
    """With None, the system's own."""
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError:
        raise Invalid(f"`ca_file`: {ca_file} is not a readable file of PEM certificates.") from None
