"""Switches off the trick that WITHOUT_TRICK names, in each process that starts with this folder in PYTHONPATH.

With ALTERNATE set, it is off only in the clock's odd seconds.
"""

import os
import threading
import time
from pkgutil import resolve_name
from unittest.mock import patch

NEVER = 10**9
SQLITE = "tidings.store.sqlite"


def _nothing(*_):
    return None


def _copy_log_in_line(log, writer, schema, pages):
    if pages >= resolve_name(f"{SQLITE}.log:FULL"):
        writer.wal_checkpoint()
    return 0


def _every_value(sql, rows):
    return resolve_name(f"{SQLITE}.dialect:translate")(sql), {}, rows


def _in_one_segment():
    module = resolve_name(f"{SQLITE}.transaction")
    inserts = ("_ADD_NOTIFICATIONS", "_ADD_ENDED")
    return patch.multiple(module, **{name: getattr(module, name).replace(module._SEGMENT, "0") for name in inserts})


SWITCHES = {
    "results": lambda: patch("tidings.runtime.commits.FEW", NEVER),
    "pacing": lambda: patch("tidings.runtime.commits.SHORT", NEVER),
    "cache": lambda: patch(f"{SQLITE}.context_cache.ContextCache.keep", _nothing),
    "factor": lambda: patch(f"{SQLITE}.transaction.factor", _every_value),
    "gathering": lambda: patch("tidings.runtime.batching.MANY", NEVER),
    "child": lambda: patch("tidings.pipeline.send.launching.helps", _nothing),
    "simple": lambda: patch("tidings.rendering.compiled._all_simple", lambda _: []),
    "quick": lambda: patch("tidings.rendering.quick.Quick.of", _nothing),
    "keepalive": lambda: patch("tidings.providers.http.keepalive.suits", _nothing),
    "log": lambda: patch(f"{SQLITE}.log.Log.after_commit", _copy_log_in_line),
    "shortcut": lambda: patch("tidings.server.Shortcut", resolve_name("tidings.api.http.protocol:BoundedHttp")),
    "staging": lambda: patch.dict(resolve_name(f"{SQLITE}.driver:Sqlite.__init__").__kwdefaults__, stages_keys=False),
    "segments": _in_one_segment,
    "reports": lambda: patch("tidings.pipeline.ledger.reporting.follow", _nothing),  # No trick: see bench/reports.py.
}


def _alternate(switch):
    while True:
        time.sleep(2 - (time.time() + 1) % 2)
        with switch:
            time.sleep(2 - time.time() % 2)


if name := os.environ.get("WITHOUT_TRICK"):
    switch = SWITCHES[name]()
    switch.start()  # Which also imports what it changes, before the program's own threads do.
    if os.environ.get("ALTERNATE"):
        switch.stop()
        threading.Thread(target=_alternate, args=[switch], daemon=True).start()
