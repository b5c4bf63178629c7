"""Postfix's smtp-sink as the mail server. For TLS, nginx stands in front of it."""

import os
import re
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Any

from bench.harness.nginx import write_certificates
from bench.harness.processes import Failure, program, started, until
from tidings.drill.site import LOOPBACK, free_port

SENDER = "The Kettle Shop <hello@example.com>"

_STREAM = Path("/usr/lib/nginx/modules/ngx_stream_module.so")
_FRONT = """load_module {module};
daemon off;
master_process off;
pid nginx.pid;
error_log stderr;
events {{ worker_connections 4096; }}
stream {{ server {{
    listen {host}:{port} ssl;
    ssl_certificate server.pem;
    ssl_certificate_key server.pem;
    proxy_pass {host}:{behind};
}} }}
"""


class Sink:
    def __init__(self, counter: Path, port: int, ca_file: Path | None) -> None:
        self._counter, self.port, self._ca_file = counter, port, ca_file

    @property
    def settings(self) -> dict[str, Any]:
        """Those that make Tidings send its email here."""
        security = {"tls": "tls", "ca_file": str(self._ca_file)} if self._ca_file else {"tls": "none"}
        provider = {"type": "smtp", "host": LOOPBACK, "port": self.port, "from": SENDER, **security}
        return {"providers": {"sink": provider}, "channels": {"email": {"providers": ["sink"]}}}

    def received(self) -> int:
        with self._counter.open("rb") as output:
            output.seek(max(0, self._counter.stat().st_size - 200))
            return max(map(int, re.findall(rb"mesg=(\d+)\r", output.read())), default=0)

    async def wait_for(self, count: int) -> float:
        """Returns when the last of them arrived, by the monotonic clock."""

        async def arrived() -> bool:
            return self.received() >= count

        await until(arrived, f"{count:,} mails", seconds=120 + count / 20, every=0.01)
        return time.monotonic()

    def check(self, count: int) -> None:
        """It only counts, so this is as near to "exactly once" as it gets."""
        if (received := self.received()) != count:
            raise Failure(f"{count:,} mails were due, but {received:,} arrived.")


@asynccontextmanager
async def smtp_sink(directory: Path, *, tls: bool = False) -> AsyncIterator[Sink]:
    directory.mkdir(parents=True)
    port, counter = free_port(), directory / "counter"
    as_user = ("-u", "nobody") if os.geteuid() == 0 else ()
    command = (program("smtp-sink", "postfix"), *as_user, "-c", "-m", "1024", f"{LOOPBACK}:{port}", "1024")
    async with AsyncExitStack() as stack:
        await stack.enter_async_context(started(*command, log=counter, port=port))
        if not tls:
            yield Sink(counter, port, None)
            return
        if not _STREAM.exists():
            raise Failure("SMTP over TLS needs nginx's stream module. On Debian: apt-get install libnginx-mod-stream")
        front, ca_file = free_port(), write_certificates(directory)
        (directory / "nginx.conf").write_text(_FRONT.format(module=_STREAM, host=LOOPBACK, port=front, behind=port))
        nginx = (program("nginx", "nginx-light"), "-p", directory, "-c", "nginx.conf")
        await stack.enter_async_context(started(*nginx, log=directory / "error.log", port=front))
        yield Sink(counter, front, ca_file)
