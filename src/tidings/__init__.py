"""A self-hosted notification service, and its Python clients."""

from importlib import import_module

TYPE_CHECKING = False  # Spares importing `typing`: pytest loads this package in every run where it is installed.
if TYPE_CHECKING:
    from tidings.client import AsyncClient, Client, Problem, verify_webhook

__all__ = ["AsyncClient", "Client", "Problem", "verify_webhook"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """The clients load on first use, so that the service never pays for them."""
        if name not in __all__:
            raise AttributeError(f"module 'tidings' has no attribute {name!r}")
        return getattr(import_module("tidings.client"), name)
