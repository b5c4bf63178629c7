"""The services that carry messages, each behind one interface."""

from tidings.providers.base import Callback, Context, Provider
from tidings.providers.registry import build_provider

__all__ = ["Callback", "Context", "Provider", "build_provider"]
