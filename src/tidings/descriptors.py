"""File descriptors: allowing the process enough, keeping some from its clients, and saying when they have run out.

Libraries report their lack as something else. The event loop drops the connection without a word, libcurl says that
it could not connect, and SQLite that it cannot open the database.
"""

import errno
import os
import resource
import time
from contextlib import suppress

import structlog

log = structlog.get_logger()

WANTED = 65_536
RESERVE = 1024  # For the store and for calls to providers. At most a quarter of the limit.
COMPLAIN_EVERY_SECONDS = 30

RUN_OUT = "Tidings has run out of file descriptors. Raise its limit (`ulimit -n`), or keep fewer connections open."

_complained_at = float("-inf")


def raise_limit() -> None:
    """The usual soft limit of 1,024 is for programs that call select(). The hard one is the operator's choice."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = WANTED if hard == resource.RLIM_INFINITY else min(WANTED, hard)
    if 0 <= soft < wanted:
        with suppress(ValueError, OSError):  # macOS may allow less than it says.
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def is_reserved(descriptor: int) -> bool:
    """Whether a client must not keep this new one. The system gives out the lowest free, so all below are in use."""
    limit = _limit()
    if is_too_high := limit != resource.RLIM_INFINITY and descriptor >= limit - min(RESERVE, limit // 4):
        _complain()
    return is_too_high


def have_run_out() -> bool:
    try:
        os.close(os.open(os.devnull, os.O_RDONLY))
    except OSError as error:
        if error.errno in (errno.EMFILE, errno.ENFILE):
            _complain()
            return True
    return False


def _limit() -> int:
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0]


def _complain() -> None:
    global _complained_at
    if (now := time.monotonic()) >= _complained_at + COMPLAIN_EVERY_SECONDS:
        _complained_at = now
        log.error("out_of_descriptors", limit=_limit())
