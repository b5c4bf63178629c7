"""tidings templates pull, diff and push. The commands run in this process, since each start costs a second."""

import asyncio
import tomllib

import pytest
from typer.testing import CliRunner

from tidings.cli import app
from tidings.model.problems import Problem

pytestmark = pytest.mark.store("sqlite")

HTML = '{% extends "base.html" %}\n{% block body %}\n  <a href="https://example.com">Ada\'s order</a>\n{% endblock %}\n'
AWKWARD = ["\nbegins with a break", "a\r\nb", "'''\n\"\"\"", "ends\nin '", 'a "b" \\n', "\x1b[0m\n", "\tЖ\u2028😀\n"]


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "repository"


@pytest.fixture
def templates(tidings, folder):
    async def templates(command, *flags):
        env = {"TIDINGS_URL": tidings.url, "TIDINGS_API_KEY": tidings.key}
        line = ["templates", command, str(folder), *flags]
        result = await asyncio.to_thread(CliRunner().invoke, app, line, env=env, catch_exceptions=False)
        return result.exit_code, result.output

    return templates


def write(folder, files):
    for name, text in files.items():
        (path := folder / "templates" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())


def sms(text):
    return f"[channels.sms]\ntext = '{text}'\n"


async def versions(tidings):
    return {each["name"]: each["version"] for each in (await tidings.get("/v1/templates"))["items"]}


async def test_what_is_pulled_reads_as_it_was_written_and_differs_in_nothing(tidings, templates, folder):
    await tidings.put("/v1/partials/base.html", source="<p>\r\n{% block body %}{% endblock %}")
    channels = {
        "email": {"subject": "Shipped", "html": HTML, "from": "shop@example.com"},
        "push": {"title": "Shipped", "text": "Now", "data": {"texts": AWKWARD, "in": [{"a.b": 1.5}]}},
    }
    await tidings.add_template("shipped", "orders", {"de": {"push": {"text": "Jetzt"}}}, **channels)

    assert await templates("pull") == (0, "Wrote templates/partials/base.html\nWrote templates/shipped.toml\n")

    text = (folder / "templates/shipped.toml").read_text()
    assert HTML in text
    assert tomllib.loads(text) == {
        "kind": "orders",
        "channels": channels,
        "locales": {"de": {"push": {"text": "Jetzt"}}},
    }
    assert await templates("diff") == await templates("push") == (0, "The files and the service are the same.\n")


async def test_comments_and_the_way_that_a_file_was_saved_are_no_difference(tidings, templates, folder):
    await tidings.add_template("hi", sms={"text": "a\nb"})
    saved = '\ufeff# Ours\r\n[channels]\r\nsms.text = """\r\na\r\nb"""\r\n'
    write(folder, {"hi.TOML": saved, "hi.toml.orig": "[", "README.md": "Ours", "partials/.DS_Store": ""})

    assert await templates("pull", "--prune") == (0, "The files and the service are the same.\n")
    assert (folder / "templates/hi.TOML").read_bytes() == saved.encode()


async def test_only_what_differs_is_saved_and_only_prune_deletes(tidings, templates, folder):
    write(folder, {"same.toml": sms("Same"), "old.toml": sms('{% include "gone" %}'), "partials/gone": "Bye"})
    write(folder, {"hi.toml": sms('{% include "a" %}'), "partials/a": "One"})
    await templates("push")
    for name in ("old.toml", "partials/gone"):
        (folder / "templates" / name).unlink()
    write(folder, {"partials/a": '{% include "b" %}', "partials/b": "Two"})

    code, shown = await templates("diff")
    assert code == 1
    assert '-One\n+{% include "b" %}\n' in shown
    assert "--- service: templates/old.toml\n+++ file: none\n" in shown
    assert "Kept templates/old.toml" in (await templates("push"))[1]
    assert await versions(tidings) == {"hi": 2, "old": 1, "same": 1}
    assert (await templates("push", "--prune"))[1] == "Deleted templates/old.toml\nDeleted templates/partials/gone\n"

    write(folder, {"mine.toml": sms("Mine")})
    assert "Kept templates/mine.toml" in (await templates("pull"))[1]
    assert await templates("pull", "--prune") == (0, "Deleted templates/mine.toml\n")
    assert (await templates("diff"))[0] == 0


