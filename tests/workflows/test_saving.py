"""Saving workflows, through the API and as files."""

import pytest
import tomli_w

from tests.support.harness import ok, problem
from tests.workflows.support import BELL, MAIL, comment, start
from tidings.config import ConfigError

FAULTS = [
    ({"template": "coment"}, "`steps[1].template`: There is no template 'coment'. Did you mean `comment`?"),
    ({"afer": "1m"}, "Did you mean `after`?"),
    ({"name": "bell"}, "an earlier step is called 'bell' too"),
    ({"name": "user"}, "`steps[1].name` cannot be 'user'"),
    ({"channels": ["emial"]}, "Did you mean `email`?"),
    ({"channels": ["push"]}, "the template 'comment' has none of these"),
    ({"after": "soon"}, "`steps[1].after`: 'soon' is not a duration"),
    ({"after": "401d"}, "400 days at most"),
    ({"at": "someday 09:00"}, "`steps[1].at`: "),
    ({"after": None, "sooner_if": "bell.failed"}, "this step has none"),
    ({"unless": "bel.read"}, "`steps[1].unless` uses `bel`, which is no earlier step. Did you mean `bell`?"),
    ({"unless": "mail.sent"}, "`mail`, which is no earlier step"),
    ({"unless": "bell.seen"}, "`bell.seen`, which does not exist"),
    ({"unless": "bell"}, "by itself"),
    ({"if": "user.emial"}, "Did you mean `email`?"),
    ({"if": "{{ bell.read }}"}, "without {{ and }}"),
    ({"if": "bell.read bell.sent"}, "more after its end"),
    ({"if": "bell.read }}{{ 1"}, "syntax error"),
    ({"if": "data.x | nofilter"}, "there is no filter `nofilter`"),
    ({"if": "bell.read + 'x'"}, "`steps[1].if`"),
    ({"if": "'x' * 999999999"}, "too much"),
    ({"if": "(" * 400 + "1" + ")" * 400}, "too deeply"),
]


@pytest.mark.store("sqlite")
async def test_a_faulty_workflow_is_refused_by_name(tidings):
    for change, words in FAULTS:
        reply = await tidings.api.put("/v1/workflows/w", json={"steps": [BELL, MAIL | change]})
        assert words in problem(reply, 422), change
    many = [BELL | {"name": f"s{index}"} for index in range(51)]
    assert "50" in problem(await tidings.api.put("/v1/workflows/w", json={"steps": many}), 422)
    problem(await tidings.api.get("/v1/workflows/w"), 404)


async def test_each_change_is_a_version_and_its_templates_cannot_be_deleted(tidings):
    assert (await tidings.put("/v1/workflows/comment", steps=[BELL, MAIL]))["version"] == 1
    assert (await tidings.put("/v1/workflows/comment", steps=[BELL]))["version"] == 2

    versions = (await tidings.get("/v1/workflows/comment/versions"))["items"]
    assert [each["steps"] for each in versions] == [[BELL], [BELL, MAIL]]
    assert [each["name"] for each in (await tidings.get("/v1/workflows"))["items"]] == ["comment", "login"]
    assert "workflow comment" in problem(await tidings.api.delete("/v1/templates/comment"), 409)
    ok(await tidings.api.delete("/v1/workflows/comment"))
    ok(await tidings.api.delete("/v1/templates/comment"))


async def test_a_file_is_served_read_only_and_a_faulty_one_stops_the_start(world, gateway):
    await (await start(world)).stop()
    (folder := world.directory / "workflows").mkdir()
    (folder / "filed.toml").write_text(tomli_w.dumps({"steps": [BELL, MAIL]}))
    for _ in range(2):
        tidings = await world.start(channels={"inbox": {}})
        filed = await tidings.get("/v1/workflows/filed")
        assert (filed["version"], filed["read_only"]) == (1, True)
    assert "workflows/filed.toml" in problem(await tidings.api.put("/v1/workflows/filed", json={"steps": [BELL]}), 409)
    await comment(tidings, workflow="filed")
    await world.advance("15m")
    assert gateway.texts == ["hi"]

    for change in ({"template": "nothing"}, {"unless": "nobody.read"}):
        (folder / "filed.toml").write_text(tomli_w.dumps({"steps": [BELL, MAIL | change]}))
        with pytest.raises(ConfigError, match=r"workflows/filed.toml: `steps\[1\]"):
            await world.start(channels={"inbox": {}})
