"""The table `tidings_outbox` in the caller's database. Its SQL is plain, since that may be of any make."""

from collections.abc import Collection, Mapping, Sequence
from hashlib import sha256
from typing import Any, NamedTuple, Protocol
from uuid import uuid4

import msgspec

from tidings.client.batches import PART_BYTES
from tidings.client.connection import encode, on_the_wire
from tidings.model.notifications import SendRequest
from tidings.model.parsing import decode
from tidings.model.problems import Problem, TooLarge

TABLE = "tidings_outbox"
INDEX = "tidings_outbox_recipient"  # On `recipient` and `retry_at`.
RECIPIENT_LENGTH = 32


class DatabaseFailed(Problem):
    """The caller's database, not the store."""

    status, code = 503, "database_failed"

    def __init__(self, error: BaseException) -> None:
        cause = str(error).strip().partition("\n")[0]  # Further lines may quote a row.
        super().__init__(f"Cannot use the table {TABLE} ({cause}). Check the database, and that it has been migrated.")


class Execute(Protocol):
    def __call__(self, sql: str, /, **values: object) -> Sequence[Sequence[Any]]:
        """Runs and commits one statement, whose values are written `:name`. Raises DatabaseFailed."""


class NewRow(NamedTuple):
    idempotency_key: str
    columns: dict[str, object]


class Waiting(NamedTuple):
    id: int
    recipient: str
    size: int


class Refused(NamedTuple):
    id: int
    problem: str


def new_row(send: Mapping[str, Any]) -> NewRow:
    """Raises now for what is wrong on its face, such as a misspelt field, while the caller can still roll back."""
    key = send.get("idempotency_key") or uuid4().hex
    body = encode(on_the_wire(send) | {"idempotency_key": key})
    if len(body) > PART_BYTES:
        raise TooLarge("This send is over 16 MB. Make it smaller.")
    return NewRow(key, {"recipient": _recipient(decode(body, SendRequest)), "size": len(body), "body": body.decode()})


def _recipient(request: SendRequest) -> str:
    """Rows that share this keep their order."""
    user = getattr(request.user, "id", request.user)
    who = (request.topics and sorted(request.topics)) or request.to if user is None else str(user)
    return sha256(msgspec.json.encode(who, order="sorted")).hexdigest()[:RECIPIENT_LENGTH]


class Outbox:
    def __init__(self, execute: Execute) -> None:
        self._execute = execute

    def waiting(self, now: int, limit: int) -> list[Waiting]:
        """The oldest, but for the rows of a recipient who has one that is put off."""
        sql = f"""SELECT id, recipient, size FROM {TABLE} mine WHERE problem IS NULL
                  AND NOT EXISTS (SELECT 1 FROM {TABLE} WHERE recipient = mine.recipient AND retry_at > :now)
                  ORDER BY id LIMIT {limit:d}"""
        return [Waiting(*row) for row in self._execute(sql, now=now)]

    def bodies(self, ids: Collection[int]) -> dict[int, str]:
        sql = f"SELECT id, body FROM {TABLE} WHERE problem IS NULL AND {_among(ids)}"
        return {row[0]: row[1] for row in self._execute(sql)}

    def delete(self, ids: Collection[int]) -> None:
        if ids:
            self._execute(f"DELETE FROM {TABLE} WHERE {_among(ids)}")

    def put_off(self, ids: Collection[int], until: int) -> None:
        if ids:
            self._execute(f"UPDATE {TABLE} SET retry_at = :until WHERE problem IS NULL AND {_among(ids)}", until=until)

    def refuse(self, id: int, problem: str) -> None:
        self._execute(f"UPDATE {TABLE} SET problem = :problem, retry_at = NULL WHERE id = :id", problem=problem, id=id)

    def counts(self) -> tuple[int, int]:
        """How many rows wait, and how many were refused."""
        [(every, refused)] = self._execute(f"SELECT COUNT(*), COUNT(problem) FROM {TABLE}")
        return every - refused, refused

    def refused(self) -> list[Refused]:
        sql = f"SELECT id, problem FROM {TABLE} WHERE problem IS NOT NULL ORDER BY id"
        return [Refused(*row) for row in self._execute(sql)]

    def retry(self, ids: Collection[int] | None) -> None:
        """These refused rows, or all."""
        self._execute(f"UPDATE {TABLE} SET problem = NULL WHERE {_refused(ids)}")

    def discard(self, ids: Collection[int] | None) -> None:
        self._execute(f"DELETE FROM {TABLE} WHERE {_refused(ids)}")


def _among(ids: Collection[int]) -> str:
    return f"id IN ({', '.join(f'{id:d}' for id in ids)})"


def _refused(ids: Collection[int] | None) -> str:
    return "problem IS NOT NULL" + ("" if ids is None else f" AND {_among(ids)}")
