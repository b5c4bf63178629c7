"""The interface behind which every provider sits: send, classify the answer, read receipts."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Generic, TypeVar

from tidings.config import ProviderSettings
from tidings.model.messages import Message, Outcome, Receipt
from tidings.model.parsing import Input
from tidings.model.problems import Invalid, Unauthorized
from tidings.model.time import Clock
from tidings.model.users import PLATFORMS, Platform
from tidings.providers.redaction import credentials_in

if TYPE_CHECKING:  # Only adapters that speak HTTP load libcurl.
    from tidings.providers.http.transport import Transport

OptionsT = TypeVar("OptionsT", bound=Input)

MAIL_FEATURES = frozenset({"cc", "bcc", "headers", "thread", "content_id"})


@dataclass(frozen=True, slots=True, kw_only=True)
class Context:
    """What a provider may know of the service around it."""

    name: str
    settings: ProviderSettings
    clock: Clock
    directory: Path  # Where relative paths in its options start.
    allow_private: list[str]
    # Only for a tenant's provider, whose options are not trusted: the guarded connections that all of those share.
    guarded: "Transport | None" = None

    def path(self, name: str) -> Path:
        if self.guarded:
            raise Invalid("A tenant's provider cannot name a file. Give the contents instead.")
        return self.directory / Path(name).expanduser()


@dataclass(frozen=True, slots=True, kw_only=True)
class Callback:
    """A request to /v1/receipts/{provider}, as it arrived."""

    url: str  # The public URL with its query, as the provider would have signed it.
    headers: Mapping[str, str]  # Names in lower case.
    body: bytes


class Provider(ABC, Generic[OptionsT]):
    """One configured account. Making one checks its options and opens no connection."""

    options_type: type[OptionsT]
    channels: ClassVar[frozenset[str] | None] = None  # None: any channel.
    platforms: ClassVar[frozenset[Platform]] = frozenset(PLATFORMS)
    # Those of MAIL_FEATURES that it carries. A mail that has another is rejected rather than sent without it.
    mail_features: ClassVar[frozenset[str]] = frozenset()
    # Whether it sends a message's `mime` itself. Any other is given that mail's parts in `content` and `attachments`.
    takes_mime: ClassVar[bool] = False
    poll_after: ClassVar[int | None] = None  # Milliseconds from a send until `poll` is asked, and between two askings.
    names_threads: ClassVar[bool] = False  # Whether it answers with `Outcome.thread_id`, and wants that back.

    def __init__(self, options: OptionsT, context: Context) -> None:
        self.options = options
        self.context = context

    @property
    def leaves_machine(self) -> bool:
        """False where messages reach nobody beyond this machine, so that their links need no public URL."""
        return True

    def credentials(self) -> list[str]:
        """What to hide in details: options named like `secret`, `password`, `token` or `*_key`.

        Extend it with any that are named otherwise, read from a file, or obtained later.
        """
        return credentials_in(self.options)

    def pack(self, message: Message) -> object:
        """Work that `send` would begin with, done while the claim is synced. Nobody may hear of the message yet."""
        return None

    @abstractmethod
    async def send(self, message: Message) -> Outcome:
        """Make one attempt, within the configured timeout. Never retry, and never raise."""

    async def receipts(self, callback: Callback) -> list[Receipt]:
        """Verify a callback, raising Unauthorized if it is stale or forged, and return what it reports."""
        raise Unauthorized(f"Provider {self.context.name!r} takes no receipts.")

    async def poll(self, references: Sequence[str]) -> dict[str, Receipt | None] | Outcome:
        """The receipts that are ready, with None for one that has no news. Or else why it could not ask."""
        return {}

    async def close(self) -> None:
        """Let go of connections."""
