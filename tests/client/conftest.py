import asyncio
import inspect
from collections.abc import AsyncIterator, Iterator

import httpx
import pytest
from aiohttp import web

from tidings import AsyncClient, Client

LOSE_REPLY = "lose"


class Proxy:
    """Stands before the real service. Each of `faults` spoils one request: LOSE_REPLY, (status, headers) or None."""

    def __init__(self, upstream, http):
        self.upstream, self.http = upstream, http
        self.faults, self.paths = [], []

    async def handle(self, request):
        self.paths.append(request.path)
        fault, body = self.faults.pop(0) if self.faults else None, await request.content.read()
        if isinstance(fault, tuple):
            return web.Response(status=fault[0], headers=fault[1], text="<html>From the proxy</html>")
        url = self.upstream + request.raw_path
        reply = await self.http.request(request.method, url, headers=request.raw_headers, content=body)
        if fault == LOSE_REPLY:
            request.transport.close()
        return web.Response(status=reply.status_code, body=reply.content)


@pytest.fixture
async def proxy(tidings):
    async with httpx.AsyncClient(timeout=60) as http:
        proxy = Proxy(tidings.url, http)
        runner = web.ServerRunner(web.Server(proxy.handle, access_log=None), shutdown_timeout=0.1)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        proxy.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        yield proxy
        await runner.cleanup()


class Either:
    """Either client, with every method awaited and every list read whole. Its pauses are noted, not taken."""

    def __init__(self, kind, url, key):
        self.pauses, self.on_pause = [], None
        loop = asyncio.get_running_loop()

        async def pause(seconds):
            self.pauses.append(seconds)
            if self.on_pause:
                await self.on_pause()

        def block(seconds):
            asyncio.run_coroutine_threadsafe(pause(seconds), loop).result()

        self.real = kind(url, key, sleep=pause if kind is AsyncClient else block)

    def __getattr__(self, name):
        async def call(*args, **kwargs):
            result = await asyncio.to_thread(getattr(self.real, name), *args, **kwargs)
            if isinstance(result, AsyncIterator):
                return [item async for item in result]
            if isinstance(result, Iterator):
                return await asyncio.to_thread(list, result)
            return await result if inspect.iscoroutine(result) else result

        return call


@pytest.fixture(params=[Client, AsyncClient])
async def connect(request):
    made = []
    yield lambda url, key: made.append(Either(request.param, url, key)) or made[-1]
    for each in made:
        await (each.aclose() if request.param is AsyncClient else each.close())


@pytest.fixture
async def client(connect, proxy, tidings):
    return connect(proxy.url, tidings.key)
