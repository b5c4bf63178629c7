"""The built wheel, in an empty environment outside the checkout."""

import json
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests.cli.support import ROOT, edit, line_with, run, started
from tests.providers.test_mailpit import mailpit  # noqa: F401 (a fixture)
from tests.support.clock import until

pytestmark = pytest.mark.timeout(600)  # The first run downloads the dependencies.


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The environment's `bin`. pytest is there to run a user's tests."""
    home, uv = tmp_path_factory.mktemp("installed"), Path(sys.executable).with_name("uv")
    subprocess.run([uv, "build", "-q", "--wheel", "--out-dir", home, ROOT], cwd=home, check=True)
    subprocess.run([uv, "venv", "-q", "--python", sys.executable, "env"], cwd=home, check=True)
    subprocess.run([uv, "pip", "install", "-q", "-p", "env", *home.glob("*.whl"), "pytest"], cwd=home, check=True)
    return home / "env/bin"


async def test_init_keys_serve_and_one_post_bring_a_mail(installed, mailpit, tmp_path):  # noqa: F811
    (smtp, mail), tidings = mailpit, installed / "tidings"
    assert (await run(tidings, "init", cwd=tmp_path)).ok
    edit(config := tmp_path / "tidings.toml", "port = 1025", f"port = {smtp['port']}")
    if smtp["tls"] == "starttls":
        edit(
            config, 'tls = "none"', "\n".join(f"{k} = {smtp[k]!r}" for k in ("tls", "ca_file", "username", "password"))
        )
    key = (await run(tidings, "keys", "create", "shop", "--scope", "send", cwd=tmp_path)).ok.strip()
    send = {"user": {"id": "u1", "email": "ada@example.com"}, "template": "order-shipped", "data": {"order": 1042}}

    async def arrived():
        return (await mail.get("/messages")).json()["messages"]

    async with started(tidings, "serve", "--port", "0", cwd=tmp_path) as server, httpx.AsyncClient() as http:
        url = f"http://127.0.0.1:{json.loads(await line_with(server, 'serving'))['port']}/v1/notifications"
        assert (await http.post(url, json=send, headers={"Authorization": f"Bearer {key}"})).status_code == 202
        [message] = await until(arrived)

    assert (message["Subject"], message["To"][0]["Address"]) == ("Order 1042 has shipped", "ada@example.com")
    assert 'class="card"' in (await mail.get("/message/latest")).json()["HTML"]


USERS_TESTS = """
import asyncio
import pytest
import tidings

def test_blocking(outbox):
    with tidings.Client() as client:
        client.put_user("ada", email="ada@example.com")
        sends = [{"user": "ada", "template": "order-shipped", "data": {"order": n}} for n in range(3)]
        ids = [each.id for each in client.send_batch(sends)]
        assert [each.notification for each in outbox.sent("email")] == ids
        assert len(outbox.sent("inbox", user="ada")) == 3
        assert [each.id for each in client.list_notifications()] == ids[::-1]
        with pytest.raises(tidings.client.NotFound):
            client.get_user("nobody")

def test_async(outbox):
    async def send():
        async with tidings.AsyncClient() as client:
            await client.send(to={"email": "new@example.com"}, template="login-code", data={"code": "007"})

    asyncio.run(send())
    assert "007" in outbox.one().content.text
"""


async def test_the_clients_and_the_fixture_work_in_a_users_project(installed, tmp_path):
    assert (await run(installed / "tidings", "init", cwd=tmp_path)).ok
    (tmp_path / "test_app.py").write_text(USERS_TESTS)

    assert "2 passed" in (await run(installed / "pytest", "-q", cwd=tmp_path)).ok
