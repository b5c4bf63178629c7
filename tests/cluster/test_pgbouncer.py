"""Behind PgBouncer in its transaction mode, where consecutive transactions get different connections."""

import asyncio
import shutil
import socket
import subprocess

import pytest

from tests.support.clock import until
from tests.support.postgres import PASSWORD, private_directory, run_as
from tests.support.programs import free_port, need


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
async def store(postgres_server, postgres_url):
    program, directory, port = need("pgbouncer"), private_directory(), free_port()
    (directory / "users").write_text(f'"tidings" "{PASSWORD}"\n')
    (directory / "pgbouncer.ini").write_text(
        f"[databases]\n* = host=127.0.0.1 port={postgres_server.port}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_file = users\n"
        "pool_mode = transaction\ndefault_pool_size = 4\nserver_round_robin = 1\n"
    )
    with subprocess.Popen([program, "--quiet", "pgbouncer.ini"], cwd=directory, **run_as()) as process:
        try:
            await until(lambda: listening(port))
            yield {"store": {"url": postgres_url.replace(f":{postgres_server.port}/", f":{port}/")}}
        finally:
            process.kill()
    shutil.rmtree(directory)


async def test_two_nodes_migrate_and_send_each_message_once_and_in_order(world, gateway):
    nodes = await asyncio.gather(world.start(), world.start())
    await nodes[0].add_user()

    for number in range(30):
        await asyncio.gather(*(node.text(str(number), idempotency_key=f"key-{number}") for node in nodes))
    await world.settle()

    assert gateway.texts == [str(number) for number in range(30)]
