"""A test send: one recipient's message, to an address of the sender's own."""

from collections.abc import Collection

from msgspec.structs import replace

from tidings.model.campaigns import Campaign, Proof
from tidings.model.ids import public_id
from tidings.model.notifications import Accepted, Notification, SendRequest
from tidings.model.problems import Invalid, suggest
from tidings.model.templates import Content
from tidings.pipeline.accepting.drafts import Drafter
from tidings.pipeline.campaigns import lifecycle
from tidings.pipeline.campaigns.preflight import cases_for
from tidings.pipeline.core import Core
from tidings.pipeline.writing.composing import Composer
from tidings.rendering import RenderError
from tidings.store import Transaction, audiences, notifications

CANDIDATES = 100


async def send_proof(core: Core, id: str, proof: Proof) -> Accepted:
    notification = await core.db.read(lambda tx: _draft(tx, core, lifecycle.get(tx, id), proof))

    def accept(tx: Transaction) -> Accepted:
        notification.id, notification.created_at = tx.reserve_ids(1)[0], tx.now
        notifications.accept(tx, [notification])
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
    """Without copies, which would reach real people."""
    id = campaign.audience_id
    members = audiences.among(tx, id, [recipient]) if recipient else audiences.members(tx, id, "", CANDIDATES)
    refusal = Invalid("`recipient` is not in the campaign's audience." if recipient else "The audience is empty.")
    for member in members:
        cases = [each for each in cases_for(tx, core, campaign, [member]) if each.delivery.channel in channels]
        composer = Composer(tx, core, cases)
        try:
            return {each.delivery.channel: replace(composer.preview(each).content, cc=None, bcc=None) for each in cases}
        except RenderError as error:
            refusal = error
    raise refusal
