"""What a provider is handed, and what it answers."""

from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

from tidings.model.parsing import Input
from tidings.model.statuses import Priority
from tidings.model.templates import Content
from tidings.model.time import Instant
from tidings.model.users import Platform, WebPushKeys


class Attachment(Input):
    filename: Annotated[str, Meta(min_length=1, max_length=255)]
    content_base64: bytes  # Decoded here; base64 on the wire.
    content_type: Annotated[str, Meta(pattern=r"^[\w.+-]{1,127}/[\w.+-]{1,127}(;[ -~]{0,200})?$")] = (
        "application/octet-stream"
    )
    # Unset rather than None, so that a request without it has the idempotency fingerprint that is stored for it.
    content_id: Annotated[str, Meta(pattern=r"^<?[!-;=?-~]{1,200}>?$")] | UnsetType | None = UNSET


class Message(Struct, kw_only=True, gc=False):
    id: str  # The delivery's id, the same on every attempt.
    notification: str
    channel: str
    to: str  # For push, the device's token.
    content: Content
    priority: Priority = "default"
    optional: bool = True  # False where its kind cannot be turned off, so that no opt-out may stop it.
    user: str | None = None
    tenant: str | None = None
    name: str | None = None
    attempt: int = 1
    unsubscribe_url: str | None = None  # Only where the kind can be turned off and is not transactional.
    receipt_url: str | None = None
    attachments: list[Attachment] = []
    platform: Platform | None = None
    keys: WebPushKeys | None = None
    app: str | None = None  # The device's.
    collapse_key: str | None = None
    expires_at: Instant | None = None
    mime: bytes | None = None  # The whole mail, where its sender wrote one. See `Provider.takes_mime`.
    thread_id: str | None = None  # What its provider answered to the first message with this `content.thread`.
    packed: Any = None  # What its provider's `pack` returned.


Verdict = Literal[
    "accepted",
    "gone",  # The recipient does not exist. The only verdict that stops all messages to it.
    "rejected",  # This message can never go.
    "restricted",  # Our account may not write to this recipient, as in a sandbox. The next may well be taken.
    "throttled",
    "unreachable",  # Nothing was handed over.
    "misconfigured",  # Our credentials, account or settings are wrong.
    "temporary",  # The provider failed, and says that it did not take the message.
    "deferred",  # Temporary, but about this one recipient, so it says nothing against the provider.
    "unsure",  # Handed over, with no answer.
]

OptOut = Literal["complained", "unsubscribed"]  # A recipient's earlier no, which the provider remembers.


class Outcome(Struct, frozen=True, omit_defaults=True, gc=False):
    """What came of one call, and whose fault it was. Adapters classify; one policy acts."""

    verdict: Verdict
    detail: str | None = None  # For the timeline. Never holds a credential.
    reference: str | None = None  # The provider's own id, only where its receipts do not echo ours.
    retry_after: int | None = None  # Milliseconds.
    gone_since: Instant | None = None  # With `gone`: a token that was registered after this is good.
    suppress: OptOut | None = None  # With `rejected`: why it was not sent. Stops optional messages to the address.
    gone_copies: tuple[str, ...] = ()  # Addresses in `cc` or `bcc` that do not exist, whatever the verdict.
    thread_id: str | None = None  # With `accepted`: the provider's id for the thread that the message is in.


ReceiptEvent = Literal[
    "delivered",
    "bounced",  # Hard: the address is gone.
    "soft_bounced",  # Final for this message, but the address may work again.
    "failed",  # Final for this message, and says nothing about the address.
    "deferred",  # The provider gave up for a passing reason; another attempt may work.
    "complained",
    "unsubscribed",
    "resubscribed",
]


class Receipt(Struct, kw_only=True, omit_defaults=True):
    """A provider's later word on a message, found by `delivery` or `reference`.

    Beside either, `address` says which attempt is meant, or which of a mail's copies. A reply such as STOP, or a
    bounce or complaint that the provider could not trace, belongs to no message and carries only `address`.
    """

    event: ReceiptEvent
    delivery: str | None = None
    reference: str | None = None
    address: str | None = None
    detail: str | None = None
    at: Instant | None = None
    suppress: OptOut | None = None  # With `failed`: as in an outcome.
    attempt: int | None = None  # The message's own, where the provider echoes it.
    channel: str | None = None  # Of a reply, where its address would fit several.
    nonce: str | None = None  # Where a signature covers only this and not the event. It is honoured once.
    address_key: int | None = None  # Not for adapters: it stands for `address` while an early receipt is kept.
