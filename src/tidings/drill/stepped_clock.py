"""A node whose clock the drill can set, with the machine's own left alone."""

import sys
import time
from pathlib import Path

from tidings.config import load_settings
from tidings.model.time import Clock


class SteppedClock(Clock):
    """Every process that has one for the same file is off by the same number of milliseconds: the file's size."""

    def __init__(self, config: Path) -> None:
        self._file = config.with_name("clock")
        self._nanoseconds = self._read

    def set_behind(self, length: int) -> None:
        with self._file.open("ab") as file:
            file.truncate(length)  # One step that no reader can see half of, and that fills no disk.

    def _read(self) -> int:
        return time.time_ns() - self._file.stat().st_size * 1_000_000


def serve() -> None:
    """Takes the place of `tidings serve --config FILE --port PORT`."""
    from tidings.server import serve_until_stopped
    from tidings.service import Duties

    _, _, _, config, _, port = sys.argv
    settings, clock = load_settings(Path(config)), SteppedClock(Path(config))
    settings.server.port = int(port)
    clock.set_behind(0)
    serve_until_stopped(settings, Duties(), clock=clock)
