"""Others beside one tenant's million, and beside its hanging server; 10,000 tenants; a broadcast to a million."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import aiohttp
import apsw

from bench.harness import Bench, Codes, Failure, Tidings, hold_back, measure_batches
from bench.harness.nginx import slow
from bench.harness.service import SECRET, SUBJECT, TEXT, data
from tidings.model.ids import first_id_at

SETTINGS = {"server": {"encryption_key": SECRET, "allow_private": ["127.0.0.1"]}}
TENANTS, WITH_PROVIDERS = 10_000, 1000
LANE = "email/default"
CLIENTS = 16
SEED = 10_000


async def run(bench: Bench) -> None:
    cases = {"flood": _flood, "many": _many, "broadcast": _broadcast}
    for name in bench.cases(list(cases)):
        await cases[name](bench)


async def _flood(bench: Bench) -> None:
    """The backlog first waits for its tenant's own server, which hangs. Then it drains through the shared provider."""
    count, directory = bench.size(1_000_000), bench.directory("site")
    copies = max(1, count // SEED) if bench.store == "sqlite" else 1
    if copies > 1:
        async with bench.service(SETTINGS, directory=directory) as tidings:
            await _queue(tidings, count // copies)
        _multiply(directory / "tidings.db", copies)
    rules = slow(60, unless='if ($uri != "/hang") { return 204; }')
    async with bench.service(SETTINGS, rules=rules, directory=directory) as tidings:
        if copies == 1:
            await _queue(tidings, count)
        count = await tidings.depth()
        await _give_provider(tidings, "own")
        await _give_provider(tidings, "flooder", "/hang", concurrency=128, timeout="3s")

        await tidings.call("POST", f"/v1/lanes/{LANE}/resume")
        hanging = await _send_for_others(tidings, bench.seconds(8))
        if not (await tidings.call("GET", "/v1/tenants/flooder/providers"))["items"][0]["last_failure"]:
            raise Failure("No call hung until its timeout.")
        await _report_others(bench, f"{count:,} hanging", hanging)

        await tidings.call("DELETE", "/v1/tenants/flooder/providers/own")
        draining = await _send_for_others(tidings, min(bench.seconds(8), count / 50_000))
        if await tidings.depth() < count / 10:
            raise Failure("The backlog did not last.")
        await _give_provider(tidings, "flooder", "/hang", timeout="1s")  # Or the log would grow as it is read.
        await _report_others(bench, f"{count:,} draining", draining)
        bench.report("flood: peak memory", tidings.peak_mb(), "MB", at_most=300)


async def _queue(tidings: Tidings, count: int) -> None:
    for tenant in ("flooder", "sharing", "own"):
        await tidings.call("PUT", f"/v1/tenants/{tenant}", {})
    await hold_back(tidings, LANE, count, tenant="flooder")


def _multiply(file: Path, copies: int) -> None:
    """Copies what is queued back through time. No copy waits behind another, so all are ready to leave."""
    in_a_copy = {name: f"{name} - :ids" for name in ("id", "notification_id")}
    in_a_copy |= {"due_at": "due_at - :ms", "line": "NULL", "blocked": "false"}
    with closing(apsw.Connection(str(file))) as store:
        store.execute("PRAGMA journal_mode = off; PRAGMA synchronous = off; PRAGMA cache_size = -500000").fetchall()
        apart = store.execute("SELECT max(due_at) - min(due_at) + 1000 FROM queue").get
        for table in ("notifications", "queue"):
            columns = [row[1] for row in store.execute(f"PRAGMA table_info({table})")]
            values = ", ".join(in_a_copy.get(column, column) for column in columns)
            with store:
                store.execute(f"CREATE TEMP TABLE seed AS SELECT * FROM {table}")
                for age in reversed(range(1, copies)):
                    shift = {"ms": age * apart, "ids": first_id_at(age * apart)}
                    store.execute(f"INSERT INTO {table} SELECT {values} FROM seed", shift)
                store.execute("DROP TABLE seed")
        store.execute("UPDATE counters SET value = value * ? WHERE name LIKE 'depth/%'", (copies,))
        store.pragma("journal_mode", "wal")


async def _send_for_others(tidings: Tidings, seconds: float) -> dict[str, Codes]:
    """Orders in the flooded lane, ten a second for each. A slow answer never puts off the next request."""
    others = {
        name: Codes(tidings, template="order", data=data(0), tenant=tenant)
        for name, tenant in (("a tenant", "sharing"), ("own provider", "own"), ("no tenant", None))
    }
    async with asyncio.TaskGroup() as group:
        for _ in range(max(1, round(seconds * 10))):
            for each in others.values():
                await asyncio.sleep(0.1 / len(others))
                group.create_task(each.send())
    return others


async def _report_others(bench: Bench, situation: str, others: dict[str, Codes]) -> None:
    for name, sent in others.items():
        latencies = await sent.latencies()
        bench.report(f"{situation}: {name}, slowest of {len(latencies)}", max(latencies), "ms", at_most=1000)


async def _many(bench: Bench) -> None:
    """Each request is for another tenant than the last, which is the worst case."""
    count, service = min(bench.size(30_000), 100_000), partial(bench.service, SETTINGS, fresh=True)
    ids = [f"tenant-{index}" for index in range(TENANTS)]
    async with service() as plain, service() as many:
        await _side_by_side(partial(many.call, "PUT", f"/v1/tenants/{id}", {"name": id}) for id in ids)
        await _side_by_side(partial(_give_provider, many, id) for id in ids[:: TENANTS // WITH_PROVIDERS])
        rounds = [
            (
                await measure_batches(plain, count),
                await measure_batches(many, count, tenant=lambda index: ids[index * 7919 % TENANTS]),
            )
            for _ in range(bench.rounds)
        ]
        rates = []
        for name, results in zip(("no tenant", f"{TENANTS:,} tenants"), zip(*rounds, strict=True), strict=True):
            rates.append(bench.report_rounds(name, [each.rate for each in results]))
            bench.report(f"{name}: CPU for each, at best", min(each.cpu for each in results), "µs")
        bench.report("tenants: rate lost", (1 - rates[1] / rates[0]) * 100, "%", at_most=20)
        bench.report("tenants: peak memory gained", many.peak_mb() - plain.peak_mb(), "MB", at_most=200)


async def _broadcast(bench: Bench) -> None:
    """The same users get the same mail, first as a broadcast and then as a campaign, of which the start is enough."""
    count = bench.size(1_000_000)
    members = [f"member-{index}" for index in range(count)]
    email = {"subject": SUBJECT, "text": TEXT.replace("user.name", "user.email")}
    async with bench.service(users=0, fresh=True) as tidings:
        await tidings.call("PUT", "/v1/templates/mailing", {"kind": "marketing", "channels": {"email": email}})
        file = "\n".join(["id,email", *(f"{id},{id}@example.com" for id in members)]).encode()
        async with tidings.session.post("/v1/audiences", data=file, timeout=aiohttp.ClientTimeout()) as reply:
            audience = (await reply.json())["id"]
        subscribe = partial(tidings.call, "POST", "/v1/topics/news/subscribers")
        await _side_by_side(partial(subscribe, {"add": members[at : at + 1000]}) for at in range(0, count, 1000))
        mailing = {"template": "mailing", "data": data(0)}

        began = time.monotonic()
        await tidings.call("POST", "/v1/notifications", {"topics": ["news"], **mailing})
        bench.report(f"broadcast to {count:,}: its answer", (time.monotonic() - began) * 1000, "ms")
        rate, resident = await _follow(tidings, count)
        await tidings.settle()
        tidings.nginx.check_once()
        tidings.nginx.forget()
        made = await tidings.call("POST", "/v1/campaigns", {"audience": audience, **mailing})
        await tidings.call("POST", f"/v1/campaigns/{made['id']}/start")
        campaign_rate, _ = await _follow(tidings, min(count, 100_000))

        bench.report("campaign: recipients a second", campaign_rate)
        bench.report("broadcast: a second, allowing a tenth for noise", rate, at_least=0.9 * campaign_rate)
        bench.report("broadcast: most memory", max(resident), "MB", at_most=400)
        bench.report("broadcast: memory gained after its first tenth", max(resident) - resident[0], "MB", at_most=50)


async def _follow(tidings: Tidings, count: int) -> tuple[float, list[float]]:
    """The rate of what has just been started, and the resident memory after each tenth of it."""
    began, resident = time.time(), []
    for tenth in range(1, 11):
        ended = await tidings.nginx.wait_for(count * tenth // 10)
        resident.append(tidings.resident_mb())
    return count / (ended - began), resident


async def _give_provider(tidings: Tidings, tenant: str, path: str = "/", **settings: Any) -> None:
    table = {"type": "http", "url": tidings.nginx.url + path, "secret": SECRET, "channels": ["email"], **settings}
    await tidings.call("PUT", f"/v1/tenants/{tenant}/providers/own", table)


async def _side_by_side(requests: Iterable[Callable[[], Awaitable[object]]]) -> None:
    remaining = iter(requests)

    async def client() -> None:
        for request in remaining:
            await request()

    await asyncio.gather(*(client() for _ in range(CLIENTS)))
