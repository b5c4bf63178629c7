"""What can be checked of the deployment files without a container engine."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from typer.main import get_command

from tests.cli.support import run
from tests.operating.support import DEPLOY
from tests.support.programs import need
from tidings.cli import app
from tidings.config import load_settings
from tidings.service import check

ROOT = DEPLOY.parent


@pytest.mark.parametrize("size", ["single", "postgres", "kafka"])
def test_each_compose_file_is_valid_and_gives_its_nodes_a_valid_configuration(size, monkeypatch):
    command = [need("docker-compose"), "-f", DEPLOY / "compose" / size / "compose.yaml", "config", "--format", "json"]
    output = subprocess.check_output(command, env=os.environ | {"POSTGRES_PASSWORD": "example"})
    services = json.loads(output)["services"].values()
    nodes = [each for each in services if "build" in each]
    assert nodes
    assert {port["host_ip"] for each in services for port in each.get("ports", ())} == {"127.0.0.1"}
    for node in nodes:
        assert Path(node["build"]["context"], node["build"]["dockerfile"]).samefile(DEPLOY / "Dockerfile")
        for name, value in node["environment"].items():
            monkeypatch.setenv(name, value)
        [folder] = [each["source"] for each in node["volumes"] if each["target"] == "/etc/tidings"]
        check(settings := load_settings(Path(folder, "tidings.toml")))
        assert (settings.server.public_url, settings.public_url) == (None, "http://127.0.0.1:8420")
        name, *arguments = node.get("command") or ["serve"]
        get_command(app).commands[name].make_context(name, arguments)


@pytest.mark.parametrize("size", ["single", "postgres", "kafka"])
def test_what_is_in_the_env_file_reaches_every_node(size, tmp_path):
    shutil.copy(DEPLOY / "compose" / size / "compose.yaml", tmp_path)
    given = {"POSTGRES_PASSWORD": "example", "SMTP_PASSWORD": "made-up", "PUBLIC_URL": "https://notify.example.com"}
    (tmp_path / ".env").write_text("".join(f"{name}={value}\n" for name, value in given.items()))
    output = subprocess.check_output([need("docker-compose"), "config", "--format", "json"], cwd=tmp_path)
    nodes = [each for each in json.loads(output)["services"].values() if "build" in each]
    assert nodes
    assert all(node["environment"] == given for node in nodes)


def test_the_image_is_built_from_what_exists_and_does_not_run_as_root():
    dockerfile = (DEPLOY / "Dockerfile").read_text()
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert set(re.search(r"EXTRAS=(.*)", dockerfile)[1].split(",")) <= set(extras)
    copied = [name for line in re.findall(r"^COPY (?!--)(.*) \S+$", dockerfile, re.MULTILINE) for name in line.split()]
    assert all((ROOT / name).exists() for name in copied)
    assert int(re.findall(r"^USER (.*)", dockerfile, re.MULTILINE)[-1]) > 0


async def test_the_images_health_check_passes_only_while_the_service_is_up(tidings):
    _, *arguments = json.loads(re.search(r'CMD (\["python".*)', (DEPLOY / "Dockerfile").read_text())[1])
    arguments = [each.replace("8420", tidings.url.rpartition(":")[2]) for each in arguments]
    assert (await run(sys.executable, *arguments, cwd=ROOT)).code == 0
    tidings.service.stopped_stages = lambda: ["Router"]
    assert (await run(sys.executable, *arguments, cwd=ROOT)).code == 1


def test_systemd_accepts_the_unit(tmp_path):
    unit = tmp_path / "tidings.service"
    unit.write_text((DEPLOY / unit.name).read_text().replace("/opt/tidings/bin", str(Path(sys.executable).parent)))
    verdict = subprocess.run([need("systemd-analyze"), "verify", unit], capture_output=True, text=True)
    assert (verdict.returncode, unit.name in verdict.stderr) == (0, False), verdict.stderr
