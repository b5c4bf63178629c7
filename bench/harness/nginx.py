"""nginx as the provider. Its log says what arrived and when; during a run it is only counted, not parsed."""

import asyncio
import time
from array import array
from collections import Counter
from collections.abc import AsyncIterator, Collection, Iterable, Iterator
from contextlib import asynccontextmanager
from pathlib import Path

import trustme

from bench.harness.processes import Failure, program, started
from tidings.drill.site import LOOPBACK, free_port
from tidings.model.ids import STEP

PATIENCE = 120  # Seconds without a single arrival, after which a run has stalled.
_SHARDS = 61

_ECHO = Path("/usr/lib/nginx/modules/ngx_http_echo_module.so")
_CONFIG = """
{modules}
daemon off;
master_process off;
pid nginx.pid;
worker_rlimit_nofile 16384;
events {{ worker_connections 8192; }}
http {{
    log_format arrival '$msec $http_webhook_id';
    access_log arrivals.log arrival buffer=256k flush=50ms;
    client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
    client_body_buffer_size 64k;
    keepalive_requests 1000000000;
    keepalive_timeout 1h;
    default_type application/json;
    ssl_certificate server.pem;
    ssl_certificate_key server.pem;
    server {{
        listen {host}:{port} backlog=4096;
        listen {host}:{tls_port} ssl http2 backlog=4096;
        http2_max_concurrent_streams 1000;
        {rules}
    }}
}}
"""

ACCEPT = "location / { return 204; }"


def slow(seconds: float, *, unless: str = "") -> str:
    """Rules for a provider that takes this long over each call. An arrival is logged as it is answered."""
    if not _ECHO.exists():
        raise Failure("A slow provider needs nginx's echo module. On Debian: apt-get install libnginx-mod-http-echo")
    return f"location / {{ {unless} echo_read_request_body; echo_sleep {seconds}; echo '{{}}'; }}"


def number(id: str | bytes) -> int:
    """The id of a notification, or of one of its deliveries, as the same integer."""
    return int(id[4:], 16) // STEP


class Nginx:
    def __init__(self, directory: Path) -> None:
        self.port, self.tls_port = free_port(), free_port()
        self.url, self.tls_url = f"http://{LOOPBACK}:{self.port}", f"https://{LOOPBACK}:{self.tls_port}"
        self.ca_file = directory / "ca.pem"
        self.pid = 0
        self._log = directory / "arrivals.log"
        self._start = self._read_to = self._count = 0

    def count(self) -> int:
        with self._log.open("rb") as log:
            log.seek(self._read_to)
            while chunk := log.read(1 << 20):
                self._read_to += len(chunk)
                self._count += chunk.count(b"\n")
        return self._count

    def forget(self) -> None:
        """Count from nothing again. Call it only when all that was sent has been waited for."""
        self.count()
        self._start, self._count = self._read_to, 0

    async def wait_for(self, count: int) -> float:
        """Wait for this many arrivals, and return the time of the latest, as `time.time()` gives it."""
        seen, seen_at = 0, time.monotonic()
        while self.count() < count:
            if self._count > seen:
                seen, seen_at = self._count, time.monotonic()
            elif time.monotonic() > seen_at + PATIENCE:
                raise Failure(f"Only {seen:,} of {count:,} messages arrived, and none in the last {PATIENCE} s.")
            await asyncio.sleep(0.05)
        with self._log.open("rb") as log:
            log.seek(max(0, self._read_to - 256))
            return _time(log.read().split(b"\n")[-2].split()[0])

    def arrivals(self) -> Iterator[tuple[float, int]]:
        """Time and `number` of each. The number is 0 for a request that bore no `webhook-id`."""
        with self._log.open("rb") as log:
            log.seek(self._start)
            for line in log:
                if line.endswith(b"\n"):
                    at, id = line.split()
                    yield _time(at), 0 if id == b"-" else number(id)

    def times_of(self, numbers: Collection[int]) -> dict[int, float]:
        return {each: at for at, each in self.arrivals() if each in numbers}

    def check_once(self, accepted: Iterable[int] | None = None) -> None:
        """Fail unless each of these notifications, and no other, arrived once. With none given: none twice."""
        arrived = _shards(each for _, each in self.arrivals())
        wrong: Counter[str] = Counter()
        for came, due in zip(arrived, arrived if accepted is None else _shards(accepted), strict=True):
            distinct, expected = set(came), set(due)
            wrong["arrived twice"] += len(came) - len(distinct)
            wrong["never arrived"] += len(expected - distinct)
            wrong["arrived unasked"] += len(distinct - expected)
        if wrong.total():
            raise Failure("Not exactly once: " + ", ".join(f"{count:,} {what}" for what, count in wrong.items()))


@asynccontextmanager
async def running_nginx(directory: Path, rules: str = ACCEPT) -> AsyncIterator[Nginx]:
    directory.mkdir(parents=True)
    nginx = Nginx(directory)
    write_certificates(directory)
    modules = f"load_module {_ECHO};" if "echo_" in rules else ""
    config = _CONFIG.format(modules=modules, host=LOOPBACK, port=nginx.port, tls_port=nginx.tls_port, rules=rules)
    (directory / "nginx.conf").write_text(config)
    command = (program("nginx", "nginx-light"), "-p", directory, "-c", "nginx.conf")
    async with started(*command, log=directory / "error.log", port=nginx.port) as process:
        nginx.pid = process.pid
        yield nginx


def write_certificates(directory: Path) -> Path:
    """Writes server.pem, and returns the file of the authority that signed it."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(directory / "ca.pem")
    authority.issue_cert(LOOPBACK).private_key_and_cert_chain_pem.write_to_path(directory / "server.pem")
    return directory / "ca.pem"


def _time(logged: bytes) -> float:
    return float(logged) + 0.0005  # nginx rounds down to the millisecond.


def _shards(numbers: Iterable[int]) -> "list[array[int]]":
    """Ten million numbers take 80 MB this way, and only one shard at a time need become a set."""
    shards = [array("q") for _ in range(_SHARDS)]
    for each in numbers:
        shards[each % _SHARDS].append(each)
    return shards
