"""Keeps SQLite's write-ahead log short, without holding up the writer while it is copied into the store.

The log starts over only if a transaction finds all of it copied. So a thread copies the bulk while the writer carries
on, and the writer then copies what it has added meanwhile. Nothing newer than a reader's snapshot can be copied, so
a long reader, such as a backup, leaves a long log. That too is the thread's work: the writer never copies, or waits
for, more than an ordinary log's worth.

A sync of the store that fails is final. The system may have dropped the pages that it could not write, and reports
that only once, so a second sync would succeed without them. SQLite has counted them as copied, and would then start
the log over, which holds their only copy. So after such a failure nothing is copied, read or written, and the log is
left on disk. The next process to open the store alone copies all of it again.
"""

import ctypes
import errno
import os
import sys
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

import apsw
import structlog

log = structlog.get_logger()

FULL = 8000  # Pages. At twice as many, the writer waits for the thread.
PASSES = 2  # The second copies what was written during the first, and so leaves the writer far less.
WAIT_MILLISECONDS = 50  # For readers, while the log is emptied. Writers wait for as long.
YIELD_SECONDS = 0.01
CUT_BYTES = 32 * 2**20  # Writers wait while the file is cut, and freeing this much takes some 20 ms.
PIECE_BYTES = 8 * 2**20

_CORES = os.sched_getaffinity(0) if sys.platform == "linux" else set()  # Before any are given up to a sidecar.


