"""`python -m tests.kafka.drill [ARGUMENTS]` is `tidings drill` on a throwaway PostgreSQL and a throwaway broker."""

import os
import subprocess
import sys
import threading
from pathlib import Path

from tests.support.kafka import KafkaBroker
from tests.support.postgres import PostgresServer


def as_command(action, directory):
    """A shell command that has this process do something, and waits until it has."""
    asked, done = directory / "asked", directory / "done"
    os.mkfifo(asked)
    os.mkfifo(done)

    def serve():
        while asked.read_text():
            action()
            done.write_text("\n")

    threading.Thread(target=serve, daemon=True).start()
    return f"echo >{asked} && cat {done}"


def main():
    with PostgresServer() as database, KafkaBroker() as broker:
        options = {
            "store": f"postgresql://postgres@127.0.0.1:{database.port}/postgres",
            "queue": broker.url,
            "restart-database": as_command(lambda: (database.stop(), database.start()), database.directory),
            "restart-broker": as_command(broker.restart, broker.directory),
        }
        command = [Path(sys.executable).with_name("tidings"), "drill", *sys.argv[1:]]
        return subprocess.call([*command, *(f"--{name}={value}" for name, value in options.items())])


if __name__ == "__main__":
    sys.exit(main())
