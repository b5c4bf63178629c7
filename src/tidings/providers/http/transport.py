"""HTTP calls through libcurl: sent at most once, and telling "never sent" from "no answer"."""

import socket
import ssl
from collections.abc import Callable, Mapping
from copy import copy
from ipaddress import ip_address
from pathlib import Path
from typing import Any

import pycurl

from tidings import descriptors
from tidings.model.messages import Outcome, Verdict
from tidings.model.time import SECOND, Duration
from tidings.providers.http.guard import host_of, permits
from tidings.providers.http.replies import Reply
from tidings.providers.tls import trusting

MAX_REPLY = 64 * 1024

# A request that crosses the server's close of an idle connection looks like one that went unanswered.
# Many servers close at 5 s, so we let go first.
IDLE = Duration(4 * SECOND)

_BAD_URL = "The address is not a plain http or https URL."
_PRIVATE = "The URL leads to a private address that `server.allow_private` does not list."
HELD_BACK = Outcome("unreachable", "Could not send: the first call on a new connection has had no answer.")
BAD_TEXT = Outcome(
    "misconfigured", "The URL or a credential holds a line break or a character outside ASCII. Remove it."
)


def fits_in_a_head(text: str) -> bool:
    return text.isascii() and text.isprintable()


class Transport:
    """A pool of connections, bound to the event loop that first uses it.

    Give `allow_private`, even an empty list, where the URLs come from outside the configuration. Such a
    transport connects only to public or listed addresses, and uses no proxy, which would hide them.
    """

    def __init__(
        self,
        timeout: Duration,
        *,
        ca_file: Path | None = None,
        allow_private: list[str] | None = None,
        connections: int = 128,
        idle: Duration = IDLE,
        multiplex: bool = False,
    ) -> None:
        self._timeout, self._allow_private = timeout, allow_private
        self._options: dict[int, Any] = {
            pycurl.PROTOCOLS: pycurl.PROTO_HTTP | pycurl.PROTO_HTTPS,
            pycurl.USERAGENT: "Tidings",
            pycurl.MAXFILESIZE: MAX_REPLY,
            pycurl.MAXAGE_CONN: idle // SECOND,
            pycurl.TCP_KEEPALIVE: 1,
            pycurl.NOSIGNAL: 1,
            # Waiting to share a connection stalls calls behind the first unless the server speaks HTTP/2.
            pycurl.PIPEWAIT: int(multiplex),
            **_trust(ca_file),
            **({} if allow_private is None else {pycurl.PROXY: ""}),
        }
        self._is_lent, self.loans = False, 0
        self._if_refused: Verdict = "rejected"
        self._spare: list[_Handle] = []
        self._multi = pycurl.AsyncCurlMulti()
        self._multi.setopt(pycurl.M_MAXCONNECTS, connections)

    async def post(
        self,
        url: str,
        headers: Mapping[str, str],
        body: bytes | None,
        *,
        timeout: Duration | None = None,
        may_use: Callable[[int], bool] | None = None,
    ) -> Reply | Outcome:
        """The reply, or else `unreachable` (never sent) or `unsure` (sent, no answer).

        A call that must not be made is `rejected` (by the address guard) or `misconfigured`. `may_use` is
        asked with the local port of the connection that was chosen, and its no makes the call `HELD_BACK`.
        """
        lines = [f"{name}: {value}" for name, value in headers.items()]
        if self._allow_private is not None and host_of(url) is None:
            return Outcome(self._if_refused, _BAD_URL)
        if not fits_in_a_head(url + "".join(lines)):
            return BAD_TEXT
        handle = self._spare.pop() if self._spare else _Handle(self._options, self._allow_private)
        handle.prepare(url, lines, body, timeout or self._timeout, may_use)
        try:
            await self._multi.add_handle(handle.curl)
        except pycurl.error as error:
            result = Outcome(self._if_refused, _PRIVATE) if handle.was_refused else handle.after_failure(*error.args)
        else:
            result = handle.reply()
        self._spare.append(handle)  # Not after a cancellation, when libcurl may still hold it.
        return result

    async def get(self, url: str) -> Reply | Outcome:
        return await self.post(url, {}, None)

    def lent(self, timeout: Duration, if_refused: Verdict) -> "Transport":
        """The same connections, with another timeout and verdict of the address guard. Closing it leaves them open."""
        self.loans += 1
        other = copy(self)
        other._timeout, other._if_refused, other._is_lent = timeout, if_refused, True
        return other

    async def close(self) -> None:
        if self._is_lent:
            return
        await self._multi.aclose()
        while self._spare:
            self._spare.pop().curl.close()


