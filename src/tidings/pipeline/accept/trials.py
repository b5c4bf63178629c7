"""Runs what may be slow to render on threads of its own, so that it keeps no reader and no transaction waiting."""

import asyncio
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")

THREADS = 32  # Started as needed. Each of intake's queues uses one at most.
SWITCH_SECONDS = 0.0002

_USUAL_SWITCH_SECONDS = sys.getswitchinterval()
_rendering: set[int] = set()  # Threads.
_lock = threading.Lock()


class Trials:
    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(THREADS, "tidings-trial")

    async def run(self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._threads, sharing_the_gil()(work))


@contextmanager
def sharing_the_gil() -> Iterator[None]:
    """For a thread that runs Python without a pause.

    Any other must wait a whole switch interval for the GIL after each statement of SQL and each use of a socket.
    A login code takes a few hundred of those, which at the usual 5 ms is over a second.
    """
    with _lock:
        _rendering.add(threading.get_ident())
        sys.setswitchinterval(SWITCH_SECONDS)
    try:
        yield
    finally:
        with _lock:
            _rendering.discard(threading.get_ident())
            if not _rendering:
                sys.setswitchinterval(_USUAL_SWITCH_SECONDS)
