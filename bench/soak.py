"""Steady traffic under a short retention: memory, descriptors and the store's size must level off."""

import asyncio
import time
from contextlib import closing
from pathlib import Path
from statistics import median
from typing import NamedTuple

import apsw
import psycopg

from bench.harness import Batches, Bench, Failure, Tidings, flood
from bench.harness.load import BATCH
from bench.harness.processes import MB

RATE = 3000  # A second; --size sets another.
SAMPLES = 40


class Sample(NamedTuple):
    memory: float
    descriptors: float
    store: float  # Without idempotency keys, which last a day whatever the retention.
    keys: float
    log: float


async def run(bench: Bench) -> None:
    seconds, rate = bench.seconds(1800), bench.size(RATE)
    retention = min(60, max(15, round(seconds / 8)))
    async with bench.service({"store": {"retention": f"{retention}s"}}, fresh=True) as tidings:
        began = time.monotonic()
        sent, samples = await asyncio.gather(_send(tidings, rate, seconds), _watch(tidings, seconds))
        bench.report(f"notifications a second, kept for {retention} s", sent / (time.monotonic() - began))
        await tidings.nginx.wait_for(sent)
        await tidings.settle()
        tidings.nginx.check_once()
        if tidings.nginx.count() != sent:
            raise Failure(f"{sent:,} were accepted, and {tidings.nginx.count():,} arrived.")

    # The first quarter is for filling the retention and the caches.
    early, late = (_middle(part) for part in (samples[SAMPLES // 4 : SAMPLES // 2], samples[-SAMPLES // 4 :]))
    for name, unit, field in (("memory", "MB", 0), ("descriptors", "", 1), ("store without keys", "MB", 2)):
        bench.report(f"{name}: second quarter", early[field], unit)
        bench.report(f"{name}: last quarter", late[field], unit, at_most=early[field] * 1.1)
    bench.report("idempotency keys: at the end", samples[-1].keys, "MB")
    if tidings.sqlite_file:
        bench.report("write-ahead log: largest seen", max(each.log for each in samples), "MB")


async def _send(tidings: Tidings, rate: int, seconds: float) -> int:
    began, sent = time.monotonic(), 0
    for body in Batches(BATCH * 10**9):
        if time.monotonic() > began + seconds:
            break
        sent += len(await flood(tidings, [body], clients=1))
        await asyncio.sleep(began + sent / rate - time.monotonic())
    return sent


async def _watch(tidings: Tidings, seconds: float) -> list[Sample]:
    began, samples = time.monotonic(), []
    for number in range(1, SAMPLES + 1):
        await asyncio.sleep(began + seconds * number / SAMPLES - time.monotonic())
        await tidings.call_raw("GET", "/metrics")
        samples.append(await asyncio.to_thread(_sample, tidings))
    return samples


def _sample(tidings: Tidings) -> Sample:
    descriptors = sum(len(list(Path(f"/proc/{node.pid}/fd").iterdir())) for node in tidings.site.nodes)
    if tidings.sqlite_file is None:
        sql = "SELECT pg_database_size(current_database()), pg_total_relation_size('idempotency_keys')"
        with psycopg.connect(tidings.store_url) as server:
            [(whole, keys)] = server.execute(sql).fetchall()
        log = 0
    else:
        with closing(apsw.Connection(str(tidings.sqlite_file), flags=apsw.SQLITE_OPEN_READONLY)) as file:
            file.set_busy_timeout(10_000)
            file.execute("BEGIN")
            whole = (file.pragma("page_count") - file.pragma("freelist_count")) * file.pragma("page_size")
            sql = "SELECT pgsize FROM dbstat('main', 1) WHERE name = ?"
            keys = sum(file.execute(sql, (table,)).get for table in ("idempotency_keys", "staged_keys"))
        log = Path(f"{tidings.sqlite_file}-wal").stat().st_size
    return Sample(tidings.resident_mb(), descriptors, (whole - keys) / MB, keys / MB, log / MB)


def _middle(samples: list[Sample]) -> Sample:
    return Sample(*map(median, zip(*samples, strict=True)))
