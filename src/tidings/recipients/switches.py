"""A user's preferences as a table of switches: one for each kind that can be turned off, on each channel."""

from collections.abc import Collection, Mapping

from msgspec import Struct

from tidings.config import Kind, Settings
from tidings.model.users import Choice, User
from tidings.recipients import opt_outs
from tidings.recipients.consent import choices_of
from tidings.rules.consent import InTenant, objection
from tidings.runtime.kinds import Kinds
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import tenants


class Switch(Struct):
    kind: str
    channel: str
    on: bool

    @property
    def name(self) -> str:
        return f"{self.kind}/{self.channel}"


def switches(
    tx: Transaction, runtime: Runtime, user: User, to: Mapping[str, str] | None = None, tenant_id: str = ""
) -> dict[str, list[Switch]]:
    """By kind, with the catch-all last. One is off too if someone else turned it off for the same address.

    `to` is as in a send: addresses, by channel, that stand in for the user's own.
    """
    settings, kinds = runtime.settings, Kinds(tx, runtime.settings)
    personal = {each: address for each in opt_outs.PERSONAL if (address := user.profile.address_for(each))}
    addresses, tenant = {**personal, **(to or {})}, tenants.by_id(tx, [tenant_id]).get(tenant_id)
    own = kinds.choices(user.preferences)
    others = opt_outs.at_addresses(tx, runtime.keyring, kinds, addresses, user.id)
    within = InTenant()
    if tenant_id:
        within = InTenant(
            kinds.choices(choices_of(tx, user, tenant_id)),
            opt_outs.at_addresses(tx, runtime.keyring, kinds, addresses, user.id, tenant_id),
            kinds.choices(tenant.preferences if tenant else []),
        )

    def switch(name: str, kind: Kind, channel: str) -> Switch:
        mine, theirs = within.over(own, others, kind, channel)
        return Switch(name, channel, not objection(mine, name, kind, channel, theirs))

    return {
        name: [switch(name, kind, each) for each in settings.channels if settings.has_channel(each, tenant)]
        for name, kind in sorted(settings.kinds.items(), key=lambda entry: entry[0] == "default")
        if kind.optional
    }


def flipped(settings: Settings, kinds: Kinds, was_on: Collection[str], now_on: Collection[str]) -> list[Choice]:
    """Compared with the form as it was shown, so that saving an old page undoes nothing chosen since.

    That page may come from before a rename, or from another node.
    """
    choices = []
    for name in sorted({*was_on} ^ {*now_on}):
        kind, _, channel = name.partition("/")
        if channel in settings.channels:
            heirs = [each for each in kinds.heirs(kind) if settings.kinds[each].optional]
            choices += [Choice(heir, channel, name in now_on) for heir in heirs]
    return choices
