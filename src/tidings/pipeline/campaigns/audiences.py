"""Makes audiences, from a file or from a kind's subscribers, and clears away those that are discarded."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial

from msgspec.structs import replace

from tidings.model.campaigns import Audience, AudienceView, Member, RowProblem, Subscribers
from tidings.model.ids import parse_id, public_id
from tidings.model.problems import Conflict, Invalid, NotFound, Unavailable
from tidings.model.time import MINUTE, Instant, to_datetime
from tidings.model.users import Profile, User
from tidings.pipeline.campaigns.rows import FIELDS, PEOPLE, Person, PersonParser, identify
from tidings.pipeline.campaigns.uploads import Checkpoint, Upload, Written, reading
from tidings.pipeline.core import Core
from tidings.pipeline.kinds import Kinds
from tidings.pipeline.loop import Loop
from tidings.pipeline.recipients.profiles import Roster, check_channel
from tidings.pipeline.writing.authoring import check_kind
from tidings.rendering import RESERVED
from tidings.rules.consent import objection
from tidings.store import Transaction, audiences, campaigns, users

CHUNK = 1000
SWEEP = 2000
PATIENCE = 5 * MINUTE  # An import that has written nothing for this long has died.

_NOTHING = Profile()
_UNKNOWN = "There is no user with this `id`. Create them first, or give the row an `email` or a `phone`."


async def from_file(core: Core, upload: Upload, name: str | None) -> AudienceView:
    async with reading(upload, PEOPLE) as file:
        parser = PersonParser(core.settings, file.table.columns)
        if taken := RESERVED.intersection(parser.others):
            detail = f"The column `{min(taken)}` has a name that every template has already. Rename it."
            raise Invalid(detail + " The column that names users is `id`." * ("user" in taken), code="bad_file")
        async with unpublished(core, name, parser.others) as audience:
            report = await file.load(core, parser.parse, partial(enrol, audience.id, _fill), CHUNK)
            audience.duplicates, audience.invalid = report.duplicates, report.invalid
            audience.problems = report.problems
            await upload.checkpoint()
            return await core.db.write(lambda tx: _publish(tx, audience), "bulk")


async def from_subscribers(core: Core, request: Subscribers, checkpoint: Checkpoint) -> AudienceView:
    check_kind(core.settings, request.subscribed_to, "subscribed_to")
    if request.channel:
        check_channel(core.settings, request.channel, "channel", configured=True)
    async with unpublished(core, request.name, []) as audience:
        after: str | None = ""
        while after is not None:
            await checkpoint()
            work = partial(_add_subscribers, core=core, id=audience.id, request=request, after=after)
            after = await core.db.write(work, "bulk")
        return await core.db.write(lambda tx: _publish(tx, audience), "bulk")


@asynccontextmanager
async def unpublished(core: Core, name: str | None, variables: list[str]) -> AsyncIterator[Audience]:
    """A new audience, which is discarded unless it has been published by the end."""
    audience = await core.db.write(lambda tx: audiences.begin(tx, name, variables, tx.now + PATIENCE), "bulk")

    def discard(tx: Transaction) -> None:
        if audiences.get(tx, audience.id) is None:
            audiences.discard(tx, audience.id)

    try:
        yield audience
    finally:
        with suppress(Unavailable):  # Then it lapses by itself.
            await core.db.write(discard, "bulk")


def enrol(id: int, apply: Callable[[Roster, Person, Instant], None], tx: Transaction, rows: list[Person]) -> Written:
    """Add each row's user to an audience, and `apply` the row to them. Of rows for one user, the first counts."""
    _keep(tx, id)
    people, problems = identify(tx, rows)
    roster = Roster(tx, [person.id for person in people])
    seen = {member.user_id for member in audiences.among(tx, id, list(roster.users))}
    members, now = [], tx.now
    for person in people:
        if person.id in seen:
            continue
        try:
            apply(roster, person, now)
        except Invalid as problem:
            problems.append(RowProblem(person.line, problem.detail))
            continue
        seen.add(person.id)
        members.append(Member(person.id, person.line, person.cells))
    roster.save()
    audiences.add_members(tx, id, members)
    return Written(len(members), len(rows) - len(members) - len(problems), problems)


def get(tx: Transaction, text: str, *, to_change: bool = False) -> Audience:
    if audience := audiences.get(tx, parse_id("aud", text) or 0, to_change=to_change):
        return audience
    raise NotFound(f"There is no audience {text[:100]!r}. GET /v1/audiences lists them.", code="unknown_audience")


def delete(tx: Transaction, text: str) -> None:
    audience = get(tx, text, to_change=True)
    if id := campaigns.first_to(tx, audience.id):
        detail = f"The campaign {public_id('cmp', id)} needs this audience. Both go once `store.retention` has passed."
        raise Conflict(detail, code="audience_in_use")
    audiences.discard(tx, audience.id)


def describe(found: Sequence[Audience]) -> list[AudienceView]:
    return [
        AudienceView(
            id=public_id("aud", each.id),
            name=each.name,
            size=each.size,
            duplicates=each.duplicates,
            invalid=each.invalid,
            problems=each.problems,
            variables=each.variables,
            created_at=to_datetime(each.created_at),
        )
        for each in found
    ]


class Sweeper(Loop):
    poll = MINUTE

    def __init__(self, core: Core) -> None:
        super().__init__(core, audiences.DISCARDED)

    async def step(self) -> Instant | None:
        if (id := await self.core.db.read(audiences.next_discarded, "bulk")) is None:
            return None
        await self.core.db.write(lambda tx: audiences.sweep(tx, id, SWEEP), "bulk")
        return 0


def _fill(roster: Roster, person: Person, now: Instant) -> None:
    user, given = roster.users.get(person.id), person.profile
    if user is None:
        if given == _NOTHING:
            raise Invalid(_UNKNOWN)
        roster.users[person.id] = User(person.id, given, [], now)
    elif user.profile != given:
        gaps = {name: value for name in FIELDS if (value := getattr(given, name)) and not getattr(user.profile, name)}
        if gaps:
            roster.users[person.id] = replace(user, profile=replace(user.profile, **gaps))


def _add_subscribers(tx: Transaction, core: Core, id: int, request: Subscribers, after: str) -> str | None:
    """Returns the last user looked at, or None after the last of all."""
    _keep(tx, id)
    channels = [request.channel] if request.channel else core.settings.channels
    name, kinds = core.settings.kind_name(request.subscribed_to), Kinds(tx, core.settings)
    kind = kinds.rules(name)
    found = [kinds.user(each) for each in users.find(tx, email=None, phone=None, after=after, limit=CHUNK)]
    willing = [user for user in found if any(not objection(user.preferences, name, kind, each) for each in channels)]
    still_there = users.to_change(tx, [user.id for user in willing])  # An erasure must not miss these members.
    audiences.add_members(tx, id, [Member(user_id) for user_id in still_there])
    return found[-1].id if len(found) == CHUNK else None


def _publish(tx: Transaction, audience: Audience) -> AudienceView:
    _keep(tx, audience.id)
    audiences.publish(tx, audience)
    return describe([get(tx, public_id("aud", audience.id))])[0]


def _keep(tx: Transaction, id: int) -> None:
    if not audiences.keep(tx, id, tx.now + PATIENCE):
        raise Unavailable("The import stood still for too long, and was given up. Send it again.")
