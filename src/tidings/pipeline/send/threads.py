"""Puts chat messages with the same `thread` under the first of them, which takes the provider's id for that one."""

from collections.abc import Sequence

import msgspec

from tidings.rendering import RenderError
from tidings.rules.decisions import DeliveryContext
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import threads
from tidings.templates.composing import Composer


def find_threads(tx: Transaction, runtime: Runtime, composer: Composer, claimed: Sequence[DeliveryContext]) -> None:
    for context in claimed:
        delivery = context.delivery
        provider = runtime.providers.get(delivery.provider or "")  # A tenant's own is not built until it is called.
        thread = (provider is None or provider.names_threads) and _thread_of(composer, context)
        place = (delivery.provider, delivery.address, thread, delivery.tenant)
        context.thread_key = runtime.keyring.hash(msgspec.json.encode(place)) if thread else None
    keys = {context.thread_key for context in claimed if context.thread_key is not None}
    known = threads.by_key(tx, keys) if keys else {}
    for context in claimed:
        context.thread_id = None if context.thread_key is None else known.get(context.thread_key)


def _thread_of(composer: Composer, context: DeliveryContext) -> str:
    if template := composer.templates.get(context.notification.template_id or 0):
        versions = (template.document.channels, *template.document.locales.values())
        if not any(content.thread for each in versions if (content := each.get(context.delivery.channel))):
            return ""
    try:
        return (composer.preview(context).content.thread or "").strip()
    except RenderError:
        return ""  # It is about to fail for that.
