"""Which certificates an adapter trusts."""

import ssl
from functools import lru_cache
from pathlib import Path

from tidings.model.problems import Invalid


def trusting(ca_file: Path | None) -> ssl.SSLContext:
    """With None, the system's own."""
    try:
        return ssl.create_default_context(cafile=ca_file) if ca_file else _system(ssl.get_default_verify_paths())
    except OSError:
        raise Invalid(f"`ca_file`: {ca_file} is not a readable file of PEM certificates.") from None


@lru_cache(maxsize=1)
def _system(_where: ssl.DefaultVerifyPaths) -> ssl.SSLContext:
    """Loading them takes tens of milliseconds and a megabyte, and each of a thousand tenants may have a server."""
    return ssl.create_default_context()
