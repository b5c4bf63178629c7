"""A test send: one recipient's message, to an address of the sender's own."""

from collections.abc import Collection

import msgspec

from tidings.features.campaigns import lifecycle
from tidings.features.campaigns.preflight import contexts_for
from tidings.model.campaigns import Campaign, Proof
from tidings.model.ids import public_id
from tidings.model.notifications import Accepted, Notification, SendRequest
from tidings.model.problems import Conflict, Invalid, suggest
from tidings.model.templates import Content
from tidings.operations.previews import for_a_test
from tidings.pipeline.accept.drafts import Drafter
from tidings.pipeline.accept.intake import KEY_LIFETIME
from tidings.pipeline.accept.repeats import firsts
from tidings.pipeline.route.router import route
from tidings.rendering import RenderError
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import audiences
from tidings.store.verbs import KeyUse
from tidings.templates.composing import Composer

CANDIDATES = 100


async def send_proof(runtime: Runtime, id: str, proof: Proof, idempotency_key: str | None) -> Accepted:
    notification = await runtime.db.read(lambda tx: _draft(tx, runtime, lifecycle.get(tx, id), proof))
    keys = [runtime.keyring.hash(idempotency_key)] if idempotency_key else []
    fingerprint = runtime.keyring.hash(msgspec.json.encode([id, proof], order="sorted"))

    def accept(tx: Transaction) -> Accepted:
        for first in firsts(tx, runtime.origins, keys, since=tx.now - KEY_LIFETIME).values():
            if first.fingerprint != fingerprint:
                detail = "This Idempotency-Key was used for another request. Use a new key for a new one."
                raise Conflict(detail, code="idempotency_conflict")
            return Accepted(public_id("ntf", first.notification_id), first.status, duplicate=True)
        notification.id, notification.created_at = tx.reserve_ids(1)[0], tx.now
        tx.verbs.add_key_uses([KeyUse(key, fingerprint, notification.id, tx.now) for key in keys])
        tx.verbs.add_notifications([notification])
        route(tx, runtime, [notification])
        return Accepted(public_id("ntf", notification.id))

    return await runtime.db.write(accept)


def _draft(tx: Transaction, runtime: Runtime, campaign: Campaign, proof: Proof) -> Notification:
    """It names no user, so neither its unsubscribe link nor its caps can touch the real recipient."""
    if not proof.to:
        raise Invalid('`to` is empty. Give an address, like {"email": "you@example.com"}.')
    if unused := proof.to.keys() - campaign.channels:
        raise Invalid(
            f"`to`: the campaign does not use {min(unused)[:100]!r}. {suggest(min(unused), campaign.channels)}"
        )
    content = _content(tx, runtime, campaign, proof.recipient, proof.to)
    send = SendRequest(to=proof.to, content=content, priority="default", tenant=campaign.tenant or None)
    notification = Drafter(tx, runtime, [send]).draft(send).notification
    notification.options.content = content  # As rendered: a caller's literal HTML would have been sanitised.
    notification.options.removed = None
    return notification


def _content(
    tx: Transaction, runtime: Runtime, campaign: Campaign, recipient: str | None, channels: Collection[str]
) -> dict[str, Content]:
    id = campaign.audience_id
    members = audiences.among(tx, id, [recipient]) if recipient else audiences.members(tx, id, "", CANDIDATES)
    refusal = Invalid("`recipient` is not in the campaign's audience." if recipient else "The audience is empty.")
    for member in members:
        contexts = [each for each in contexts_for(tx, runtime, campaign, [member]) if each.delivery.channel in channels]
        composer = Composer(tx, runtime, contexts)
        try:
            return {context.delivery.channel: for_a_test(composer.preview(context).content) for context in contexts}
        except RenderError as error:
            refusal = error
    raise refusal
