"""Users, their devices and their preferences."""

from functools import partial
from typing import Annotated, Any

from msgspec import Meta, Raw, Struct

from tidings.api.http.access import READ, SEND
from tidings.api.http.openapi import one_of
from tidings.api.http.paging import Paging
from tidings.api.http.routing import MB, Call, Routes
from tidings.api.routes.notifications import with_refusals
from tidings.model.addresses import parse_user_id
from tidings.model.ids import parse_id
from tidings.model.notifications import MAX_BATCH
from tidings.model.parsing import Input, decode
from tidings.model.problems import NotFound, Problem
from tidings.model.users import Choices, ImportedUser, NewDevice, UserChanges
from tidings.model.views import DeviceView, Page, PreferencesView, Refusal, SavedUser, UserView
from tidings.recipients import consent, lookup, people, profiles
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import users

routes = Routes("Users")

USERS_PER_TRANSACTION = 250


class UserBatch(Input):
    users: Annotated[list[ImportedUser], Meta(max_length=MAX_BATCH)]


class RawUserBatch(Input):
    users: Annotated[list[Raw], Meta(max_length=MAX_BATCH)]


class UserResults(Struct):
    results: list[Annotated[Any, one_of(SavedUser, Refusal)]]


class UserSearch(Paging):
    email: str | None = None
    phone: str | None = None


@routes("POST /v1/users/batch", SEND, max_body=32 * MB, batch_of=UserBatch)
async def put_users(call: Call, body: RawUserBatch) -> UserResults:
    """Create or change up to 1,000 users, with their preferences and devices."""
    runtime, results = call.runtime, []
    for start in range(0, len(body.users), USERS_PER_TRANSACTION):
        imported = [_parse_import(runtime, raw) for raw in body.users[start : start + USERS_PER_TRANSACTION]]
        results += await runtime.db.write(partial(people.import_users, runtime=runtime, imported=imported), "bulk")
    return UserResults(with_refusals(results))


@routes("GET /v1/users", READ)
async def list_users(call: Call, query: UserSearch) -> Page[UserView]:
    """List users by id, or find those with an email address or a phone number."""
    runtime = call.runtime
    email, phone = (typed and lookup.as_stored(runtime.settings, typed) for typed in (query.email, query.phone))

    def work(tx: Transaction) -> Page[UserView]:
        found = users.find(tx, email=email, phone=phone, after=query.last_name(), limit=query.fetch)
        return query.page(found, lambda user: user.id, lambda shown: people.describe_users(tx, runtime, shown))

    return await runtime.db.read(work)


@routes("PUT /v1/users/{id}", SEND)
async def put_user(call: Call, id: str, body: UserChanges) -> UserView:
    """Create a user, or set the fields given. Null clears a field."""
    parse_user_id(id, "id")
    profiles.parse_changes(call.runtime.settings, body)
    return await call.runtime.db.write(lambda tx: people.put_user(tx, call.runtime, id, body))


@routes("GET /v1/users/{id}", READ)
async def get_user(call: Call, id: str) -> UserView:
    """Read a user, with any suppressions of their addresses."""
    return await call.runtime.db.read(
        lambda tx: people.describe_users(tx, call.runtime, [profiles.get_user(tx, id)])[0]
    )


@routes("POST /v1/users/{id}/devices", SEND, status=201)
async def add_device(call: Call, id: str, body: NewDevice) -> DeviceView:
    """Register a device. Its token belongs to whoever registered it last."""
    profiles.parse_device(call.runtime.settings, body)
    return await call.runtime.db.write(lambda tx: people.add_device(tx, id, body))


@routes("GET /v1/users/{id}/devices", READ)
async def list_devices(call: Call, id: str, query: Paging) -> Page[DeviceView]:
    """List a user's devices."""
    return query.page_of(await call.runtime.db.read(lambda tx: people.list_devices(tx, id)))


@routes("DELETE /v1/users/{id}/devices/{device}", SEND)
async def delete_device(call: Call, id: str, device: str) -> None:
    """Remove a device, by its id."""
    if not await call.runtime.db.write(lambda tx: users.remove_device(tx, id, parse_id("dev", device) or 0)):
        raise NotFound(f"This user has no device {device[:100]!r}. List their devices for the ids.")


@routes("PUT /v1/users/{id}/preferences", SEND)
async def put_preferences(call: Call, id: str, body: Choices) -> PreferencesView:
    """Set the preferences given, leaving the others."""

    def work(tx: Transaction) -> PreferencesView:
        user = consent.set_preferences(tx, call.runtime, id, body.preferences, body.source or "api")
        return people.describe_preferences(tx, call.runtime, user)

    return await call.runtime.db.write(work)


@routes("GET /v1/users/{id}/preferences", READ)
async def get_preferences(call: Call, id: str) -> PreferencesView:
    """Read a user's preferences, with when and how each choice was made."""
    return await call.runtime.db.read(
        lambda tx: people.describe_preferences(tx, call.runtime, profiles.get_user(tx, id))
    )


def _parse_import(runtime: Runtime, raw: Raw) -> ImportedUser | Problem:
    try:
        people.parse_import(runtime.settings, user := decode(raw, ImportedUser), runtime.clock.now())
    except Problem as problem:
        return problem
    return user
