"""Work on the SQLite store as files: copying it while it runs, and putting a copy back."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from itertools import chain, count
from pathlib import Path

import apsw

from tidings.model.problems import Invalid
from tidings.store import schema


def back_up(store: Path, target: Path) -> None:
    """One snapshot, without the free pages. Writers carry on meanwhile."""
    if not store.exists():
        raise Invalid(f"There is no store at {store}. Check `store.url`, and --config.")
    if target.exists():
        raise Invalid(f"{target} exists already. Name a new file.")
    with _new_file(target) as partial, closing(apsw.Connection(str(store), flags=apsw.SQLITE_OPEN_READWRITE)) as file:
        file.set_busy_timeout(5000)
        file.execute("VACUUM INTO ?", (str(partial),))
        _check(partial)


@contextmanager
def restoring(backup: Path, store: Path, aside: Path) -> Iterator[Path]:
    """Yields a copy of the backup to work on. That then becomes the store, and any that was there moves `aside`."""
    if not store.exists() and (log := Path(f"{store}-wal")).exists():  # SQLite would apply it to the restored file.
        raise Invalid(f"{log} is in the way. Move it beside the store that it belongs to, as that name with -wal.")
    if store.exists() and store.samefile(backup):
        raise Invalid(f"{backup} is the store itself. Name a file that `tidings backup` made.")
    with _new_file(store) as partial:
        shutil.copyfile(backup, partial)
        _check(partial)
        yield partial
        if Path(f"{partial}-wal").exists():
            raise OSError("the disk did not take all of it")
        for suffix in ("-shm", "-wal", ""):
            with suppress(FileNotFoundError):
                Path(f"{store}{suffix}").rename(f"{aside}{suffix}")


@contextmanager
def alone_with(path: Path) -> Iterator[apsw.Connection]:
    """In a transaction. Fails if any other connection is open, even an idle one."""
    with closing(apsw.Connection(str(path), flags=apsw.SQLITE_OPEN_READWRITE)) as file:
        file.execute("PRAGMA locking_mode = exclusive; PRAGMA synchronous = full; BEGIN EXCLUSIVE").fetchall()
        yield file


def unused_name(path: Path) -> Path:
    """The path itself, or else the first that is free of those with a number after it."""
    names = chain([path], (Path(f"{path}-{number}") for number in count(2)))
    return next(name for name in names if not name.exists())


@contextmanager
def _new_file(target: Path) -> Iterator[Path]:
    """Readable by its owner alone, and under its name only once it is whole and on disk."""
    try:
        with tempfile.TemporaryDirectory(prefix=f".{target.name}.", dir=target.parent) as folder:
            partial = Path(folder, "partial").absolute()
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
