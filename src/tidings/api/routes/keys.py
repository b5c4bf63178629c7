"""API keys."""

from msgspec.structs import asdict

from tidings.api.http.access import ADMIN, Gate
from tidings.api.http.paging import Paging
from tidings.api.http.routing import Call, Routes
from tidings.model.ids import parse_id, public_id
from tidings.model.keys import ApiKey, Scope
from tidings.model.parsing import Input
from tidings.model.problems import NotFound
from tidings.model.time import to_datetime
from tidings.model.views import KeyView, NewKeyView, Page
from tidings.store.queries import keys

routes = Routes("Keys")


class NewKey(Input):
    name: str
    scope: Scope


@routes("POST /v1/keys", ADMIN, status=201)
async def create_key(call: Call, body: NewKey) -> NewKeyView:
    """Create a key. This reply is the only place where it is ever shown."""
    key, token = await call.runtime.db.write(lambda tx: keys.create(tx, body.name, body.scope))
    return NewKeyView(**asdict(describe(key)), key=token)


@routes("GET /v1/keys", ADMIN)
async def list_keys(call: Call, query: Paging) -> Page[KeyView]:
    """List keys, revoked ones too."""
    return query.page_of([describe(key) for key in await call.runtime.db.read(keys.every)])


@routes("DELETE /v1/keys/{id}", ADMIN)
async def revoke_key(call: Call, id: str) -> None:
    """Revoke a key. Other processes stop taking it within a second."""
    if not await call.runtime.db.write(lambda tx: keys.revoke(tx, parse_id("key", id) or 0, tx.now)):
        raise NotFound(f"There is no key {id[:100]!r}. List the keys for their ids.")
    gate: Gate = call.request.app.state.gate
    gate.forget_keys()


def describe(key: ApiKey) -> KeyView:
    revoked_at = None if key.revoked_at is None else to_datetime(key.revoked_at)
    return KeyView(public_id("key", key.id), key.name, key.scope, key.hint, to_datetime(key.created_at), revoked_at)
