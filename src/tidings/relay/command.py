"""The options that `tidings relay` and `manage.py tidings_relay` share. argparse is what Django's commands use."""

import logging
import signal
from argparse import ArgumentParser
from collections.abc import Callable, Mapping
from threading import Event, Thread
from typing import Any

from tidings.client import Client, Invalid, NotFound
from tidings.relay.outbox import Outbox
from tidings.relay.passing import Relay, log

SUMMARY = "Pass the sends that your transactions have committed on to Tidings, until SIGTERM or Ctrl-C."


def add_options(parser: ArgumentParser) -> None:
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument("--once", action="store_true", help="pass on what waits, and fail if any row is left")
    instead.add_argument("--refused", action="store_true", help="list the refused rows, each with its problem")
    instead.add_argument("--retry", nargs="+", metavar="ID", help="have these refused rows offered again, or `all`")
    instead.add_argument("--discard", nargs="+", metavar="ID", help="delete these refused rows, or `all`")


def run(outbox: Outbox, connect: Callable[..., Client], options: Mapping[str, Any], say: Callable[[str], None]) -> None:
    """Raises a Problem where the command fails."""
    if options["refused"]:
        lines = [f"{row.id}  {_printable(row.problem)}" for row in outbox.refused()]
        say("\n".join(lines) or "No row is refused.")
    elif given := options["retry"] or options["discard"]:
        (outbox.retry if options["retry"] else outbox.discard)(_refused_ids(outbox, given))
        say(_tally(outbox))
    else:
        with connect(retries=0) as client:  # The relay's own tries never end.
            (_once if options["once"] else _until_stopped)(outbox, Relay(outbox, client), say)


def _once(outbox: Outbox, relay: Relay, say: Callable[[str], None]) -> None:
    relay.drain(Event())
    if any(outbox.counts()):
        raise Invalid(f"{_tally(outbox)} --refused lists the refused ones.")
    say(_tally(outbox))


def _until_stopped(outbox: Outbox, relay: Relay, say: Callable[[str], None]) -> None:
    if not log.hasHandlers():
        logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    stop = Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        # On a thread, since a handler that interrupts `stop.wait` may find the event's own lock taken.
        signal.signal(number, lambda *_: Thread(target=stop.set).start())
    say(f"Relaying. {_tally(outbox)}")  # So a wrong URL or a missing table fails now, where someone is looking.
    relay.run(stop)


def _tally(outbox: Outbox) -> str:
    return "Rows waiting: {:,}. Refused: {:,}.".format(*outbox.counts())


def _refused_ids(outbox: Outbox, given: list[str]) -> list[int] | None:
    if given == ["all"]:
        return None
    refused = {str(row.id) for row in outbox.refused()}
    if unknown := [each for each in given if each not in refused]:
        raise NotFound(f"No refused row has the id {unknown[0]!r}. Give ids that --refused lists, or `all`.")
    return list(map(int, given))


def _printable(text: str) -> str:
    """A problem may quote users' text, on which a terminal must not act."""
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)
