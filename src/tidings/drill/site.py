"""A throwaway installation: a directory, a configuration, a key, and the processes that serve it."""

import asyncio
import atexit
import json
import os
import signal
import socket
import sys
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import httpx

LOOPBACK = "127.0.0.1"
START_SECONDS = 120
STOP_SECONDS = 60

TIDINGS = (sys.executable, "-c", "from tidings.cli import main; main()")
WITH_STEPPED_CLOCK = (sys.executable, "-c", "from tidings.drill.stepped_clock import serve; serve()")


class SetupError(Exception):
    """The trial could not be held, which says nothing about the promises."""


class Node:
    """One `tidings serve`. It keeps its port and its log through restarts."""

    def __init__(self, config: Path, program: Sequence[str], arguments: Sequence[str]) -> None:
        self.port = free_port()
        self.url = f"http://{LOOPBACK}:{self.port}"
        self.log = config.with_name(f"node-{self.port}.log")
        self._command = [*program, "serve", "--config", str(config), "--port", str(self.port), *arguments]
        self._process: asyncio.subprocess.Process | None = None

    @property
    def pid(self) -> int:
        assert self._process
        return self._process.pid

    @property
    def alive(self) -> bool:
        return self._process is not None and self._process.returncode is None

    async def start(self) -> None:
        with self.log.open("ab") as log:
            # A session of its own, so that a signal reaches all that it starts, and nothing else.
            self._process = await asyncio.create_subprocess_exec(
                *self._command, stdin=asyncio.subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
            )
        deadline = time.monotonic() + START_SECONDS
        async with httpx.AsyncClient(trust_env=False, verify=False, timeout=START_SECONDS) as client:
            while self.alive and time.monotonic() < deadline:
                with suppress(httpx.TransportError):
                    if (await client.get(f"{self.url}/healthz")).is_success:
                        return
                await asyncio.sleep(0.03)
        raise SetupError(f"`tidings serve` did not start. Its log ends:\n{self.last_words()}")

    async def stop(self) -> int:
        """Stop it gracefully, and return its exit code."""
        assert self._process
        if self.alive:
            self._process.terminate()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._process.wait(), STOP_SECONDS)
        await self.kill()
        return await self._process.wait()

    async def kill(self) -> None:
        if self._process:
            self.signal(signal.SIGKILL)
            await self._process.wait()

    def signal(self, number: signal.Signals) -> None:
        if self.alive:
            with suppress(ProcessLookupError):
                os.killpg(self.pid, number)

    def children(self) -> set[int]:
        """On Linux. One that has ended is among them until it has been waited for."""
        found = set()
        for file in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError):
                if int(file.read_bytes().rpartition(b")")[2].split()[1]) == self.pid:
                    found.add(int(file.parent.name))
        return found

    def last_words(self) -> str:
        return self.log.read_text(errors="replace")[-2000:]


class Site:
    def __init__(self, config: Path, key: str) -> None:
        self.config, self.key = config, key
        self.nodes: list[Node] = []

    async def add_node(self, *arguments: str, program: Sequence[str] = TIDINGS) -> Node:
        node = Node(self.config, program, arguments)
        self.nodes.append(node)
        await node.start()
        return node


@asynccontextmanager
async def open_site(directory: Path, settings: Mapping[str, Any]) -> AsyncIterator[Site]:
    """`settings` is tidings.toml as nested dicts. No node outlives the block."""
    directory.mkdir(parents=True, exist_ok=True)
    config = directory / "tidings.toml"
    config.touch(mode=0o600)  # The store's URL may hold a password.
    config.write_text("".join(f"{name} = {_toml(value)}\n" for name, value in settings.items()))
    site = Site(config, await output_of(*TIDINGS, "keys", "create", "trial", "--scope=admin", f"--config={config}"))
    try:
        yield site
    finally:
        for node in site.nodes:
            await node.kill()


@asynccontextmanager
async def throwaway_database(server_url: str) -> AsyncIterator[str]:
    """The URL of a new database on a PostgreSQL server. The one that `server_url` names is left alone."""
    name = f"tidings_trial_{os.urandom(6).hex()}"
    await _administer(server_url, f"CREATE DATABASE {name}")
    address, mark, query = server_url.partition("?")
    kept = "&".join(each for each in query.split("&") if not each.startswith("dbname="))
    try:
        yield f"{'/'.join(address.split('/')[:3])}/{name}{mark}{kept}"
    finally:
        await _administer(server_url, f"DROP DATABASE {name} WITH (FORCE)")


@asynccontextmanager
async def throwaway_topics(queue_url: str) -> AsyncIterator[str]:
    """A prefix that nothing else on these brokers uses. Its topics are deleted afterwards."""
    try:
        from confluent_kafka import KafkaException
        from confluent_kafka.admin import AdminClient
    except ImportError:
        raise SetupError("Kafka needs an extra: pip install 'tidings[kafka]'") from None
    prefix = f"tidings-trial-{os.urandom(6).hex()}"

    def delete_ours() -> None:
        admin = AdminClient({"bootstrap.servers": queue_url.removeprefix("kafka://"), "log_level": 0})
        try:
            ours = [name for name in admin.list_topics(timeout=10).topics if name.startswith(prefix)]
            for deletion in admin.delete_topics(ours).values() if ours else ():
                deletion.result()
        except KafkaException as error:
            raise SetupError(f"--queue needs brokers that answer without TLS or a password. {error}") from None

    await asyncio.to_thread(delete_ours)  # Work leaves without a broker too, so a wrong address would pass unnoticed.
    try:
        yield prefix
    finally:
        await asyncio.to_thread(delete_ours)


async def output_of(*command: str, **options: Any) -> str:
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(*command, stdout=pipe, stderr=pipe, **options)
    output, errors = await process.communicate()
    if process.returncode:
        raise SetupError(f"A command exited with {process.returncode}:\n{(errors or output).decode()[-2000:]}")
    return output.decode().strip()


def free_port() -> int:
    """A port that refuses connections until a server listens on it, and that nobody else is given meanwhile."""
    held = socket.socket()
    held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    held.bind((LOOPBACK, 0))
    port: int = held.getsockname()[1]
    if sys.platform == "linux":  # Elsewhere the server could not bind it either.
        atexit.register(held.close)
    else:
        held.close()
    return port


async def _administer(server_url: str, statement: str) -> None:
    try:
        import psycopg
    except ImportError:
        raise SetupError("PostgreSQL needs an extra: pip install 'tidings[postgres]'") from None
    try:
        async with await psycopg.AsyncConnection.connect(server_url, autocommit=True, connect_timeout=10) as server:
            await server.execute(statement.encode())
    except psycopg.Error as error:
        raise SetupError(f"`{statement}` failed. --store needs a role that may create databases. {error}") from None


def _toml(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{name} = {_toml(each)}" for name, each in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False)
