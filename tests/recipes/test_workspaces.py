from types import SimpleNamespace

import httpx

from tests.recipes.pages import blocks_of
from tidings.testing.outbox import open_outbox


def test_watchers_hear_of_comments_in_each_workspace_until_they_mute_or_leave(monkeypatch):
    with open_outbox() as outbox:
        monkeypatch.setenv("TIDINGS_URL", outbox.url)
        monkeypatch.setenv("TIDINGS_API_KEY", outbox.key)
        exec("".join(blocks_of("workspaces", "python")), names := {})
        app = SimpleNamespace(**names)
        app.set_up()
        outbox.client.put_users({"id": id, "email": f"{id}@example.com"} for id in ("ada", "bo", "cy"))
        for id in ("acme", "globex"):
            app.save_workspace(id, id.title(), is_on_trial=True)
            outbox.client.subscribe("task:9", ["bo", "cy"], tenant=id)
        app.mute_project("acme", 2, "bo")
        app.remove_member("globex", "cy")

        for id in ("acme", "globex"):
            app.comment(id, 2, 9, "ada", f"In {id}")

        assert sorted((each.user, each.content.subject) for each in outbox.sent("email")) == [
            ("bo", "[Globex] ada commented"),
            ("cy", "[Acme] ada commented"),
        ]
        for id, texts in (("acme", []), ("globex", ["In globex"])):
            bell = httpx.get(
                f"{outbox.url}/v1/me/inbox", headers={"Authorization": f"Bearer {app.bell_token(id, 'bo')}"}
            )
            assert [each["text"] for each in bell.json()["items"]] == texts
        app.client.close()