class _Handle:
    """One libcurl handle, set up once and used for call after call."""

    def __init__(self, options: Mapping[int, Any], allow_private: list[str] | None) -> None:
        self._allow_private = allow_private or []
        self._url, self._timeout = "", 0
        self._may_use: Callable[[int], bool] | None = None
        self._head, self._body = bytearray(), bytearray()
        self._sent = self._stopped_resend = self._blocked = self._permitted = self._held_back = False
        self.curl = curl = pycurl.Curl()
        for option, value in options.items():
            curl.setopt(option, value)
        curl.setopt(pycurl.HEADERFUNCTION, self._head.extend)
        curl.setopt(pycurl.WRITEFUNCTION, self._body.extend)
        curl.setopt(pycurl.PREREQFUNCTION, self._before_request)
        curl.setopt(pycurl.DEBUGFUNCTION, self._on_trace)
        if allow_private is not None:
            curl.setopt(pycurl.OPENSOCKETFUNCTION, self._open_socket)

    def prepare(
        self, url: str, lines: list[str], body: bytes | None, timeout: int, may_use: Callable[[int], bool] | None
    ) -> None:
        setopt, self._may_use = self.curl.setopt, may_use
        if timeout != self._timeout:
            self._timeout = timeout
            setopt(pycurl.TIMEOUT_MS, int(timeout))
        if url != self._url:
            self._url = url
            setopt(pycurl.URL, url)
            setopt(pycurl.VERBOSE, url[:6].lower() == "https:")  # For _on_trace; HTTP/2 comes with TLS only.
        if body is None:
            setopt(pycurl.HTTPGET, 1)
        else:
            setopt(pycurl.POSTFIELDS, body)
        lines.append("Expect:")  # Else libcurl waits for a 100 before a large body, and resends after a 417.
        setopt(pycurl.HTTPHEADER, lines)
        self._head.clear()
        self._body.clear()
        self._sent = self._stopped_resend = self._blocked = self._permitted = self._held_back = False

    def reply(self, oversized: bool = False) -> Reply:
        return Reply(self.curl.getinfo(pycurl.RESPONSE_CODE), bytes(self._body), bytes(self._head), oversized)

    @property
    def was_refused(self) -> bool:
        """By the address guard, at every address that the host has."""
        return self._blocked and not (self._permitted or self._sent or self._held_back)

    def after_failure(self, code: int, cause: str) -> Reply | Outcome:
        if self._held_back:
            return HELD_BACK
        if not self._sent:
            cause = descriptors.RUN_OUT if descriptors.have_run_out() else cause
            return Outcome("unreachable", f"Could not send: {cause}")
        if self._head and (reply := self.reply(code == pycurl.E_FILESIZE_EXCEEDED)).status >= 200:
            return reply  # The status is the answer, whatever became of the body.
        return Outcome("unsure", f"No answer: {'the connection closed' if self._stopped_resend else cause}")

    def _before_request(self, _their_ip: str, _our_ip: str, _their_port: int, our_port: int) -> int:
        """libcurl sends again, silently, when a reused connection closes unanswered. That duplicates."""
        if self._may_use and not self._sent and not self._may_use(our_port):
            self._held_back = True
            return pycurl.PREREQFUNC_ABORT
        self._stopped_resend, self._sent = self._sent, True
        return pycurl.PREREQFUNC_ABORT if self._stopped_resend else pycurl.PREREQFUNC_OK

    def _on_trace(self, kind: int, text: bytes) -> None:
        """An HTTP/2 server that retires a connection names the requests that it never looked at.

        Those may go again, and the trace is the only place where libcurl says which they are.
        """
        if kind == pycurl.INFOTYPE_TEXT and (b"refused by server" in text or b"REFUSED_STREAM" in text):
            self._sent = False

    def _open_socket(self, _purpose: int, target: Any) -> socket.socket | int:
        if not permits(host_of(self._url) or "", ip_address(target.addr[0]), self._allow_private):
            self._blocked = True
            return pycurl.SOCKET_BAD
        self._permitted = True
        try:
            return socket.socket(target.family, target.socktype, target.protocol)
        except OSError:
            return pycurl.SOCKET_BAD


def _trust(ca_file: Path | None) -> dict[int, str]:
    """The bundled libcurl cannot know where this system keeps its certificates; Python does."""
    if ca_file is not None:
        trusting(ca_file)  # libcurl would find a bad file only at the first call.
        return {pycurl.CAINFO: str(ca_file)}
    system = ssl.get_default_verify_paths()
    if system.cafile:
        return {pycurl.CAINFO: system.cafile}
    return {pycurl.CAPATH: system.capath} if system.capath else {}
