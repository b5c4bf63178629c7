"""Decides who of a mail's `cc` and `bcc` gets a copy. Each address is asked about as if the mail were sent to it."""

from collections.abc import Sequence

from msgspec.structs import replace

from tidings.model.addresses import address_key
from tidings.model.deliveries import Event
from tidings.pipeline.cases import add_consent
from tidings.pipeline.core import Core
from tidings.pipeline.kinds import Kinds
from tidings.pipeline.writing.composing import Composer
from tidings.rules.decisions import Case, refusal_of_copy
from tidings.store import Transaction


def decide_copies(tx: Transaction, core: Core, composer: Composer, claimed: Sequence[Case]) -> None:
    asked = [(case, _case_of(case, address)) for case in claimed for address in _others(composer, case)]
    if asked:
        add_consent(tx, core, Kinds(tx, core.settings), [copy for _, copy in asked])
    for case in claimed:
        case.delivery.notes.left_out = case.delivery.notes.copies
    for case, copy in asked:
        delivery, address = case.delivery, copy.delivery.address or ""
        if (refusal := refusal_of_copy(copy, core.settings)) is None:
            notes = delivery.notes
            notes.copies += () if address in notes.copies else (address,)
            notes.left_out = tuple(each for each in notes.left_out if each != address)
            continue
        detail = f"No copy goes to {address}. {refusal}"
        if all(event.detail != detail for event in delivery.timeline):
            # Before the entry of the attempt, which has just been made.
            delivery.timeline.insert(-1, Event(tx.now, "copy_skipped", None, detail))


def _others(composer: Composer, case: Case) -> list[str]:
    return [each for each in composer.copies(case) if each != address_key("email", case.delivery.address or "")]


def _case_of(case: Case, address: str) -> Case:
    return Case(replace(case.delivery, user_id=None, address=address), case.notification, case.kind, user=None)
