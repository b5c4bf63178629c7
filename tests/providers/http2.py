"""Real HTTP/2 servers on loopback, and certificates for them."""

import asyncio
import ssl
from contextlib import asynccontextmanager

import trustme

from tests.support.programs import free_port, need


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
