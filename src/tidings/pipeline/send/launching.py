"""Starts the child process, and gives it cores of its own."""

import os
import pickle
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol

from tidings.config import Settings
from tidings.model.time import Clock

_MAIN = "from tidings.pipeline.send.child import main; main()"

_shared_cores: list[list[int]] = []  # What was ours before each child that now lives. In a reload there are two.


class Process(Protocol):
    @property
    def pid(self) -> int: ...

    def kill(self) -> None: ...

    def wait(self) -> int: ...


# Starts a process that runs `child.live` with these. It may block.
Launch = Callable[[Settings, Clock, socket.socket], Process]


def helps() -> bool:
    return sys.platform == "linux" and len(os.sched_getaffinity(0)) >= 2


def spawn(settings: Settings, clock: Clock, line: socket.socket) -> Process:
    """A new interpreter, because a process that has threads cannot safely fork."""
    command = [sys.executable, "-P", "-c", _MAIN]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[line.fileno()])
    assert process.stdin
    with suppress(BrokenPipeError), process.stdin:  # If it has died already, its line says so.
        pickle.dump((settings, clock, line.fileno()), process.stdin)
    return process


@contextmanager
def kept_apart(child: int) -> Iterator[None]:
    """Half the cores each. In a virtual machine, Linux tends to wake one on the other's core while the rest idle."""
    cores = _shared_cores[0] if _shared_cores else sorted(os.sched_getaffinity(0))
    _shared_cores.append(cores)
    ours, theirs = set(cores[: len(cores) // 2]), set(cores[len(cores) // 2 :])
    with suppress(OSError):  # A sandbox may forbid it.
        os.sched_setaffinity(child, theirs)
    _move_our_threads(set(cores), ours)
    try:
        yield
    finally:
        _shared_cores.pop()
        if not _shared_cores:
            _move_our_threads(ours, set(cores))


def _move_our_threads(old: set[int], new: set[int]) -> None:
    """Each thread has cores of its own. One that has chosen others is left there."""
    for thread in Path("/proc/self/task").glob("*"):
        with suppress(OSError):
            if os.sched_getaffinity(int(thread.name)) == old:
                os.sched_setaffinity(int(thread.name), new)
