"""Tidings against send loops on BullMQ and Celery, which only render and post. They take turns."""

import json
import os
import shutil
import sys
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Any

from bench.harness import USERS, Bench, measure_batches, until
from bench.harness.load import BATCH, CLIENTS
from bench.harness.nginx import running_nginx
from bench.harness.processes import program, started
from bench.harness.service import SECRET, SUBJECT, TEXT, data, user
from bench.harness.sink import SENDER, Sink
from bench.singles import CONNECTIONS, measure_singles
from tidings.drill.site import LOOPBACK, free_port, output_of
from tidings.model.ids import STEP
from tidings.model.templates import Content

PROGRAMS = Path(__file__).with_name("peer_programs")
HOME = Path(__file__).parents[1] / "build" / "peers"
PYTHON = str(HOME / "venv" / "bin" / "python")
CORES = len(os.sched_getaffinity(0))

CASES = ["tidings", "bullmq", "celery", "tidings-singles", "bullmq-singles"]
RATIOS = [("tidings", "bullmq", 2.5), ("tidings", "celery", None), ("tidings-singles", "bullmq-singles", 1)]


async def run(bench: Bench) -> None:
    rates: dict[str, list[float]] = {name: [] for name in bench.cases(CASES)}
    await _install(bullmq=any(name.startswith("bullmq") for name in rates), celery="celery" in rates)
    for _ in range(bench.rounds):
        for name, so_far in rates.items():
            so_far.append(await _rate(bench, name))
    medians = {name: bench.report_rounds(name, each) for name, each in rates.items()}
    for ours, theirs, target in RATIOS:
        if ours in medians and theirs in medians:
            bench.report(f"{ours} over {theirs}", medians[ours] / medians[theirs], at_least=target)


async def _rate(bench: Bench, name: str) -> float:
    singly = name.endswith("singles")
    count = bench.size(200_000) // (10 if name == "celery" else 2 if singly else 1)  # For runs of like length.
    if name.startswith("tidings"):
        async with bench.service() as tidings:
            return (await (measure_singles if singly else measure_batches)(tidings, count)).rate
    if name == "celery":
        quiet = ("--without-gossip", "--without-mingle", "--without-heartbeat")
        worker = (PYTHON, "-m", "celery", "-A", "celery_sends", "worker", f"--concurrency={CORES + 1}", *quiet)
        return await _peer_rate(bench, count, [worker], (PYTHON, "celery_sends.py"), ready="[queues]")
    node = _node()
    producer = (*node, "singles" if singly else "batches")
    return await _peer_rate(bench, count, [(*node, "work")] * CORES, producer, ready="ready.")


async def _peer_rate(
    bench: Bench, count: int, workers: Sequence[Sequence[str]], producer: Sequence[str], ready: str
) -> float:
    """From the first job enqueued to the last arrival, as for Tidings."""
    async with running_nginx(bench.directory("nginx")) as nginx:
        async with _enqueued(bench, _job(count, nginx.url), workers, producer, ready) as began:
            ended = await nginx.wait_for(count)
        nginx.check_once(range(1, count + 1))
    return count / (ended - began)


async def nodemailer_rate(bench: Bench, sink: Sink, content: Content, members: Sequence[tuple[str, str, str]]) -> float:
    """BullMQ's workers fill in the finished mail, and send it with nodemailer over 32 connections in all."""
    await _install(bullmq=True, celery=False)
    messages = [
        {"user": {"email": email, "name": name}, "data": {"code": code, "link": f"https://example.com/u/{code}"}}
        for email, name, code in members
    ]
    smtp = {"host": LOOPBACK, "port": sink.port, "from": SENDER, "maxConnections": 32 // CORES}
    mail = {"subject": content.subject, "text": content.text, "html": content.html}
    job, node = _job(len(members), "") | mail | {"messages": messages, "smtp": smtp}, _node()
    async with _enqueued(bench, job, [(*node, "mail")] * CORES, (*node, "batches"), "ready.") as began:
        await sink.wait_for(len(members))
        ended = time.time()
    sink.check(len(members))
    return len(members) / (ended - began)


@asynccontextmanager
async def _enqueued(
    bench: Bench, job: dict[str, object], workers: Sequence[Sequence[str]], producer: Sequence[str], ready: str
) -> AsyncIterator[float]:
    """Redis and the workers run for the length of the block. Gives the time of the first job."""
    directory, port = bench.directory("peer"), free_port()
    directory.mkdir()
    file, log = directory / "job.json", directory / "workers.log"
    file.write_text(json.dumps(job | {"redis": port}))
    options: dict[str, Any] = {"cwd": HOME, "env": os.environ | {"BENCH_JOB": str(file), "PYTHONUNBUFFERED": "1"}}
    redis = f"--bind {LOOPBACK} --port {port} --appendonly yes --maxmemory-policy noeviction".split()

    async def all_ready() -> bool:
        return log.read_text().count(ready) >= len(workers)

    async with AsyncExitStack() as stack:
        server = (program("redis-server", "redis-server"), *redis, "--save", "", "--dir", str(directory))
        await stack.enter_async_context(started(*server, log=directory / "redis.log", port=port))
        for worker in workers:
            await stack.enter_async_context(started(*worker, log=log, **options))
        await until(all_ready, f"the workers to start ({log})", seconds=60)
        yield float(await output_of(*producer, **options))


def _node() -> tuple[str, str]:
    return program("node", "nodejs"), "bullmq.mjs"


def _job(count: int, url: str) -> dict[str, object]:
    return {
        "count": count,
        "url": url,
        "secret": SECRET.removeprefix("whsec_"),
        "subject": SUBJECT,
        "text": TEXT,
        "messages": [{"user": user(index), "data": data(index)} for index in range(min(count, USERS))],
        "step": STEP,
        "batch": BATCH,
        "clients": CLIENTS,
        "connections": CONNECTIONS,
        "concurrency": 128,
    }


async def _install(*, bullmq: bool, celery: bool) -> None:
    shutil.copytree(PROGRAMS, HOME, dirs_exist_ok=True)
    if bullmq:
        manifest = HOME / "node_modules" / "bullmq" / "package.json"
        if not (HOME / "node_modules" / "nodemailer").exists():
            packages = ("bullmq", "ioredis", "nodemailer", "nunjucks", "undici@6")
            await output_of(program("npm", "npm"), "install", f"--prefix={HOME}", "--no-package-lock", *packages)
        print(f"  BullMQ {json.loads(manifest.read_text())['version']}, {CORES} worker processes")
    if celery:
        if not (HOME / "venv" / "bin" / "celery").exists():
            await output_of(sys.executable, "-m", "venv", str(HOME / "venv"))
            await output_of(PYTHON, "-m", "pip", "install", "celery[redis]", "hiredis", "jinja2", "urllib3")
        print(f"  Celery {await output_of(PYTHON, '-m', 'celery', '--version')}, {CORES + 1} worker processes")
