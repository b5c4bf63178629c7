"""Makes a restored store safe to start: paused, and with each no that the store it replaces had heard since.

Every step can be repeated, and none turns a no into a yes unless the user's own later choice does. So a replaced
store that turns out to be the older of the two does no harm.
"""

from collections.abc import AsyncIterator, Collection, Sequence
from dataclasses import dataclass, field
from functools import partial

from msgspec.structs import replace

from tidings.model.keys import ApiKey
from tidings.model.time import Instant
from tidings.model.users import Preference, Suppression, User
from tidings.operations.upkeep import pause_lanes
from tidings.recipients import opt_outs
from tidings.recipients.erasure import erase_user
from tidings.rules.consent import refusals, standing
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import campaigns, keys, restoring, scoped_choices, signing, suppressions, users
from tidings.store.queries import opt_outs as kept_opt_outs
from tidings.store.queries.scoped_choices import Scoped
from tidings.store.replaced import Replaced, Unreadable

_RESTORED = "The store was restored from a backup, so it may reach some recipients a second time."


@dataclass
class TakenOver:
    counts: dict[str, int] = field(default_factory=dict)  # By subject.
    unreadable: dict[str, str] = field(default_factory=dict)  # Subjects that were read only in part, with the cause.
    newer_keys: list[str] = field(default_factory=list)  # Names of API keys that the backup lacks.
    missing_users: list[str] = field(default_factory=list)  # Gone from the replaced store, with no sign of why.


def pause(tx: Transaction, channels: Collection[str]) -> list[int]:
    """Pauses every lane, and the campaigns under way, whose ids it returns."""
    pause_lanes(tx, {*channels, *restoring.channels_with_work(tx)})
    going = [each for each in campaigns.under_way(tx) if each.status != "cancelled"]
    for campaign in going:
        campaign.status, campaign.paused_because = "paused", _RESTORED
        campaigns.save(tx, campaign)
    return [campaign.id for campaign in going]


async def take_over(runtime: Runtime, replaced: Replaced) -> TakenOver:
    if replaced.read(signing.hashing) != await runtime.db.read(signing.hashing):
        raise Unreadable("it is the store of another installation")
    return await _TakingOver(runtime, replaced).run()


class _TakingOver:
    def __init__(self, runtime: Runtime, replaced: Replaced) -> None:
        self._runtime, self._db, self._replaced = runtime, runtime.db, replaced
        self._taken = TakenOver()

    async def run(self) -> TakenOver:
        """Each step yields how much it has taken as it goes, so that damage part of the way loses only the rest."""
        # Erasures come before preferences, since an erased id may have come back and made choices of its own.
        steps = {
            "revoked API keys": self._keys(),
            "signing secrets made or retired": self._secrets(),
            "users whose tokens were revoked": self._revocations(),
            "erased users": self._erasures(),
            "opt-outs kept for erased users and former addresses": self._kept_opt_outs(),
            "users who changed their preferences": self._preferences(),
            "choices for tenants, and mutes": self._scoped_choices(),
            "suppressions": self._suppressions(),
        }
        for subject, step in steps.items():
            self._taken.counts[subject] = 0
            try:
                async for count in step:
                    self._taken.counts[subject] += count
            except Unreadable as cause:
                self._taken.unreadable[subject] = str(cause)
        return self._taken

    async def _keys(self) -> AsyncIterator[int]:
        theirs = self._replaced.read(keys.every)
        ours = {key.id: key for key in await self._db.read(keys.every)}
        self._taken.newer_keys = [key.name for key in theirs if key.id not in ours and key.revoked_at is None]
        revoked = [key for key in theirs if key.id in ours and _is_revoked_sooner(key, ours[key.id])]
        yield await self._db.write(lambda tx: sum(keys.revoke(tx, key.id, key.revoked_at or 0) for key in revoked))

    async def _secrets(self) -> AsyncIterator[int]:
        """Links in later mail then work, and a secret that was retired after a leak stays retired."""
        theirs = self._replaced.read(signing.every)
        oldest = min((id for id, _ in theirs), default=0)

        def work(tx: Transaction) -> int:
            newest = max(id for id, _ in signing.every(tx))
            added = restoring.add_signing_secrets(tx, [(id, secret) for id, secret in theirs if id > newest])
            return added + signing.remove(tx, oldest)

        yield await self._db.write(work)

    async def _revocations(self) -> AsyncIterator[int]:
        for page in self._replaced.pages(restoring.revocations):
            yield await self._db.write(partial(restoring.add_revocations, rows=page))

    async def _erasures(self) -> AsyncIterator[int]:
        latest = await self._db.read(restoring.latest_notifications)
        in_step_until = self._replaced.read(partial(restoring.last_accepted_among, ids=latest))
        last = None
        while page := await self._db.read(partial(restoring.users, last=last)):
            for user in self._replaced.read(partial(self._erased, ours=page, in_step_until=in_step_until)):
                await erase_user(self._runtime, user.id)
                yield 1
            last = page[-1]
        for records in self._replaced.pages(restoring.erasures):
            await self._db.write(partial(restoring.add_erasures, rows=records))

    def _erased(self, tx: Transaction, ours: Sequence[User], in_step_until: Instant) -> list[User]:
        """A user's absence is no proof, since the replaced store may be older than the backup.

        Proof is a record of the erasure. Version 1 kept none, so it is also proof that the user is no newer than a
        notification that both stores have.
        """
        key_of, theirs = self._runtime.keyring.user, users.by_id(tx, [user.id for user in ours])
        erased_at = restoring.erased_at(tx, [key_of(user.id) for user in ours])
        erased = []
        for user in ours:
            other = theirs.get(user.id)
            if other and other.created_at <= user.created_at:
                erased += [user] if other.erasing and other.created_at == user.created_at else []
            elif erased_at.get(key_of(user.id), 0) >= user.created_at or user.created_at <= in_step_until:
                erased.append(user)
            else:
                self._taken.missing_users.append(user.id)
        return erased

    async def _kept_opt_outs(self) -> AsyncIterator[int]:
        for page in self._replaced.pages(restoring.kept_opt_outs):
            yield await self._db.write(partial(_keep, theirs=page))

    async def _preferences(self) -> AsyncIterator[int]:
        for page in self._replaced.pages(restoring.users_who_chose):
            history = self._replaced.read(partial(restoring.histories, user_ids=[user.id for user in page]))
            yield await self._db.write(partial(_add_choices, runtime=self._runtime, theirs=page, history=history))

    async def _scoped_choices(self) -> AsyncIterator[int]:
        for page in self._replaced.pages(scoped_choices.page):
            yield await self._db.write(partial(_add_scoped_choices, theirs=page))

    async def _suppressions(self) -> AsyncIterator[int]:
        for page in self._replaced.pages(restoring.suppressions):
            yield await self._db.write(partial(_suppress, theirs=page))


