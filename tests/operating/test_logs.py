import json
import sys

from tests.cli.support import run
from tests.support.gateway import SECRET
from tests.support.harness import ok
from tests.support.process import process

PRIVATE = "zoe@example.com"
LEAKY = f"""
import asyncio, logging, threading, warnings
from tidings.logs import configure_logs

def fail():
    try:
        raise KeyError({PRIVATE!r})
    except KeyError as error:
        raise ValueError({PRIVATE!r}) from error

async def in_a_callback():
    asyncio.get_running_loop().call_soon(lambda _: fail(), {PRIVATE!r})
    await asyncio.sleep(0)

configure_logs()
asyncio.run(in_a_callback())
logging.getLogger("library").warning("Cannot reach {PRIVATE}")
logging.getLogger("uvicorn.error").error("Bad thing %s", {PRIVATE!r})
warnings.warn({PRIVATE!r})
thread = threading.Thread(target=fail)
thread.start()
thread.join()
fail()
"""


async def test_errors_and_libraries_are_logged_by_type_and_place_without_their_words(tmp_path):
    log = (await run(sys.executable, "-c", LEAKY, cwd=tmp_path)).err
    assert PRIVATE not in log
    lines = [json.loads(line) for line in log.splitlines()]
    assert [line["event"] for line in lines] == [*["library_logged"] * 4, "thread_failed", "crashed"]
    assert [cause["type"] for cause in lines[0]["error"]] == ["ValueError", "KeyError"]
    assert lines[-1]["error"][0]["frames"][-1].endswith("in fail")


async def test_a_users_whole_life_leaves_ids_in_the_log_and_nothing_else(world, gateway):
    user = {"id": "zoe-77", "name": "Zoe Quill", "email": PRIVATE, "phone": "+12025550177"}
    content = {"email": {"subject": "private words", "text": "private words"}, "sms": {"text": "private words"}}
    gateway.answer = lambda data: 410 if data["channel"] == "sms" else 500
    async with process(world, channels={"email": {"retry": []}}) as tidings:
        id = await tidings.text("", to=None, user=user, content=content)
        await tidings.reaches(id, "failed")
        deliveries = ok(await tidings.api.get(f"/v1/notifications/{id}"))["deliveries"]
        await tidings.api.get("/v1/notifications", params={"to": PRIVATE})
        await tidings.api.put("/v1/users/zoe-77", json={"phone": PRIVATE})
        await tidings.api.get(f"/{PRIVATE}", headers={"connection": "upgrade", "upgrade": PRIVATE})
        ok(await tidings.api.delete("/v1/users/zoe-77"))
        assert await tidings.node.stop() == 0
    log = tidings.node.log.read_text()
    assert all(json.loads(line)["event"] for line in log.splitlines())
    assert all(each["id"] in log for each in deliveries)
    assert [each for each in (*user.values(), "private words", SECRET, tidings.site.key) if each in log] == []
