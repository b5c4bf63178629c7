"""The manual's commands work, and its links lead somewhere."""

import asyncio
import os
import re
import signal
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.programs import free_port, need
from tests.support.smtp import SmtpServer

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]


async def test_the_tutorial_works_as_written(tmp_path):
    need("curl")
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "COLUMNS": "200"}

    async with SmtpServer() as smtp:
        # Only the ports differ from the page, so that the test can run beside anything.
        port = free_port()
        move_ports = f"sed -i.bak 's/= 8420/= {port}/; s/= 1025/= {smtp.options['port']}/' tidings.toml\n"
        script = "".join(blocks).replace("8420", str(port)).replace("tidings check\n", move_ports + "tidings check\n")
        shell = await asyncio.create_subprocess_exec(
            *("bash", "-euo", "pipefail", "-c", script),
            cwd=tmp_path,
            env=environment,
            stdout=(transcript := tmp_path / "transcript").open("w"),
            stderr=asyncio.subprocess.STDOUT,
            start_new_session=True,
        )
        try:
            assert await shell.wait() == 0, transcript.read_text()
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
        mails = await smtp.wait_for(3)

    assert [(mail.to, mail.subject) for mail in mails] == [
        ("ada@example.com", "Order 1042 has shipped"),
        ("ada@example.com", "Order 1043 has shipped"),
        ("bo@example.com", "20% off this week"),
    ]
    assert re.search(r"opted.out.*quiet.hours.*314159", transcript.read_text(), re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_each_link_leads_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
            assert anchor in anchors, path
