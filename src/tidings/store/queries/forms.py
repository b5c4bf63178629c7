"""What operators have typed into the console's long forms. Each key sees only its own."""

from msgspec import Struct
from msgspec.structs import asdict

from tidings.model.time import Instant
from tidings.store.database import Transaction

MAX_FORMS = 100  # For each key.


class Form(Struct, kw_only=True):
    key_id: int
    id: str
    fields: dict[str, str]
    template: str | None = None  # Its name, where the form is the editor's.
    unsaved: bool = True
    submitted_from: str = ""  # The page that last submitted it.


class Unsaved(Struct):
    id: str
    template: str
    at: Instant


def keep(tx: Transaction, form: Form, *, unless_submitted_from: str | None = None) -> None:
    tx.run(
        """INSERT INTO console_forms (key_id, id, fields, template, unsaved, submitted_from, at)
           VALUES (:key_id, :id, :fields, :template, :unsaved, :submitted_from, :now)
           ON CONFLICT (key_id, id) DO UPDATE SET fields = excluded.fields, unsaved = excluded.unsaved,
               template = coalesce(excluded.template, console_forms.template), at = excluded.at,
               submitted_from = excluded.submitted_from
           WHERE console_forms.submitted_from <> :page OR :page = ''""",
        **asdict(form),
        now=tx.now,
        page=unless_submitted_from or "",
    )
    sql = """DELETE FROM console_forms WHERE key_id = :key AND at <
             (SELECT at FROM console_forms WHERE key_id = :key ORDER BY at DESC LIMIT 1 OFFSET :last)"""
    tx.run(sql, key=form.key_id, last=MAX_FORMS - 1)


def get(tx: Transaction, key_id: int, id: str) -> Form | None:
    return tx.one(Form, "SELECT * FROM console_forms WHERE key_id = :key AND id = :id", key=key_id, id=id)


def latest_for(tx: Transaction, key_id: int, template: str) -> Form | None:
    sql = "SELECT * FROM console_forms WHERE key_id = :key AND template = :template ORDER BY at DESC LIMIT 1"
    return tx.one(Form, sql, key=key_id, template=template)


def unsaved(tx: Transaction, key_id: int) -> list[Unsaved]:
    """The editor's, newest first."""
    sql = """SELECT id, template, at FROM console_forms
             WHERE key_id = :key AND unsaved AND template IS NOT NULL ORDER BY at DESC"""
    return tx.all(Unsaved, sql, key=key_id)


def discard(tx: Transaction, key_id: int, id: str) -> None:
    tx.run("DELETE FROM console_forms WHERE key_id = :key AND id = :id", key=key_id, id=id)


def prune(tx: Transaction, before: Instant) -> None:
    tx.run("DELETE FROM console_forms WHERE at < :before", before=before)
