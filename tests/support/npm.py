"""Installs JavaScript packages for a test."""

import subprocess

from tests.support.programs import need


def install(project, *packages):
    need("node")
    (project / "package.json").write_text('{"type": "module"}')
    quietly = ["--no-audit", "--no-fund", "--prefer-offline", "--ignore-scripts"]
    subprocess.run([need("npm"), "install", *quietly, *packages], cwd=project, check=True)
