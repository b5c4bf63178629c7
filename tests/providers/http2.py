"""Real HTTP/2 servers on loopback, and certificates for them."""

import asyncio
import ssl
import struct
from contextlib import asynccontextmanager, suppress

import trustme

from tests.support.programs import free_port, need

# From RFC 9113.
PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
DATA, HEADERS, RST_STREAM, SETTINGS, WINDOW_UPDATE = 0, 1, 3, 4, 8
ACK, END_STREAM, END_HEADERS = 1, 1, 4
MAX_STREAMS, REFUSED_STREAM, STATUS_200 = 3, (7).to_bytes(4), b"\x88"


class Certificates:
    def __init__(self, directory, host="127.0.0.1"):
        self.directory = directory
        self.ca_file, self.pem = directory / "ca.pem", directory / "server.pem"
        authority = trustme.CA()
        authority.cert_pem.write_to_path(self.ca_file)
        authority.issue_cert(host).private_key_and_cert_chain_pem.write_to_path(self.pem)

    def server_context(self):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.pem)
        return context


@asynccontextmanager
async def nginx(certificates, upstream, *, http2=True, keepalive_requests=1000):
    """Passes requests to `upstream`, noting the protocol and the connection that each came by."""
    directory, port = certificates.directory, free_port()
    temporary = "".join(f"{kind}_temp_path tmp;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (directory / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid nginx.pid; events {{ worker_connections 1024; }}
        http {{
            access_log off; {temporary}
            server {{
                listen 127.0.0.1:{port} ssl {"http2" if http2 else ""};
                ssl_certificate {certificates.pem}; ssl_certificate_key {certificates.pem};
                keepalive_requests {keepalive_requests};
                location / {{
                    proxy_pass {upstream};
                    proxy_set_header X-Protocol $server_protocol;
                    proxy_set_header X-Connection $connection;
                }}
            }}
        }}""")
    async with _running(port, need("nginx"), "-p", directory, "-e", "error.log", "-c", "nginx.conf"):
        yield f"https://127.0.0.1:{port}"


@asynccontextmanager
async def nghttpd(certificates, files):
    """Speaks nothing but HTTP/2. Answers 200 for a path that is in `files`, else 404."""
    port, pem = free_port(), certificates.pem
    async with _running(port, need("nghttpd"), "--address=127.0.0.1", f"--htdocs={files}", port, pem, pem):
        yield f"https://127.0.0.1:{port}"


@asynccontextmanager
async def _running(port, *command):
    process = await asyncio.create_subprocess_exec(*map(str, command))
    try:
        async with asyncio.timeout(20):
            while not await _listening(port):
                assert process.returncode is None, f"{command[0]} did not start"
                await asyncio.sleep(0.01)
        yield
    finally:
        if process.returncode is None:
            process.kill()
        await process.wait()


async def _listening(port):
    try:
        _, writer = await asyncio.open_connection("127.0.0.1", port)
    except OSError:
        return False
    writer.close()
    return True


class OneStreamAtFirst:
    """Answers 200 as APNs does: a connection may have one stream open until a request on it has been answered.

    No packaged server raises its limit like that. This one reads no header, so it needs no HPACK.
    """

    def __init__(self, certificates):
        self._tls = certificates.server_context()
        self._tls.set_alpn_protocols(["h2"])
        self.connections = self.answered = self.refused = 0
        self.closed = asyncio.Event()
        self._writers = []

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0, ssl=self._tls, backlog=1024)
        self.address = f"https://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self._server.close()
        self.drop_connections()

    def drop_connections(self):
        for writer in self._writers:
            writer.transport.abort()

    async def _serve(self, reader, writer):
        self.connections += 1
        self._writers.append(writer)

        def write(kind, flags, stream, payload=b""):
            writer.write(len(payload).to_bytes(3) + struct.pack("!BBI", kind, flags, stream) + payload)

        acknowledged, first, refused = 0, None, set()
        with suppress(asyncio.IncompleteReadError, OSError):
            await reader.readexactly(len(PREFACE))
            write(SETTINGS, 0, 0, struct.pack("!HI", MAX_STREAMS, 1))
            while True:
                head = await reader.readexactly(9)
                await reader.readexactly(int.from_bytes(head[:3]))
                kind, flags, stream = struct.unpack("!BBI", head[3:])
                if kind == SETTINGS and flags & ACK:
                    acknowledged += 1
                elif kind == SETTINGS:
                    write(SETTINGS, ACK, 0)
                elif kind == HEADERS and (first := first or stream) != stream and acknowledged < 2:
                    refused.add(stream)
                    self.refused += 1
                    write(RST_STREAM, 0, stream, REFUSED_STREAM)
                elif kind == DATA and flags & END_STREAM and stream not in refused:
                    if stream == first:
                        write(SETTINGS, 0, 0, struct.pack("!HI", MAX_STREAMS, 1000))
                        write(WINDOW_UPDATE, 0, 0, (2**30).to_bytes(4))
                    self.answered += 1
                    write(HEADERS, END_STREAM | END_HEADERS, stream, STATUS_200)
        writer.close()
        self.closed.set()
