"""listmonk sending one campaign, on a PostgreSQL of its own, with 32 connections and no limit on its rate."""

import asyncio
import json
import os
import re
from collections.abc import Sequence

import aiohttp
import psycopg
from psycopg.conninfo import conninfo_to_dict

from bench.harness.processes import Failure, started
from bench.harness.run import Bench
from bench.harness.sink import SENDER, Sink
from tests.support.postgres import PostgresServer
from tidings.drill.site import LOOPBACK, free_port
from tidings.model.templates import Content

CONNECTIONS = 32


async def listmonk_rate(bench: Bench, sink: Sink, content: Content, members: Sequence[tuple[str, str, str]]) -> float:
    """From its first mail's arrival, since it looks for a campaign to start only every five seconds."""
    assert bench.listmonk
    port, command = free_port(), (bench.listmonk, "--config", "")
    with PostgresServer(durable=True) as server:
        environment = _environment(url := server.create_database(), port)
        # A build without embedded assets looks for them in its working directory.
        token = await _install((*command, "--install", "--yes"), environment, str(bench.listmonk.parent))
        list_id = _prepare(url, sink, members)
        log = bench.directory("listmonk.log")
        async with (
            started(*command, log=log, port=port, env=environment, cwd=bench.listmonk.parent),
            aiohttp.ClientSession(
                f"http://{LOOPBACK}:{port}", headers={"authorization": f"token bench:{token}"}, raise_for_status=True
            ) as api,
        ):
            mail = {"subject": content.subject, "body": content.html, "altbody": content.text, "content_type": "html"}
            campaign = {"name": "Bench", "lists": [list_id], "from_email": SENDER, "messenger": "email", **mail}
            made = await (await api.post("/api/campaigns", json=campaign)).json()
            await api.put(f"/api/campaigns/{made['data']['id']}/status", json={"status": "running"})
            began = await sink.wait_for(1)
            ended = await sink.wait_for(len(members))
    sink.check(len(members))
    return len(members) / (ended - began)


def _environment(url: str, port: int) -> dict[str, str]:
    database = conninfo_to_dict(url)
    given = {
        "app__address": f"{LOOPBACK}:{port}",
        **{f"db__{name}": database[name] for name in ("host", "port", "user", "password")},
        "db__database": database["dbname"],
        "db__ssl_mode": "disable",
        "db__max_open": 25,
        "db__max_idle": 25,
        "ADMIN_USER": "admin",
        "ADMIN_PASSWORD": "for the benchmark",
        "ADMIN_API_USER": "bench",
    }
    return os.environ | {f"LISTMONK_{name}": str(value) for name, value in given.items()}


async def _install(command: Sequence[str | os.PathLike[str]], environment: dict[str, str], folder: str) -> str:
    """Returns the API token that it prints."""
    pipes = asyncio.subprocess
    process = await pipes.create_subprocess_exec(
        *command, stdout=pipes.PIPE, stderr=pipes.STDOUT, env=environment, cwd=folder
    )
    said = (await process.communicate())[0].decode()
    if token := re.search(r'API_TOKEN="(.+)"', said):
        return token[1]
    raise Failure(f"listmonk did not install:\n{said[-2000:]}")


def _prepare(url: str, sink: Sink, members: Sequence[tuple[str, str, str]]) -> int:
    """Returns the id of a list that has the members."""
    server = {"enabled": True, "host": LOOPBACK, "port": sink.port, "auth_protocol": "none", "tls_type": "none"}
    pool = {"max_conns": CONNECTIONS, "idle_timeout": "15s", "wait_timeout": "5s", "max_msg_retries": 2}
    settings = {
        "smtp": [server | pool],
        "app.concurrency": CONNECTIONS,
        "app.message_rate": 1_000_000,
        "app.check_updates": False,
    }
    with psycopg.connect(url) as database:
        for key, value in settings.items():
            database.execute("UPDATE settings SET value = %s WHERE key = %s", (json.dumps(value), key))
        database.execute("""UPDATE templates SET body = '{{ template "content" . }}' WHERE type = 'campaign'""")
        database.execute("DELETE FROM subscribers")
        database.cursor().executemany(
            """INSERT INTO subscribers (uuid, email, name, attribs)
               VALUES (gen_random_uuid(), %s, %s, jsonb_build_object('code', %s::text))""",
            members,
        )
        [(list_id,)] = database.execute("SELECT min(id) FROM lists WHERE optin = 'single'").fetchall()
        database.execute(
            "INSERT INTO subscriber_lists (subscriber_id, list_id, status) SELECT id, %s, 'confirmed' FROM subscribers",
            (list_id,),
        )
        database.execute("ANALYZE")
    return int(list_id)
