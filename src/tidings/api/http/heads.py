"""Where uvicorn's reading of a request's head falls short of HTTP/1.1: offers to upgrade, and the Host header."""

from http import HTTPStatus

import httptools
import msgspec
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from tidings.model.problems import Malformed, Problem

_NOT_HTTP = "This is not a valid HTTP/1.1 request. Check its first line and its headers."


class CheckedHeads(HttpToolsProtocol):
    """Java's HttpClient and `curl --http2` offer to upgrade to h2c. A server may ignore that, but the parser skips
    the body of such a request. So its head is parsed a second time, without the offer."""

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        while data:
            try:
                self.parser.feed_data(data)
                return
            except httptools.HttpParserUpgrade as offer:
                data = self._head_without_offer() + data[offer.args[0] :]
                self.parser = httptools.HttpRequestParser(self)
                self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # As uvicorn sets up its own.
            except httptools.HttpParserError as error:
                cause = error.__context__  # What a callback raised.
                self.refuse(cause if isinstance(cause, Problem) else Malformed(_NOT_HTTP))
                return

    def on_headers_complete(self) -> None:
        hosts = sum(name == b"host" for name, _ in self.headers)
        if hosts > 1 or (not hosts and self.parser.get_http_version() == "1.1"):
            raise Malformed("A request must name the server that it is for. Send exactly one Host header.")
        if self.parser.get_method() == b"CONNECT":  # To the parser it is an upgrade, with or without the header.
            raise Malformed("This is not a proxy. Send the request itself, without CONNECT.")
        if not self.parser.should_upgrade():
            super().on_headers_complete()

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
            super().on_message_complete()

    def refuse(self, problem: Problem) -> None:
        """Answer without a route, and hang up."""
        body = msgspec.json.encode(problem.document())
        head = (
            f"HTTP/1.1 {problem.status} {HTTPStatus(problem.status).phrase}\r\nconnection: close\r\n"
            f"content-type: application/problem+json\r\ncontent-length: {len(body)}\r\n\r\n"
        )
        if not self.transport.is_closing():
            self.transport.write(head.encode() + body)
            self.transport.close()

    def _head_without_offer(self) -> bytes:
        first = b"%s %s HTTP/%s" % (self.parser.get_method(), self.url, self.parser.get_http_version().encode())
        return b"\r\n".join([first, *(b"%s: %s" % each for each in self.headers if each[0] != b"upgrade"), b"", b""])