class Log:
    def __init__(self, store: Path) -> None:
        self.sync_error: Exception | None = None
        self._store = store
        self._thread = ThreadPoolExecutor(1, "tidings-log", initializer=_leave_the_writers_cores)
        self._file: apsw.Connection | None = None
        self._copying: Future[int | None] | None = None
        self._began_at = 0  # The log's length when that copy began.
        self._copied = 0  # How much of the log had been copied by then.
        self._is_failing = False

    def after_commit(self, writer: apsw.Connection, schema: str, pages: int) -> int:
        if pages < max(FULL, self._began_at):  # It is short, or has started over.
            self._copying, self._began_at, self._copied = None, 0, 0
        elif self._copying is None:
            self._begin_copying(pages)
        elif self._has_copied(self._copying, pages):
            copied = self._copying.result()
            # If the thread has failed, a pause of the writer is better than a log that fills the disk.
            if copied is None or pages - copied <= 2 * FULL:
                with self._reporting():  # The commit stands, and the next will try again.
                    self._checkpoint(writer, "PASSIVE")
            elif pages >= self._began_at + FULL // 8:
                self._copied = copied
                self._begin_copying(pages)
        return apsw.SQLITE_OK

    def empty(self) -> Future[bool]:
        """Old pages stay in the log until it is cut to nothing. False if a reader or writer was in the way."""
        return self._thread.submit(self._empty)

    def close(self) -> None:
        self._thread.shutdown()
        if self._file:
            self.close_connection(self._file)

    def close_connection(self, connection: apsw.Connection) -> None:
        """The last one to close would otherwise take the log for copied, and delete it."""
        if self.sync_error:
            connection.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
        connection.close()

    def _begin_copying(self, pages: int) -> None:
        self._copying, self._began_at = self._thread.submit(self._try_to_copy), pages

    def _has_copied(self, copying: Future[int | None], pages: int) -> bool:
        """A writer that outruns the thread waits for it, or only gives way a little if the copy is a long one."""
        if pages >= self._began_at + FULL:
            wait([copying], YIELD_SECONDS if self._began_at - self._copied > 2 * FULL else None)
        return copying.done()

    def _try_to_copy(self) -> int | None:
        with self._reporting():
            return self._copy_the_bulk()
        return None

    def _copy_the_bulk(self) -> int:
        """Returns how many pages of the log are now in the store."""
        for _ in range(PASSES):
            _, _, copied = self._checkpoint(self._connection(), "PASSIVE")
            self._sync(gently=copied > 2 * FULL)
        return copied

    def _empty(self) -> bool:
        with self._reporting():
            if self._log_bytes() > CUT_BYTES:
                self._copy_the_bulk()
            # What is left is copied while writers wait, even if the reader that was in its way has just ended.
            is_busy, pages, copied = self._checkpoint(self._connection(), "PASSIVE")
            if is_busy or pages - copied > FULL:
                return False
            while (size := self._log_bytes()) > 2 * CUT_BYTES:
                if not self._cut(size):
                    return False
            is_busy, _, _ = self._checkpoint(self._connection(), "TRUNCATE")
            return not is_busy
        return False

    def _cut(self, size: int) -> bool:
        """SQLite cuts the file to a connection's limit when that one's commit starts the log over."""
        file = self._connection()
        file.pragma("journal_size_limit", size - CUT_BYTES)
        self._checkpoint(file, "RESTART")
        file.pragma("user_version", 0)  # A commit that changes nothing.
        time.sleep(YIELD_SECONDS)
        return self._log_bytes() < size

    def _checkpoint(self, connection: apsw.Connection, mode: str) -> tuple[int, int, int]:
        """Returns whether another connection was in the way, the log's pages, and how many of them are copied."""
        if self.sync_error:
            return True, 0, 0
        try:
            result: tuple[int, int, int] = connection.execute(f"PRAGMA wal_checkpoint({mode})").get
        except apsw.IOError as error:
            if error.extendedresult == apsw.SQLITE_IOERR_FSYNC:  # type: ignore[attr-defined]
                self.sync_error = error
            raise
        return result

    def _sync(self, *, gently: bool) -> None:
        """SQLite would leave this to whoever copies the last page."""
        descriptor = self._descriptor
        try:
            if gently:
                _write_out_in_pieces(descriptor)
            os.fsync(descriptor)
        except OSError as error:
            self.sync_error = error
            raise

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        """Logs a failure, once for each run of them, and goes on after the block."""
        try:
            yield
        except apsw.BusyError:
            pass
        except (OSError, apsw.Error) as error:
            if error is self.sync_error:
                log.critical("store_sync_failed", exc_info=error)
            elif not self._is_failing:
                log.error("store_log_not_copied", exc_info=error)
            self._is_failing = True
        else:
            self._is_failing = False

    def _connection(self) -> apsw.Connection:
        """Kept open, since a new descriptor is not told of a failed write that another has been told of."""
        if self._file is None:
            self._file = apsw.Connection(str(self._store), flags=apsw.SQLITE_OPEN_READWRITE)
            self._file.set_busy_timeout(WAIT_MILLISECONDS)
            self._file.wal_autocheckpoint(0)
        return self._file

    def _log_bytes(self) -> int:
        return Path(f"{self._store.resolve()}-wal").stat().st_size

    @cached_property
    def _descriptor(self) -> int:
        """Never closed, since that would drop every lock that SQLite holds on the store in this process."""
        return os.open(self._store, os.O_RDWR)


def _write_out_in_pieces(descriptor: int) -> None:
    """One sync of 700 MB fills the disk's queue, and the writer's next commit would wait half a second behind it."""
    if sys.platform == "linux":
        write_out, and_wait = ctypes.CDLL(None, use_errno=True).sync_file_range, 7  # All three of its flags.
        for start in range(0, os.fstat(descriptor).st_size, PIECE_BYTES):
            if write_out(descriptor, ctypes.c_int64(start), ctypes.c_int64(PIECE_BYTES), and_wait):
                if (code := ctypes.get_errno()) in (errno.ENOSYS, errno.EPERM):  # A sandbox does not offer it.
                    return
                raise OSError(code, os.strerror(code))  # The sync would not be told again.


def _leave_the_writers_cores() -> None:
    if _CORES and (others := _CORES - os.sched_getaffinity(0)):
        with suppress(OSError):
            os.sched_setaffinity(0, others)