@pytest.mark.parametrize(
    ("bad", "words"),
    [("[channels", "not valid TOML"), (sms("{{ open"), "sms"), (sms('{% include "nowhere" %}'), "nowhere")],
)
async def test_one_bad_file_saves_none(tidings, templates, folder, bad, words):
    write(folder, {"a.toml": sms("Good"), "z.toml": bad})

    with pytest.raises(Problem) as refusal:
        await templates("push")

    assert "z.toml" in refusal.value.detail
    assert words in refusal.value.detail
    assert await versions(tidings) == {}


def write_workflow(folder, steps):
    (folder / "workflows").mkdir(parents=True, exist_ok=True)
    (folder / "workflows/nudge.toml").write_text(steps)


async def test_a_workflow_is_pulled_and_pushed_after_its_templates_and_pruned_before_them(tidings, templates, folder):
    await tidings.add_template("hi", sms={"text": "Hi"})
    steps = [{"name": "one", "template": "hi"}, {"name": "two", "template": "hi", "after": "1h", "if": "one.failed"}]
    await tidings.put("/v1/workflows/nudge", steps=steps)

    assert await templates("pull") == (0, "Wrote templates/hi.toml\nWrote workflows/nudge.toml\n")
    assert tomllib.loads((folder / "workflows/nudge.toml").read_text()) == {"steps": steps}
    assert (await templates("diff"))[0] == 0

    write(folder, {"new.toml": sms("New")})
    write_workflow(folder, "[[steps]]\nname = 'one'\ntemplate = 'new'")
    assert '+template = "new"' in (await templates("diff"))[1]
    assert await templates("push") == (0, "Saved templates/new.toml\nSaved workflows/nudge.toml\n")
    assert (await tidings.get("/v1/workflows/nudge"))["steps"] == [{"name": "one", "template": "new"}]

    for name in ("templates/new.toml", "workflows/nudge.toml"):
        (folder / name).unlink()
    assert await templates("push", "--prune") == (0, "Deleted workflows/nudge.toml\nDeleted templates/new.toml\n")


@pytest.mark.parametrize(
    ("step", "words"), [("template = 'ho'", "no template 'ho'"), ("template = 'hi'\nafter = 'soon'", r"\.after`")]
)
async def test_a_bad_workflow_stops_a_push_before_anything_is_saved(tidings, templates, folder, step, words):
    write(folder, {"hi.toml": sms("Hi")})
    write_workflow(folder, f"[[steps]]\nname = 'one'\n{step}")

    with pytest.raises(Problem, match=words) as refusal:
        await templates("push")

    assert refusal.value.detail.startswith("workflows/nudge.toml: ")
    assert await versions(tidings) == {}


async def test_the_wrong_folder_prunes_nothing(tidings, templates):
    await tidings.add_template("hi", sms={"text": "Hi"})

    with pytest.raises(Problem, match="There are no files in"):
        await templates("push", "--prune")

    assert await versions(tidings) == {"hi": 1}


async def test_a_file_of_the_service_is_not_pushed_over(world, folder, local):
    write(world.directory, {"theirs.toml": sms("Theirs")})
    write(folder, {"a.toml": sms("Good"), "theirs.toml": sms("Ours")})
    tidings = await world.start()

    said = await local("templates push repository", TIDINGS_URL=tidings.url, TIDINGS_API_KEY=tidings.key)

    assert "templates/theirs.toml: The service has this as a file" in said.error
    assert await versions(tidings) == {"theirs": 1}
