"""Users from a file, for teams that move in from another system."""

from msgspec.structs import replace

from tidings.features.campaigns.audiences import unpublished
from tidings.features.campaigns.enrolment import Enrolment
from tidings.features.campaigns.rows import FIELDS, PEOPLE, Person, PersonParser
from tidings.features.campaigns.uploads import Upload, Written, reading
from tidings.model.campaigns import ImportReport
from tidings.model.time import Instant
from tidings.model.users import Profile, UserChanges
from tidings.recipients.profiles import Roster
from tidings.runtime.runtime import Runtime
from tidings.tables import Column

CHUNK = 250


async def import_users(runtime: Runtime, upload: Upload) -> ImportReport:
    async with reading(upload, PEOPLE) as file:
        parser = PersonParser(runtime.settings, file.table.columns, runtime.clock.now(), needs_every_cell=False)
        # An audience that is never published tells which users the file has named already.
        async with unpublished(runtime, None, []) as seen:
            return await file.load(runtime, parser.parse, _Setting(runtime, seen.id, parser.others).write, CHUNK)


class _Setting(Enrolment):
    def __init__(self, runtime: Runtime, audience_id: int, columns: list[Column]) -> None:
        super().__init__(runtime, audience_id)
        self._attributes = [(at, each) for at, each in enumerate(columns) if each.meaning in ("attribute", "status")]

    def apply(self, roster: Roster, person: Person, now: Instant, written: Written) -> None:
        stored, cells = roster.users.get(person.id), person.cells or []
        before = stored.profile if stored else Profile()
        filled = [(column, cells[at]) for at, column in self._attributes if cells[at]]
        # A field that the file only repeats stays whose it was.
        fields = {
            name: new for name in FIELDS if (new := getattr(person.profile, name)) and new != getattr(before, name)
        }
        user = roster.change(person.id, UserChanges(attributes={each.name: cell for each, cell in filled}, **fields))
        notations = (user.profile.cells or {}) | {each.name: each.notation for each, _ in filled if each.notation}
        profile = replace(user.profile, uploaded=(*user.profile.uploaded, *fields), cells=notations or None)
        roster.users[person.id] = replace(user, profile=profile)
