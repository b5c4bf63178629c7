"""The client's wheel, built from its source archive, in an environment with nothing else."""

import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.cli.support import ROOT, run

pytestmark = [pytest.mark.store("sqlite"), pytest.mark.timeout(600)]  # The first run downloads the dependencies.

PROGRAM = """
import importlib.util, tidings, tidings.relay.command
assert not importlib.util.find_spec("tidings.server")
print(tidings.Client().send(user="ada", content={"sms": {"text": "Alone"}}).id)
"""

IN_DJANGO = """
import django, django.conf, tidings.sqlalchemy.database
django.conf.settings.configure(INSTALLED_APPS=["tidings.django"])
django.setup()
import tidings.django.management.commands.tidings_relay, tidings.django.migrations
"""


async def test_it_is_small_and_sends_a_message(tidings, gateway, tmp_path):
    python = tmp_path / "env/bin/python"

    def uv(*arguments):
        subprocess.run([Path(sys.executable).with_name("uv"), *arguments], cwd=tmp_path, check=True)

    async def succeed(*command):
        finished = await run(*command, cwd=tmp_path, env={"TIDINGS_URL": tidings.url, "TIDINGS_API_KEY": tidings.key})
        return finished.ok

    uv("build", "-q", "--out-dir", tmp_path, ROOT / "clients/python")
    uv("venv", "-q", "--python", sys.executable, "env")
    uv("pip", "install", "-q", "-p", "env", *tmp_path.glob("*.whl"))

    await tidings.read((await succeed(python, "-c", PROGRAM)).strip())

    assert gateway.texts == ["Alone"]
    size = sum(each.stat().st_size for each in (tmp_path / "env/lib").rglob("*") if each.is_file())
    print(f"{size / 1e6:.1f} MB")
    assert size < 15e6
    assert "--refused" in await succeed(python.with_name("tidings"), "relay", "--help")
    assert "come with the server" in (await run(python.with_name("tidings"), "serve", cwd=tmp_path)).error
    uv("pip", "install", "-q", "-p", "env", "django", "sqlalchemy")
    await succeed(python, "-c", IN_DJANGO)


def test_it_has_the_servers_version_and_asks_for_the_same_libraries():
    server, client = (
        tomllib.loads((ROOT / folder / "pyproject.toml").read_text())["project"] for folder in (".", "clients/python")
    )

    assert (client["version"], client["requires-python"]) == (server["version"], server["requires-python"])
    assert set(client["dependencies"]) <= set(server["dependencies"])
