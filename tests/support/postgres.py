"""A real PostgreSQL server on loopback, in a directory of its own."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import closing
from functools import cached_property
from itertools import count
from pathlib import Path

import psycopg

from tests.support.clock import ManualClock
from tests.support.programs import free_port, need
from tidings.store.postgres.driver import PostgresTransaction, migrate
from tidings.store.postgres.link import Link, Server

PASSWORD = "correct-horse-battery"


def run_as():
    """Arguments for `subprocess`: neither PostgreSQL nor PgBouncer will run as root."""
    return {"user": "nobody", "extra_groups": []} if os.geteuid() == 0 else {}


def private_directory():
    """Outside pytest's own, which the server's user may not be able to enter."""
    directory = Path(tempfile.mkdtemp(prefix="tidings-postgres-"))
    if run_as():
        shutil.chown(directory, run_as()["user"])
    return directory


def _programs():
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    return (debian[-1] if debian else Path(need("initdb"))).parent


class PostgresServer:
    """Tidings connects as an ordinary role with a password, to databases that sort text as English does."""

    def __init__(self, *, durable=False):
        self._durable = (
            durable  # The benchmark's is. Tests stop the server and never the machine, so theirs need not be.
        )
        self._programs = _programs()
        self._names = (f"test_{number}" for number in count())
        self.port = free_port()

    def __enter__(self):
        self.directory = private_directory()
        self._data = self.directory / "data"
        locale = ("--encoding=UTF8", "--locale=C", "--locale-provider=icu", "--icu-locale=en")
        self._run("initdb", "--no-sync", "--username=postgres", *locale)
        (self._data / "pg_hba.conf").write_text("host all postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 md5\n")
        with (self._data / "postgresql.conf").open("a") as settings:
            settings.write(f"port = {self.port}\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = ''\n")
            settings.write("password_encryption = md5\n")
            settings.write("" if self._durable else "fsync = off\nfull_page_writes = off\n")
        self.start()
        self.sql(f"CREATE ROLE tidings LOGIN PASSWORD '{PASSWORD}'")
        return self

    def __exit__(self, *_):
        if (self._data / "postmaster.pid").exists():
            self.stop("immediate")
        shutil.rmtree(self.directory)

    @property
    def log(self):
        return (self.directory / "log").read_text()

    @property
    def pid(self):
        return int((self._data / "postmaster.pid").read_text().split()[0])

    def start(self):
        self._run("pg_ctl", "start", "--wait", "--log", self.directory / "log")

    def stop(self, mode="fast"):
        """The mode `immediate` is a crash."""
        self._run("pg_ctl", "stop", "--wait", "--mode", mode)

    def freeze(self):
        """Returns a function that wakes it again."""
        pids = [self.pid]
        pids += [pid for (pid,) in self.sql("SELECT pid FROM pg_stat_activity WHERE usename = 'tidings'")]
        for pid in pids:
            os.kill(pid, signal.SIGSTOP)
        return lambda: [os.kill(pid, signal.SIGCONT) for pid in reversed(pids)]

    def create_database(self, options=""):
        """The URL of a new, empty one."""
        name = next(self._names)
        self.sql(f"CREATE DATABASE {name} OWNER tidings {options}")
        return f"postgresql://tidings:{PASSWORD}@127.0.0.1:{self.port}/{name}"

    def copy_of_migrated(self):
        return self.create_database(f"TEMPLATE {self._migrated} STRATEGY file_copy")

    @cached_property
    def _migrated(self):
        url = self.create_database()
        with closing(Link(Server(url))) as link:
            link.execute("BEGIN")
            migrate(PostgresTransaction(link, ManualClock().now(), 0, writing=True))
            link.execute("COMMIT")
        return url.rpartition("/")[2]

    def drop_database(self, url):
        self.sql(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    def sql(self, statement, url="/postgres"):
        """Run a statement as the superuser, in the database that the URL names."""
        place = {"host": "127.0.0.1", "port": self.port, "dbname": url.rpartition("/")[2]}
        with psycopg.connect(**place, user="postgres", autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def _run(self, program, *arguments):
        command = [self._programs / program, "--pgdata", self._data, *arguments]
        done = subprocess.run(command, cwd=self.directory, capture_output=True, text=True, **run_as())
        assert done.returncode == 0, done.stdout + done.stderr