def _is_revoked_sooner(theirs: ApiKey, ours: ApiKey) -> bool:
    return theirs.revoked_at is not None and (ours.revoked_at is None or theirs.revoked_at < ours.revoked_at)


def _keep(tx: Transaction, theirs: Sequence[restoring.Kept]) -> int:
    before = kept_opt_outs.kept(tx, keys := [each.key for each in theirs])
    for tenant in {each.tenant for each in theirs}:
        kept_opt_outs.keep(tx, {each.key: each.choices for each in theirs if each.tenant == tenant}, tenant)
    return sum(choices != before.get(key) for key, choices in kept_opt_outs.kept(tx, keys).items())


def _add_choices(
    tx: Transaction, runtime: Runtime, theirs: Sequence[User], history: Sequence[tuple[str, Preference]]
) -> int:
    """A user who is newer than the backup comes along if they said no, or the backend would make them without it."""
    ours, changed = users.to_change(tx, [user.id for user in theirs]), dict[str, User]()
    for user in theirs:
        off, known = refusals(user.preferences), ours.get(user.id)
        if known is None and user.erasing:
            opt_outs.keep(tx, runtime.keyring, user)
        elif known is None and off:
            changed[user.id] = user
        elif known:
            if (choices := standing(known.preferences + user.preferences)) != known.preferences:
                changed[user.id] = replace(known, preferences=choices)
            for channel, address in set(user.profile.every_address()) - set(known.profile.every_address()):
                opt_outs.keep_for_address(tx, runtime.keyring, channel, address, off)
    users.save(tx, list(changed.values()))
    users.record_choices(tx, [(user_id, choice) for user_id, choice in history if user_id in changed])
    return len(changed)


def _add_scoped_choices(tx: Transaction, theirs: Sequence[Scoped]) -> int:
    people, changed = users.to_change(tx, {each.user_id for each in theirs}), list[Scoped]()
    ours = scoped_choices.whole(tx, [each.scope for each in theirs])
    for each in theirs:
        own = ours[each.scope]
        if each.user_id in people and (choices := standing(own.preferences + each.preferences)) != own.preferences:
            changed.append(replace(each, preferences=choices))
    scoped_choices.save(tx, changed)
    return len(changed)


def _suppress(tx: Transaction, theirs: Sequence[Suppression]) -> int:
    keys = [each.key for each in theirs]
    before = suppressions.by_key(tx, keys)
    suppressions.add(tx, theirs)
    return sum(each != before.get(key) for key, each in suppressions.by_key(tx, keys).items())
