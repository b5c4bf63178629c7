"""The long tail of chat services, through Apprise.

Apprise makes its own connections, past the address guard, so its URLs come only from the configuration.
"""

import asyncio
import logging
import re
import socket
import ssl
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from urllib.parse import quote, unquote

import apprise
from apprise.conversion import convert_between

from tidings.model.messages import Message, Outcome, Verdict
from tidings.model.parsing import Input
from tidings.model.problems import Invalid
from tidings.providers.base import Context, Provider
from tidings.providers.http.replies import ACCEPTED, about_one_recipient, sort_status

PLACEHOLDER = "{to}"

_PLACEHOLDER_IN_HOST = re.compile(r"[^/]*(//[^/?]*)?\{to\}")
_TARGET = re.compile(r"[\w@#+!-][\w@#+!.:=-]*")  # One target: nothing that Apprise splits a list on.
_STATUS = re.compile(r"error=([1-5]\d\d)\b")
# Where the address fills in a URL. A 403 is how Telegram says that this user blocked the bot.
# A 404 may be about the target or about the rest of the URL.
_ABOUT_THE_TARGET: dict[int, Verdict] = {403: "restricted", 404: "deferred", 410: "deferred"}
_NEVER_CONNECTED = (ConnectionRefusedError, socket.gaierror, ssl.SSLCertVerificationError)

# Its log lines can quote a URL or a reply.
logging.getLogger("apprise").propagate = False


class Options(Input):
    urls: dict[str, str] = {}  # By the address that stands for each.
    url: str | None = None  # For every other address, which takes the place of {to}.


class Apprise(Provider[Options]):
    options_type = Options

    def __init__(self, options: Options, context: Context) -> None:
        super().__init__(options, context)
        self._urls = {f"urls.{name}": url for name, url in options.urls.items()}
        self._urls |= {"url": options.url} if options.url else {}
        if not self._urls:
            raise Invalid("Give `url` or `urls`.")
        if options.url and _PLACEHOLDER_IN_HOST.match(options.url):
            raise Invalid(f"Move {PLACEHOLDER} in `url` to the path or the query: it may not choose the host.")
        for field, url in self._urls.items():
            if apprise.Apprise.instantiate(url.replace(PLACEHOLDER, "12025550142")) is None:
                raise Invalid(f"Apprise cannot use `{field}`. Check it against that service's URL format.")
        self._threads = ThreadPoolExecutor(context.settings.concurrency, f"apprise-{context.name}")

    def credentials(self) -> list[str]:
        # Any part of such a URL may be the secret, even the one in the place of a host.
        parts = (part for url in self._urls.values() for part in re.split(r"[/:@?&=]", url)[1:])
        return [unquote(part) for part in parts if len(part) > 3]

    async def send(self, message: Message) -> Outcome:
        if message.attachments:
            return Outcome("rejected", "Apprise is given no attachments. Send this through an email provider.")
        if (url := self._url_for(message.to)) is None:
            return Outcome("rejected", "The address is not a name in `urls`, nor one target for `url`.")
        call = asyncio.get_running_loop().run_in_executor(self._threads, self._notify, url, message)
        try:
            return await asyncio.wait_for(call, self.context.settings.timeout.seconds)
        except TimeoutError:
            return Outcome("unsure", "No answer in time.")

    async def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    def _url_for(self, address: str) -> str | None:
        if address in self.options.urls:
            return self.options.urls[address]
        if self.options.url and _TARGET.fullmatch(address):
            return self.options.url.replace(PLACEHOLDER, quote(address, safe=""))
        return None

    def _notify(self, url: str, message: Message) -> Outcome:
        service = apprise.Apprise.instantiate(url)
        if service is None:
            return Outcome("rejected", "Apprise cannot use this address.")
        service.logger = witness = _Witness()
        service.redirects = False
        service.socket_connect_timeout = self.context.settings.timeout.seconds / 2
        service.socket_read_timeout = self.context.settings.timeout.seconds
        # Called directly, a service skips Apprise's retries. Telegram then skips the escaping too, so it is done here.
        content, markup = message.content, service.resolve_format(apprise.NotifyFormat.TEXT)
        escape = partial(convert_between, apprise.NotifyFormat.TEXT, markup)
        title = content.title or content.subject or ""
        sent = service.notify(
            body=escape(content.text or ""),
            title=title if service.title_maxlen > 0 else escape(title),  # With no field for it, it joins the body.
            body_format=markup,
            body_passthrough=False,
        )
        return ACCEPTED if sent else self._failure(witness, message.to)

    def _failure(self, witness: "_Witness", address: str) -> Outcome:
        if address not in self.options.urls:
            return witness.outcome(_ABOUT_THE_TARGET if PLACEHOLDER in (self.options.url or "") else {})
        outcome = witness.outcome({})
        return about_one_recipient(outcome) if len(self._urls) > 1 else outcome


class _Witness(logging.Logger):
    """Apprise answers only yes or no. Why is in what it logs, and in what it was catching at the time."""

    def __init__(self) -> None:
        super().__init__("apprise", logging.WARNING)
        self._warnings: list[str] = []
        self._error: BaseException | None = None

    def handle(self, record: logging.LogRecord) -> None:
        self._warnings.append(record.getMessage())
        self._error = sys.exception() or self._error

    def outcome(self, verdicts: dict[int, Verdict]) -> Outcome:
        detail = " ".join(self._warnings) or "Apprise failed and gave no reason."
        if (status := _STATUS.search(detail)) and (verdict := sort_status(int(status[1]))) != "accepted":
            return Outcome(verdicts.get(int(status[1]), verdict), detail)
        return Outcome("unreachable" if _never_connected(self._error) else "unsure", detail)


def _never_connected(error: BaseException | None) -> bool:
    while error is not None:
        if isinstance(error, _NEVER_CONNECTED) or type(error).__name__ in (
            "ConnectTimeout",
            "NewConnectionError",
        ):
            return True
        error = error.__cause__ or error.__context__
    return False
