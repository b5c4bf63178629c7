"""Decides who of a mail's `cc` and `bcc` gets a copy. Each address is asked about as if the mail were sent to it."""

from collections.abc import Sequence

from msgspec.structs import replace

from tidings.model.addresses import address_key
from tidings.model.deliveries import Event
from tidings.pipeline.contexts import add_consent
from tidings.rules.decisions import DeliveryContext, refusal_of_copy
from tidings.runtime.kinds import Kinds
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.templates.composing import Composer


def decide_copies(tx: Transaction, runtime: Runtime, composer: Composer, claimed: Sequence[DeliveryContext]) -> None:
    asked = [(context, _context_of(context, address)) for context in claimed for address in _others(composer, context)]
    if asked:
        add_consent(tx, runtime, Kinds(tx, runtime.settings), [copy for _, copy in asked])
    for context in claimed:
        context.delivery.notes.left_out = context.delivery.notes.copies
    for context, copy in asked:
        delivery, address = context.delivery, copy.delivery.address or ""
        if (refusal := refusal_of_copy(copy, runtime.settings)) is None:
            notes = delivery.notes
            notes.copies += () if address in notes.copies else (address,)
            notes.left_out = tuple(each for each in notes.left_out if each != address)
            continue
        detail = f"No copy goes to {address}. {refusal}"
        if all(event.detail != detail for event in delivery.timeline):
            # Before the entry of the attempt, which has just been made.
            delivery.timeline.insert(-1, Event(tx.now, "copy_skipped", None, detail))


def _others(composer: Composer, context: DeliveryContext) -> list[str]:
    return [each for each in composer.copies(context) if each != address_key("email", context.delivery.address or "")]


def _context_of(context: DeliveryContext, address: str) -> DeliveryContext:
    return DeliveryContext(
        replace(context.delivery, user_id=None, address=address), context.notification, context.kind, user=None
    )
