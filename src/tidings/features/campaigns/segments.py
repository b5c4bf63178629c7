"""Finds the users of a segment, to count them or to make an audience of them.

Users are read and judged on a reader, a page at a time. The writer is only handed the ids of those who match.
"""

from collections import Counter
from collections.abc import AsyncIterator
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from tidings.config import Settings
from tidings.features.campaigns.audiences import publish, unpublished
from tidings.features.campaigns.enrolment import keep_alive
from tidings.features.campaigns.uploads import Checkpoint
from tidings.features.campaigns.where import ATTRIBUTE, Condition, parse_where
from tidings.model.campaigns import AudienceView, FileReport, FileWarning, Member
from tidings.model.problems import Invalid, suggest
from tidings.model.segments import SampledUser, Segment, SegmentPreview
from tidings.model.tenants import tenant_id
from tidings.model.time import to_text
from tidings.model.users import ChoiceScope, User
from tidings.recipients.profiles import check_channel
from tidings.recipients.tenants import known_tenant
from tidings.rules.consent import is_muted, objection
from tidings.runtime.kinds import Kinds, check_kind
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import audiences, scoped_choices, topics, users

PAGE = 1000
WRITE = 2000  # Members are written once so many have been found,
WRITE_AFTER = 50_000  # or so many users looked at, since an audience that is not written to is given up.
SAMPLE = 10
MAX_WARNINGS = 20
MAX_NAMES = 10_000  # Of attributes, to suggest one from.


class _Page(Struct):
    checked: int
    last_id: str
    matches: list[User]
    near_misses: Counter[tuple[str, str]]  # Users, by key and detail.


async def preview(runtime: Runtime, segment: Segment, checkpoint: Checkpoint) -> SegmentPreview:
    search, size, sample = await _Search.checked_for(runtime, segment, checkpoint), 0, list[User]()
    async for matches in search.pages():
        size += len(matches)
        sample += matches[: SAMPLE - len(sample)]
    return SegmentPreview(size, search.checked, [_sampled(each, search.conditions) for each in sample], search.warnings)


async def make_audience(runtime: Runtime, segment: Segment, checkpoint: Checkpoint) -> AudienceView:
    search = await _Search.checked_for(runtime, segment, checkpoint)
    async with unpublished(runtime, segment.name, []) as audience:
        found, written_at = list[str](), 0
        async for matches in search.pages():
            found += [user.id for user in matches]
            if len(found) >= WRITE or search.checked >= written_at + WRITE_AFTER:
                await runtime.db.write(partial(_add_members, id=audience.id, user_ids=found), "bulk")
                found, written_at = [], search.checked
        await runtime.db.write(partial(_add_members, id=audience.id, user_ids=found), "bulk")
        report = replace(FileReport.of_nothing(), warnings=search.warnings)
        return await runtime.db.write(lambda tx: publish(tx, audience.id, report, []), "bulk")


def candidates(tx: Transaction, segment: Segment, after: str, limit: int) -> list[User]:
    """The next users to ask its conditions about, in the order of their ids. An empty page is the last."""
    if segment.topic is None:
        return users.find(tx, email=None, phone=None, after=after, limit=limit)
    known_tenant(tx, segment.tenant)
    ids = [each.user_id for each in topics.subscribers(tx, tenant_id(segment.tenant), segment.topic, after, limit)]
    if not ids and not after:
        raise Invalid(
            f"`topic`: {segment.topic!r} has no subscribers. Check its name and its `tenant`.", code="unknown_topic"
        )
    return sorted(users.by_id(tx, ids).values(), key=lambda user: user.id)


