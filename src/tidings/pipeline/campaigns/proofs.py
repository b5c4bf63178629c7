"""A test send: one recipient's message, to an address of the sender's own."""

from collections.abc import Collection

import msgspec

from tidings.model.campaigns import Campaign, Proof
from tidings.model.ids import public_id
from tidings.model.notifications import Accepted, Notification, SendRequest
from tidings.model.problems import Conflict, Invalid, suggest
from tidings.model.templates import Content
from tidings.pipeline.accepting.drafts import Drafter
from tidings.pipeline.accepting.intake import KEY_LIFETIME
from tidings.pipeline.accepting.repeats import firsts
from tidings.pipeline.campaigns import lifecycle
from tidings.pipeline.campaigns.preflight import cases_for
from tidings.pipeline.core import Core
from tidings.pipeline.routing.router import route
from tidings.pipeline.writing.composing import Composer
from tidings.pipeline.writing.previews import for_a_test
from tidings.rendering import RenderError
from tidings.store import Transaction, audiences
from tidings.store.verbs import KeyUse

CANDIDATES = 100


async def send_proof(core: Core, id: str, proof: Proof, idempotency_key: str | None) -> Accepted:
    notification = await core.db.read(lambda tx: _draft(tx, core, lifecycle.get(tx, id), proof))
    keys = [core.keyring.hash(idempotency_key)] if idempotency_key else []
    fingerprint = core.keyring.hash(msgspec.json.encode([id, proof], order="sorted"))

    def accept(tx: Transaction) -> Accepted:
        for first in firsts(tx, keys, since=tx.now - KEY_LIFETIME).values():
            if first.fingerprint != fingerprint:
                detail = "This Idempotency-Key was used for another request. Use a new key for a new one."
                raise Conflict(detail, code="idempotency_conflict")
            return Accepted(public_id("ntf", first.notification_id), first.status, duplicate=True)
        notification.id, notification.created_at = tx.reserve_ids(1)[0], tx.now
        tx.verbs.add_key_uses([KeyUse(key, fingerprint, notification.id, tx.now) for key in keys])
        tx.verbs.add_notifications([notification])
        route(tx, core, [notification])
        return Accepted(public_id("ntf", notification.id))

    return await core.db.write(accept)


def _draft(tx: Transaction, core: Core, campaign: Campaign, proof: Proof) -> Notification:
    """It names no user, so neither its unsubscribe link nor its caps can touch the real recipient."""
    if not proof.to:
        raise Invalid('`to` is empty. Give an address, like {"email": "you@example.com"}.')
    if unused := proof.to.keys() - campaign.channels:
        raise Invalid(
            f"`to`: the campaign does not use {min(unused)[:100]!r}. {suggest(min(unused), campaign.channels)}"
        )
    content = _content(tx, core, campaign, proof.recipient, proof.to)
    send = SendRequest(to=proof.to, content=content, priority="default")
    notification = Drafter(tx, core, [send]).draft(send).notification
    notification.options.content = content  # As rendered: a caller's literal HTML would have been sanitised.
    notification.options.removed = None
    return notification


def _content(
    tx: Transaction, core: Core, campaign: Campaign, recipient: str | None, channels: Collection[str]
) -> dict[str, Content]:
    id = campaign.audience_id
    members = audiences.among(tx, id, [recipient]) if recipient else audiences.members(tx, id, "", CANDIDATES)
    refusal = Invalid("`recipient` is not in the campaign's audience." if recipient else "The audience is empty.")
    for member in members:
        cases = [each for each in cases_for(tx, core, campaign, [member]) if each.delivery.channel in channels]
        composer = Composer(tx, core, cases)
        try:
            return {case.delivery.channel: for_a_test(composer.preview(case).content) for case in cases}
        except RenderError as error:
            refusal = error
    raise refusal
