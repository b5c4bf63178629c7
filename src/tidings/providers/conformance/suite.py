"""The checks themselves. They raise AssertionError, so any test runner will do."""

import asyncio
from base64 import b64encode
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

from tidings.config import ProviderSettings
from tidings.model.messages import Message, Outcome, Verdict
from tidings.model.templates import Content
from tidings.model.time import SECOND, Clock, Duration
from tidings.providers.base import Context, Provider
from tidings.providers.conformance.far_side import Case, FarSide
from tidings.providers.redaction import MAX_DETAIL
from tidings.providers.registry import build_provider

_FAILURES: set[Verdict] = {"rejected", "restricted", "misconfigured", "temporary", "deferred"}
_VERDICTS: dict[Case, set[Verdict]] = {
    "accepted": {"accepted"},
    "gone": {"gone"},
    "rejected": {"rejected"},
    "throttled": {"throttled"},
    "bad_credentials": {"misconfigured"},
    "server_error": {"temporary"},
    "unknown_error": _FAILURES,
    "echo": _FAILURES,
    "unreachable": {"unreachable"},
    "no_answer": {"unsure"},
    "hang_up": {"unsure"},
    "garbage": {"unsure"},
    # Any other verdict would have a message sent again that has probably left.
    "garbled_success": {"accepted", "unsure"},
    "oversized": {"accepted", "unsure"},
}
_TIMEOUT = Duration(10 * SECOND)
_SHORT_TIMEOUT = Duration(SECOND)  # For the one case that has to wait it out.
_GRACE = 5  # Seconds past its timeout in which an adapter must have returned.


@dataclass(frozen=True, kw_only=True)
class Subject:
    """An adapter under test, and the far side to test it against."""

    type: str
    far_side: Callable[[], FarSide]
    options: Callable[[str], dict[str, Any]]  # From the far side's address.
    message: Message | Callable[[str], Message]  # A function, where the recipient is the far side.
    credentials: Sequence[str] = ()
    without: Collection[Case] = ()  # What the provider cannot say in answer to a send.
    verdicts: Mapping[Case, Verdict] = field(default_factory=dict)  # Where it rightly differs.

    @property
    def cases(self) -> list[Case]:
        return [case for case in _VERDICTS if case not in self.without]

    async def check(self, case: Case) -> Outcome:
        async with AsyncExitStack() as stack:
            far_side = self.far_side()
            await far_side.start()
            stack.push_async_callback(far_side.stop)
            timeout = _SHORT_TIMEOUT if case == "no_answer" else _TIMEOUT
            provider = make_provider(self.type, self.options(far_side.address), timeout=timeout)
            stack.push_async_callback(provider.close)
            # A server may turn credentials away at the door, which an open connection has passed.
            if case not in ("bad_credentials", "echo", "no_answer"):
                # Clients resend on their own where a connection was reused, so have one to reuse.
                await self._play("accepted", provider, far_side)
            outcome = await self._play(case, provider, far_side)
            if case not in ("unreachable", "no_answer"):
                await self._play("accepted", provider, far_side)  # The failure left nothing broken.
            return outcome

    async def _play(self, case: Case, provider: Provider[Any], far_side: FarSide) -> Outcome:
        message = self.message if isinstance(self.message, Message) else self.message(far_side.address)
        if case == "unreachable":
            await far_side.stop()
        else:
            far_side.play(case, " ".join(["refused\x00\x1b", *self._spellings(), "and so on " * 40]))
        before = far_side.sends
        async with asyncio.timeout(provider.context.settings.timeout.seconds + _GRACE):
            outcome = await provider.send(message)
        self._judge(case, outcome, far_side.sends - before)
        return outcome

    def _judge(self, case: Case, outcome: Outcome, sends: int) -> None:
        verdicts = {self.verdicts[case]} if case in self.verdicts else _VERDICTS[case]
        counts = {"unreachable": {0}, "bad_credentials": {0, 1}, "echo": {0, 1}}.get(case, {1})
        detail = outcome.detail or ""
        rules = {
            f"the verdict must be {' or '.join(sorted(verdicts))}": outcome.verdict in verdicts,
            "only a recipient that is gone may be suppressed": outcome.verdict != "gone" or case == "gone",
            f"one send must be one request, not {sends}": sends in counts,
            "a failure must say why": bool(detail) or outcome.verdict == "accepted",
            "send must not raise": not detail.startswith("The adapter failed"),
            "the detail must be short and printable": len(detail) <= MAX_DETAIL and detail.isprintable(),
            "the detail must hold no credential": not any(each[:16] in detail for each in self._spellings()),
        }
        if broken := [rule for rule, kept in rules.items() if not kept]:
            raise AssertionError(f"{self.type}, {case}: {'; '.join(broken)}. Got {outcome}.")

    def _spellings(self) -> list[str]:
        encodings: list[Callable[[str], str]] = [str, lambda text: b64encode(text.encode()).decode(), quote]
        return [encode(each) for encode in encodings for each in self.credentials]


def make_provider(
    type: str,
    options: dict[str, Any],
    *,
    timeout: Duration = _TIMEOUT,
    clock: Clock | None = None,
    allow_private: Sequence[str] = ("127.0.0.1",),
) -> Provider[Any]:
    """A provider named `subject`, built as the service would build it."""
    context = Context(
        name="subject",
        settings=ProviderSettings(type, timeout=timeout, options=options),
        clock=clock or Clock(),
        directory=Path.cwd(),
        allow_private=list(allow_private),
    )
    return build_provider(context)


def sample_message(channel: str, to: str, **fields: Any) -> Message:
    content = Content(subject="Order 1042", title="Order 1042", text="Your order has shipped.")
    usual: dict[str, Any] = {
        "id": "dlv_0123456789abcd01",
        "notification": "ntf_0123456789abcd00",
        "content": content,
    }
    return Message(channel=channel, to=to, **(usual | fields))
