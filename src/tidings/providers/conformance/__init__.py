"""The one suite that every adapter passes, over real loopback sockets. See docs/providers/writing.md."""

from tidings.providers.conformance.far_side import Case, FarSide
from tidings.providers.conformance.http_server import Answer, HttpFarSide, HttpServer, Request
from tidings.providers.conformance.suite import Subject, make_provider, sample_message

__all__ = [
    "Answer",
    "Case",
    "FarSide",
    "HttpFarSide",
    "HttpServer",
    "Request",
    "Subject",
    "make_provider",
    "sample_message",
]
