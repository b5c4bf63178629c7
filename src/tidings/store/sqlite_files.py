"""Work on the SQLite store as files: copying it while it runs, and putting a copy back."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import apsw

from tidings.model.problems import Invalid
from tidings.store import schema


def back_up(store: Path, target: Path) -> None:
    """One snapshot, without the free pages. Writers carry on meanwhile."""
    if not store.exists():
        raise Invalid(f"There is no store at {store}. Check `store.url`, and --config.")
    with _new_file(target) as partial, closing(apsw.Connection(str(store), flags=apsw.SQLITE_OPEN_READWRITE)) as file:
        file.set_busy_timeout(5000)
        file.execute("VACUUM INTO ?", (str(partial),))
        _check(partial)


def restore(backup: Path, store: Path) -> None:
    # SQLite would apply a log that was left behind to the restored file.
    for suffix in ("", "-wal", "-shm"):
        if (found := Path(f"{store}{suffix}")).exists():
            raise Invalid(f"{found} is in the way. Stop Tidings, and move it aside with any -wal and -shm beside it.")
    with _new_file(store) as partial:
        shutil.copyfile(backup, partial)
        _check(partial)


@contextmanager
def _new_file(target: Path) -> Iterator[Path]:
    """Readable by its owner alone, and under its name only once it is whole and on disk."""
    if target.exists():
        raise Invalid(f"{target} exists already. Name a new file.")
    try:
        with tempfile.TemporaryDirectory(prefix=f".{target.name}.", dir=target.parent) as folder:
            partial = Path(folder, "partial")
            partial.touch(mode=0o600)
            yield partial
            _sync(partial)
            partial.rename(target)
        _sync(target.parent)
    except (OSError, apsw.Error) as error:
        raise Invalid(f"Cannot write {target}: {error}. Nothing was changed.") from None


def _check(path: Path) -> None:
    try:
        with closing(apsw.Connection(str(path))) as file:
            [(verdict,)] = file.execute("PRAGMA quick_check(1)").fetchall()
            version = file.execute("SELECT max(version) FROM migrations").get
    except (apsw.NotADBError, apsw.CorruptError, apsw.SQLError) as error:
        verdict = str(error)
    if verdict != "ok":
        raise Invalid(f"The copy is not a whole Tidings store ({verdict}). Use another.")
    if version > len(schema.migrations()):
        raise Invalid(f"The store is at version {version}, which this release does not know. Upgrade Tidings.")


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
