"""Each console page on a store of a million notifications, alone and beside sends; then 5,000 inbox streams."""

import asyncio
import shutil
import time
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from itertools import cycle
from urllib.parse import urlsplit

import aiohttp

from bench.fill import fill
from bench.harness import USERS, Bench, Failure, Tidings, measure_batches, percentile
from bench.harness.nginx import Nginx
from bench.harness.run import Settings
from bench.harness.service import SECRET, user

VIEWS = 10  # Of each page, on the idle service.
PAUSE = 0.2  # Between pages while sends run: several operators, all clicking fast.

# The provider `broken` always fails, which makes dead letters.
_RULES = "location / { return 204; } location /broken { return 503; }"


async def run(bench: Bench) -> None:
    count = bench.size(1_000_000)
    cases = bench.cases(["pages", "streams"])
    if "pages" in cases:
        await _pages(bench, count)
    if "streams" in cases:
        await _streams(bench, max(10, min(5000, count // 200)))


def _with_a_broken_channel(nginx: Nginx) -> Settings:
    broken = {"type": "http", "url": f"{nginx.url}/broken", "secret": SECRET, "breaker": {"failures": 10**6}}
    return {"providers": {"broken": broken}, "channels": {"chat": {"providers": ["broken"], "retry": []}}}


async def _pages(bench: Bench, count: int) -> None:
    directory, on_sqlite = bench.directory("console"), bench.store == "sqlite"
    if on_sqlite:
        file = await fill(bench, bench.keep or directory, count)
        if bench.keep:  # This scenario adds to the store.
            directory.mkdir()
            shutil.copy(file, directory)
    async with bench.service(_with_a_broken_channel, rules=_RULES, directory=directory) as tidings:
        if not on_sqlite:
            await measure_batches(tidings, count)
        paths = await _furnish(tidings, min(count // 10, USERS))
        async with _signed_in(tidings) as browser:
            for name, path in paths.items():
                slowest = max([await _view(browser, path) for _ in range(VIEWS)])
                bench.report(f"{name}: slowest of {VIEWS}", slowest, "ms", at_most=200)
            await _beside_sends(bench, tidings, browser, paths, count // 10)


async def _furnish(tidings: Tidings, size: int) -> dict[str, str]:
    """Gives each page something to show, and returns the pages by name."""
    doomed = {"to": {"chat": "#room"}, "content": {"chat": {"text": "Hello"}}}
    await tidings.call("POST", "/v1/notifications/batch", {"notifications": [doomed] * min(size, 1000)})
    code = {"user": "user-1", "template": "code", "data": {"code": "492817"}, "idempotency_key": "needle"}
    await tidings.call("POST", "/v1/notifications", code)
    newest = (await tidings.call("GET", "/v1/notifications?limit=1&kind=orders"))["items"][0]
    rows = "id\n" + "".join(f"user-{index}\n" for index in range(size))
    async with tidings.session.post("/v1/audiences", data=rows, headers={"content-type": "text/csv"}) as reply:
        audience = (await reply.json())["id"]
    data = {"order": 1, "item": "kettle", "carrier": "Parcelway", "link": "https://example.com"}
    request = {"audience": audience, "template": "offer", "data": data}
    draft, sent = [(await tidings.call("POST", "/v1/campaigns", request))["id"] for _ in range(2)]
    await tidings.call("POST", f"/v1/campaigns/{sent}/start")
    await tidings.nginx.wait_for(min(size, 1000) + 1 + size)
    await tidings.settle()
    search = "/console/notifications?"
    return {
        "overview": "/",
        "newest notifications": search,
        "search by user": f"{search}q={newest['user']}",
        "search by address": f"{search}q={newest['deliveries'][0]['to']}",
        "search by id": f"{search}q={newest['deliveries'][0]['id']}",
        "search by key": f"{search}q=needle",
        "search that finds nothing": f"{search}q=nobody",
        "filter that finds nothing": f"{search}delivery_status=skipped",
        "users": "/console/users",
        "a user, with a what-if": f"/console/users/{newest['user']}?template=order",
        "templates": "/console/templates",
        "the editor": "/console/templates/order",
        "campaigns": "/console/campaigns",
        "an audience": f"/console/audiences/{audience}",
        "a draft, with its preflight": f"/console/campaigns/{draft}",
        "a finished campaign": f"/console/campaigns/{sent}",
        "its notifications": f"{search}campaign={sent}",
        "dead letters": "/console/dead-letters",
        "activity": "/console/activity",
    }


async def _beside_sends(
    bench: Bench, tidings: Tidings, browser: aiohttp.ClientSession, paths: dict[str, str], count: int
) -> None:
    times: defaultdict[str, list[float]] = defaultdict(list)
    pages = cycle(paths.items())

    async def browse() -> None:
        for name, path in pages:
            times[name].append(await _view(browser, path))
            await asyncio.sleep(PAUSE)

    alone, watched = [], []
    for _ in range(bench.rounds):
        alone.append((await measure_batches(tidings, count)).rate)
        async with asyncio.TaskGroup() as group:
            browsing = group.create_task(browse())
            watched.append((await measure_batches(tidings, count)).rate)
            browsing.cancel()
    ratio = bench.report_rounds("sends beside the console", watched) / bench.report_rounds("sends alone", alone)
    bench.report("beside over alone", ratio, at_least=0.9)
    if every := [each for series in times.values() for each in series]:
        slowest = max(times, key=lambda name: max(times[name], default=0))
        bench.report(f"pages beside flat-out sends: p50 of {len(every)}", percentile(every, 50), "ms", at_most=200)
        bench.report(f"the slowest, {slowest}", max(every), "ms")


@asynccontextmanager
async def _signed_in(tidings: Tidings) -> AsyncIterator[aiohttp.ClientSession]:
    # By default a jar takes no cookies from a bare IP address.
    async with aiohttp.ClientSession(tidings.url, cookie_jar=aiohttp.CookieJar(unsafe=True)) as browser:
        await (await browser.post("/console/sign-in", data={"key": tidings.key})).read()
        yield browser


async def _view(browser: aiohttp.ClientSession, path: str) -> float:
    began = time.perf_counter()
    async with browser.get(path) as reply:
        page = await reply.text()
    if reply.status != 200 or "Sign out" not in page:
        raise Failure(f"{path} answered {reply.status} at {reply.url}.")
    return (time.perf_counter() - began) * 1000


async def _streams(bench: Bench, count: int) -> None:
    """One for each of as many users. They are bare sockets, so that the load costs little beside the service."""
    ids, seconds = [user(index)["id"] for index in range(count)], bench.seconds(30)
    async with (
        bench.service({"channels": {"inbox": {}}}, users=count, fresh=True) as tidings,
        AsyncExitStack() as stack,
    ):
        before = tidings.resident_mb()
        readers = [await _open_stream(tidings, stack, id) for id in ids]
        bench.report("memory for each stream", (tidings.resident_mb() - before) * 1000 / count, "kB")
        spent = tidings.cpu_seconds()
        await asyncio.sleep(seconds)
        bench.report(f"{count:,} idle streams: CPU", (tidings.cpu_seconds() - spent) / seconds * 100, "%")

        began = time.perf_counter()
        for start in range(0, count, 1000):
            sends = [{"user": id, "content": {"inbox": {"title": f"For {id}."}}} for id in ids[start : start + 1000]]
            await tidings.call("POST", "/v1/notifications/batch", {"notifications": sends})
        async with asyncio.timeout(120):
            for id, reader in zip(ids, readers, strict=True):
                await reader.readuntil(f"For {id}.".encode())
        bench.report("an item to every stream", time.perf_counter() - began, "s")
        bench.report(f"peak memory with {count:,} streams", tidings.peak_mb(), "MB", at_most=500)


async def _open_stream(tidings: Tidings, stack: AsyncExitStack, user_id: str) -> asyncio.StreamReader:
    token, address = (await tidings.call("POST", f"/v1/users/{user_id}/tokens"))["token"], urlsplit(tidings.url)
    reader, writer = await asyncio.open_connection(address.hostname, address.port)
    stack.callback(writer.close)
    lines = (
        "GET /v1/me/inbox/stream?unread=true HTTP/1.1",
        f"Host: {address.netloc}",
        f"Authorization: Bearer {token}",
    )
    writer.write("\r\n".join((*lines, "", "")).encode())
    if not (status := await reader.readline()).startswith(b"HTTP/1.1 200"):
        raise Failure(f"A stream answered {status!r}.")
    await reader.readuntil(b"event: unread")
    return reader
