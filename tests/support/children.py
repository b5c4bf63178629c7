"""The child process of each service in a test. A fork server has done its imports, so it starts quickly."""

import multiprocessing
import os

from tidings.pipeline.send import child

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload([__name__, "tests.support.clock", "tidings.providers.http.gateway", "pytest"])


class Children:
    def __init__(self):
        self.started = []
        self.prelude = ""  # Python that each runs first, to put a fault in it.

    def launch(self, settings, clock, line):
        process = _forks.Process(target=_live, args=(dict(os.environ), self.prelude, settings, clock, line))
        process.start()
        self.started.append(_Process(process))
        return self.started[-1]


class _Process:
    def __init__(self, process):
        self._process, self.pid, self.kill = process, process.pid, process.kill

    def wait(self):
        self._process.join()
        return self._process.exitcode


def _live(environment, prelude, *arguments):
    os.environ.clear()
    os.environ.update(environment)
    exec(prelude, {})
    child.live(*arguments)