class _Search:
    def __init__(self, runtime: Runtime, segment: Segment, checkpoint: Checkpoint) -> None:
        self._db, self._settings, self._segment, self._checkpoint = runtime.db, runtime.settings, segment, checkpoint
        _check(self._settings, segment)
        self.conditions = parse_where(segment.where or {}, self._settings.defaults)
        self.checked = 0
        self._near_misses: Counter[tuple[str, str]] = Counter()

    @classmethod
    async def checked_for(cls, runtime: Runtime, segment: Segment, checkpoint: Checkpoint) -> "_Search":
        search = cls(runtime, segment, checkpoint)
        await _check_keys(runtime, search.conditions, checkpoint)
        return search

    async def pages(self) -> AsyncIterator[list[User]]:
        after = ""
        while page := await self._db.read(partial(self._read, after=after), "bulk"):
            await self._checkpoint()
            after, self.checked = page.last_id, self.checked + page.checked
            self._near_misses += page.near_misses
            yield page.matches

    @property
    def warnings(self) -> list[FileWarning]:
        return [
            FileWarning(f"{detail} This concerns {count:,} user{'s' * (count > 1)}.", key, count)
            for (key, detail), count in self._near_misses.most_common(MAX_WARNINGS)
        ]

    def _read(self, tx: Transaction, after: str) -> _Page | None:
        if not (found := candidates(tx, self._segment, after, PAGE)):
            return None
        page = _Page(len(found), found[-1].id, [], Counter())
        for user in self._subscribed(tx, self._not_muting(tx, found)):
            if not user.erasing and self._holds(user, page.near_misses):
                page.matches.append(user)
        return page

    def _not_muting(self, tx: Transaction, found: list[User]) -> list[User]:
        if (topic := self._segment.topic) is None:
            return found
        scopes = [ChoiceScope(user.id, tenant_id(self._segment.tenant), topic) for user in found]
        muting = {scope.user_id for scope, mutes in scoped_choices.standing(tx, scopes).items() if is_muted(mutes)}
        return [user for user in found if user.id not in muting]

    def _subscribed(self, tx: Transaction, found: list[User]) -> list[User]:
        segment, settings = self._segment, self._settings
        if segment.subscribed_to is None:
            return found
        channels = [segment.channel] if segment.channel else settings.channels
        name, kinds = settings.kind_name(segment.subscribed_to), Kinds(tx, settings)
        kind = kinds.rules(name)
        known = map(kinds.user, found)
        return [user for user in known if any(not objection(user.preferences, name, kind, each) for each in channels)]

    def _holds(self, user: User, near_misses: Counter[tuple[str, str]]) -> bool:
        """A near miss is counted only for a user whom nothing else rules out."""
        all_hold, theirs = True, []
        for condition in self.conditions:
            holds, near_miss = condition.verdict(user)
            if near_miss:
                all_hold &= holds
                theirs.append((condition.key, near_miss))
            elif not holds:
                return False
        if theirs:
            near_misses.update(theirs)
        return all_hold


def _check(settings: Settings, segment: Segment) -> None:
    if segment.where is None and segment.subscribed_to is None and segment.topic is None:
        raise Invalid('Give `where`, `topic` or `subscribed_to`. For every user, give `"where": {}`.')
    if segment.tenant is not None and segment.topic is None:
        raise Invalid("`tenant` says whose `topic` is meant. Users are shared by all tenants, so give a `topic` too.")
    if segment.subscribed_to:
        check_kind(settings, segment.subscribed_to, "subscribed_to")
    elif segment.channel:
        raise Invalid("`channel` says where they must be subscribed. Give `subscribed_to` too, or leave it out.")
    if segment.channel:
        check_channel(settings, segment.channel, "channel", configured=True)


async def _check_keys(runtime: Runtime, conditions: list[Condition], checkpoint: Checkpoint) -> None:
    """Refuses a key that no user at all has. It reads only until it has met each, which is mostly one page."""
    unmet, names = [each for each in conditions if each.key != "created_at"], set[str]()

    def look(tx: Transaction, after: str) -> str | None:
        found = users.find(tx, email=None, phone=None, after=after, limit=PAGE)
        unmet[:] = [each for each in unmet if all(each.value_of(user) is None for user in found)]
        for user in found:
            if unmet and len(names) < MAX_NAMES:
                names.update(name for name, value in user.profile.attributes.items() if value is not None)
        return found[-1].id if found else None

    after: str | None = ""
    while unmet and after is not None:
        await checkpoint()
        after = await runtime.db.read(partial(look, after=after), "bulk")
    if unmet:
        key, attribute = unmet[0].key[:100], unmet[0].attribute
        fix = suggest(attribute, names).replace("`", f"`{ATTRIBUTE}", 1) if attribute else "Set it on your users first."
        raise Invalid(f"`where`: no user has `{key}`. {fix}", code="unknown_key")


def _add_members(tx: Transaction, id: int, user_ids: list[str]) -> None:
    keep_alive(tx, id)
    # Under the users' locks, so that an erasure either comes first or finds these members.
    audiences.add_members(tx, id, [Member(each) for each in users.still_there(tx, user_ids)])


def _sampled(user: User, conditions: list[Condition]) -> SampledUser:
    values = {
        each.key: to_text(user.created_at) if each.key == "created_at" else each.value_of(user) for each in conditions
    }
    return SampledUser(user.id, user.profile.name, user.profile.email, user.profile.phone, values)
