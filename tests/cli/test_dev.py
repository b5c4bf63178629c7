import httpx

from tests.cli.support import TIDINGS, line_with, run, started
from tests.support.programs import need


async def test_the_printed_lines_work_as_pasted_and_each_message_is_shown(tmp_path):
    need("curl")
    async with started(TIDINGS, "dev", "--port", "0", cwd=tmp_path, env={"TMPDIR": str(tmp_path)}) as dev:
        await line_with(dev, "The console")
        console, export, curl = [await line_with(dev, text) for text in ("http://", "export ", "curl ")]

        assert (await run("sh", "-c", curl, cwd=tmp_path)).json["status"] == "queued"
        assert {(await line_with(dev, "  ntf_")).partition("  ")[0] for _ in range(4)} == {
            "email to ada@example.com",
            "sms to +12025550142",
            "push to adas-phone",
            "inbox to ada",
        }

        send = f"{export}; '{TIDINGS}' send login-code --to +12025550142 -d 'code=007\x1b[2J' --wait"
        assert "sent" in (await run("sh", "-c", send, cwd=tmp_path)).ok
        assert await line_with(dev, "login code") == r"| 007\x1b[2J is your login code."

        async with httpx.AsyncClient(follow_redirects=True) as browser:
            assert "Outbox" in (await browser.get(console)).text

    assert dev.returncode == 0
    assert list(tmp_path.iterdir()) == []
