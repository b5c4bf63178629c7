"""`tidings` where only the client is installed, and `python -m tidings` anywhere."""

import os
import sys
from argparse import ArgumentParser
from functools import partial
from importlib import import_module
from importlib.util import find_spec

from tidings.client import Client, Problem
from tidings.relay import command


def main() -> None:
    if find_spec("tidings.cli"):  # Both packages install this command, and the client may have come last.
        import_module("tidings.cli").main()
    elif sys.argv[1:2] == ["relay"]:
        relay(sys.argv[2:])
    else:
        sys.exit("Only the client is installed, whose one command is `tidings relay`. The others come with the server.")


def relay(arguments: list[str]) -> None:
    parser = ArgumentParser("tidings relay", description=command.SUMMARY)
    explained = "your program's database, as SQLAlchemy writes it (default: the variable DATABASE_URL)"
    parser.add_argument("url", nargs="?", metavar="DATABASE_URL", help=explained)
    command.add_options(parser)
    options = parser.parse_args(arguments)
    if not (url := options.url or os.environ.get("DATABASE_URL")):
        parser.error("give DATABASE_URL, or set the variable of that name")
    if not find_spec("sqlalchemy"):
        sys.exit("Error: The relay needs SQLAlchemy. Run: pip install sqlalchemy")
    from tidings.sqlalchemy.database import open_outbox

    try:
        command.run(open_outbox(url), Client, vars(options), partial(print, flush=True))
    except Problem as problem:
        sys.exit(f"Error: {problem.detail}")


if __name__ == "__main__":
    main()
