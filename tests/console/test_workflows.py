from tests.console.support import Operator
from tests.workflows.support import comment, read_bell, standing, start


async def test_a_workflow_shows_where_its_runs_stand_and_a_run_can_be_cancelled_once(world):
    tidings = await start(world)
    operator, read = await Operator.sign_in(tidings), await comment(tidings)
    await read_bell(tidings, read)
    await world.advance("15m")
    waiting = await comment(tidings)
    await world.settle()

    picture = await operator.read("/console/workflows/comment")
    assert "Taken 2 Sent 2 Not sent 0 Read 1" in picture
    assert "Wait 15m 1 waiting Unless bell.read 1 skipped" in picture
    assert "bell.read , which holds" in await operator.read("/console/notifications", q=read)

    assert await operator.says(f"/console/runs/{waiting}/cancel") == ("good", "The run is cancelled.")
    assert await operator.says(f"/console/runs/{waiting}/cancel") == ("warn", "The run was cancelled already.")
    assert await standing(tidings, waiting) == ["cancelled", "taken", "cancelled"]


async def test_a_schedule_is_listed_and_paused(world):
    tidings = await start(world)
    send = {"user": "ada", "workflow": "comment", "data": {"text": "hi"}}
    await tidings.put("/v1/schedules/weekly", cron="0 9 * * mon", send=send)
    operator = await Operator.sign_in(tidings)

    assert "weekly 0 9 * * mon in the recipient’s zone comment to ada" in await operator.read("/console/schedules")
    assert (await operator.says("/console/schedules", name="weekly", action="pause"))[1] == "The schedule is paused."
    assert (await tidings.get("/v1/schedules/weekly"))["paused"] is True
