"""Runs programs as a person would: as processes, with only the settings that they were given."""

import asyncio
import json
import os
import sys
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from subprocess import PIPE, STDOUT

ROOT = Path(__file__).parents[2]
TIDINGS = Path(sys.executable).with_name("tidings")


@dataclass
class Finished:
    code: int
    out: str
    err: str

    @property
    def ok(self):
        assert self.code == 0, self.out + self.err
        return self.out

    @property
    def json(self):
        return json.loads(self.ok)

    @property
    def error(self):
        assert self.code != 0, self.out
        assert "Traceback" not in self.err, self.err
        return self.err


def environment(given):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("TIDINGS_", "PYTHONPATH"))}
    # An HTTP client takes 70 ms to read a bundle of certificates, and none to be told of a folder. All is on loopback.
    return inherited | {"SSL_CERT_FILE": "", "SSL_CERT_DIR": str(ROOT / "tests")} | (given or {})


async def run(*command, cwd, env=None, stdin=""):
    pipes = {"stdin": PIPE, "stdout": PIPE, "stderr": PIPE}
    process = await asyncio.create_subprocess_exec(*command, cwd=cwd, env=environment(env), **pipes)
    try:
        out, err = await process.communicate(stdin.encode())
    finally:
        if process.returncode is None:
            process.kill()
    return Finished(process.returncode, out.decode(), err.decode())


@asynccontextmanager
async def started(*command, cwd, env=None):
    process = await asyncio.create_subprocess_exec(*command, cwd=cwd, env=environment(env), stdout=PIPE, stderr=STDOUT)
    try:
        yield process
    finally:
        if process.returncode is None:
            process.terminate()
        await process.communicate()


async def line_with(process, text):
    seen = []
    async with asyncio.timeout(90):
        while line := (await process.stdout.readline()).decode():
            if text in line:
                return line.strip()
            seen.append(line)
    raise AssertionError(f"It ended without printing {text!r}:\n{''.join(seen)}")


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))
