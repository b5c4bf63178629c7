"""Makes audiences, fills one from a file, and clears away those that are discarded."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress

from msgspec.structs import replace

from tidings.features.campaigns.enrolment import PATIENCE, Enrolment, keep_alive
from tidings.features.campaigns.rows import PEOPLE, Person, PersonParser
from tidings.features.campaigns.uploads import Upload, Written, reading
from tidings.model.addresses import address_key
from tidings.model.campaigns import Audience, AudienceView, FileReport, RowProblem
from tidings.model.cells import Notation
from tidings.model.ids import parse_id, public_id
from tidings.model.problems import Conflict, Invalid, NotFound, Unavailable
from tidings.model.time import MINUTE, Instant, to_datetime
from tidings.model.users import EVERY, Choice, Profile, User
from tidings.recipients.profiles import Roster
from tidings.rendering import RESERVED
from tidings.runtime.loop import Loop
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import audiences, campaigns
from tidings.tables import BadFile

CHUNK = 1000
SWEEP = 2000

_KEPT = "`{}` differs from the user's, which did not come from a file and stays. `overwrite` would replace it."
_REPLACED = "`{}` replaced the user's."
_UNKNOWN = "There is no user with this `id`. Create them first, or give the row an `email` or a `phone`."


async def from_file(runtime: Runtime, upload: Upload, name: str | None, *, overwrite: bool) -> AudienceView:
    async with reading(upload, PEOPLE) as file:
        parser = PersonParser(runtime.settings, file.table.columns, runtime.clock.now(), needs_every_cell=True)
        variables = [each.name for each in parser.others]
        if taken := RESERVED.intersection(variables):
            detail = f"The column `{min(taken)}` has a name that every template has already. Rename it."
            raise BadFile(detail + " The column that names users is `id`." * ("user" in taken))
        async with unpublished(runtime, name, variables) as audience:
            report = await file.load(runtime, parser.parse, _Filling(runtime, audience.id, overwrite).write, CHUNK)
            await upload.checkpoint()
            notations = [each.notation for each in parser.others]
            return await runtime.db.write(lambda tx: publish(tx, audience.id, report, notations), "bulk")


@asynccontextmanager
async def unpublished(runtime: Runtime, name: str | None, variables: list[str]) -> AsyncIterator[Audience]:
    """A new audience, which is discarded unless it has been published by the end."""
    audience = await runtime.db.write(lambda tx: audiences.begin(tx, name, variables, tx.now + PATIENCE), "bulk")

    def discard(tx: Transaction) -> None:
        if audiences.get(tx, audience.id) is None:
            audiences.discard(tx, audience.id)

    try:
        yield audience
    finally:
        with suppress(Unavailable):  # Then it lapses by itself.
            await runtime.db.write(discard, "bulk")


def publish(tx: Transaction, id: int, report: FileReport, notations: list[Notation | None]) -> AudienceView:
    keep_alive(tx, id)
    audiences.publish(tx, id, report, notations)
    return describe([get(tx, public_id("aud", id))])[0]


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
            variables=each.variables,
            created_at=to_datetime(each.created_at),
            **{name: getattr(each, name) for name in FileReport.__struct_fields__},
        )
        for each in found
    ]


class Sweeper(Loop):
    poll = MINUTE

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime, audiences.DISCARDED)

    async def step(self) -> Instant | None:
        if (id := await self.runtime.db.read(audiences.next_discarded, "bulk")) is None:
            return None
        await self.runtime.db.write(lambda tx: audiences.sweep(tx, id, SWEEP), "bulk")
        return 0


class _Filling(Enrolment):
    """A value from a file fills a gap, and replaces one from an earlier file. What a caller has set stays."""

    def __init__(self, runtime: Runtime, audience_id: int, overwrite: bool) -> None:
        super().__init__(runtime, audience_id)
        self._overwrite = overwrite

    def apply(self, roster: Roster, person: Person, now: Instant, written: Written) -> None:
        user, given = roster.users.get(person.id), person.profile
        if user is None:
            if not given.uploaded:
                raise Invalid(_UNKNOWN)
            roster.users[person.id] = User(person.id, given, [], now)
            return
        if user.profile != given:
            roster.users[person.id] = replace(user, profile=self._filled(user.profile, person, written))

    def is_barred_by(self, no: Choice, person: Person) -> bool:
        """An audience must not reach someone whose row says no, even where their preferences would let it."""
        return no.channel in (EVERY, "sms" if person.profile.phone and not person.profile.email else "email")

    def check(self, tx: Transaction, added: list[tuple[Person, User]], written: Written) -> None:
        emails = [(person, address_key("email", user.profile.email)) for person, user in added if user.profile.email]
        phones = [(person, user.profile.phone) for person, user in added if user.profile.phone]
        for column, what, pairs in ("email_key", "email address", emails), ("phone", "phone number", phones):
            if first := audiences.first_lines_of_shared(tx, self._id, column, [address for _, address in pairs]):
                detail = f"An earlier row's user has the same {what}, so it gets a message for each of them."
                later = (person for person, address in pairs if person.line > first.get(address, person.line))
                written.warnings += [RowProblem(person.line, detail) for person in later]

    def _filled(self, stored: Profile, person: Person, written: Written) -> Profile:
        given = person.profile
        new = {name: getattr(given, name) for name in given.uploaded if _differs(name, stored, given)}
        taken = [name for name in new if getattr(stored, name)]
        kept = [] if self._overwrite else [name for name in taken if name not in stored.uploaded]
        written.differing += bool(kept)
        written.warnings += [
            RowProblem(person.line, (_KEPT if name in kept else _REPLACED).format(name)) for name in taken
        ]
        new = {name: value for name, value in new.items() if name not in kept}
        return replace(stored, uploaded=tuple(dict.fromkeys((*stored.uploaded, *new))), **new)


def _differs(field: str, stored: Profile, given: Profile) -> bool:
    return address_key(field, getattr(stored, field) or "") != address_key(field, getattr(given, field))
