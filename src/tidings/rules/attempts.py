"""Which of a delivery's attempts a receipt is about."""

from collections.abc import Callable, Sequence

from tidings.model.deliveries import Attempt
from tidings.model.messages import Receipt
from tidings.model.time import SECOND


def candidates(attempts: Sequence[Attempt], provider: str, receipt: Receipt) -> list[Attempt]:
    """Oldest first. There are none if the provider was never given the delivery, and several if nothing tells."""
    numbered = attempts[receipt.attempt - 1 : receipt.attempt] if receipt.attempt else ()
    clues: list[Callable[[Attempt], bool]] = [
        lambda attempt: attempt in numbered,
        lambda attempt: receipt.reference is not None and attempt.reference == receipt.reference,
        lambda attempt: _plain(attempt.address) == _plain(receipt.address or ""),
        # Providers give whole seconds.
        lambda attempt: receipt.at is not None and attempt.began_at - attempt.began_at % SECOND <= receipt.at,
    ]
    found = [attempt for attempt in attempts if attempt.provider == provider]
    for fits in clues:
        # A clue that fits none is ignored: a bounce may name the address that the mail was forwarded to.
        found = list(filter(fits, found)) or found
    return found


def _plain(address: str) -> str:
    """Providers change an address's letter case, and drop a number's plus."""
    return address.lower().removeprefix("+")
