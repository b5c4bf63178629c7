import pytest

from tests.support.harness import problem
from tests.support.smtp import SmtpServer
from tidings.config import ConfigError

TEA = "Pat's <Tea> & Cake"


async def test_a_value_is_escaped_in_html_alone(tidings, gateway):
    await tidings.post("/v1/users/ada/devices", token="t", platform="fcm")
    email = {"subject": "{{ x }}", "text": "{{ x }}", "html": "<b>{{ x }}</b>"}
    await tidings.add_template("t", email=email, sms={"text": "{{ x }}"}, push={"title": "{{ x }}", "text": "."})

    await tidings.read(await tidings.send(user="ada", template="t", data={"x": TEA}))

    content = {data["channel"]: data["content"] for data in gateway.taken}
    assert content["email"] == {"subject": TEA, "text": TEA, "html": "<b>Pat&#39;s &lt;Tea&gt; &amp; Cake</b>"}
    assert content["sms"]["text"] == content["push"]["title"] == TEA


async def test_absent_and_null_are_errors_while_zero_and_empty_are_values(tidings, gateway):
    await tidings.add_template("t", sms={"text": "[{{ total }}]"})

    for data in ({}, {"total": None}):
        reply = await tidings.api.post("/v1/notifications", json={"user": "ada", "template": "t", "data": data})
        assert "total" in problem(reply, 422)
    for value in (0, ""):
        await tidings.read(await tidings.send(user="ada", template="t", data={"total": value}))

    assert gateway.texts == ["[0]", "[]"]


async def test_the_locale_falls_back_a_whole_channel_at_a_time(tidings, gateway):
    locales = {"pt": {"email": {"subject": "Olá", "text": "Tudo bem"}}}
    await tidings.add_template(
        "t", locales=locales, email={"subject": "Hello", "text": "All well", "html": "<p>All well</p>"}
    )

    for locale in ("pt-BR", "pt_br", "fi", None):
        await tidings.read(await tidings.send(user={"id": "ada", "locale": locale}, template="t"))

    portuguese, english = locales["pt"]["email"], {"subject": "Hello", "text": "All well", "html": "<p>All well</p>"}
    assert [data["content"] for data in gateway.taken] == [portuguese, portuguese, english, english]


async def test_a_notification_keeps_the_version_and_the_partials_it_was_accepted_with(tidings, gateway, world):
    await tidings.put("/v1/partials/sign", source="old shop")
    await tidings.add_template("t", sms={"text": "one {% include 'sign' %}"})
    await tidings.post("/v1/lanes/sms/default/pause")
    first = await tidings.send(user="ada", template="t")
    await tidings.put("/v1/partials/sign", source="new shop")
    await tidings.send(user="ada", template="t")
    await tidings.add_template("t", sms={"text": "two"})
    assert (await tidings.add_template("t", sms={"text": "two"}))["version"] == 3
    await tidings.send(user="ada", template="t")
    assert [each["version"] for each in (await tidings.get("/v1/templates/t/versions"))["items"]] == [3, 2, 1]
    await tidings.api.delete("/v1/templates/t")

    await tidings.post("/v1/lanes/sms/default/resume")

    assert (await tidings.read(first))["template_version"] == 1
    assert gateway.texts == ["one old shop", "one new shop", "two"]


async def test_a_partial_in_use_cannot_be_deleted(tidings):
    await tidings.put("/v1/partials/sign", source="shop")
    await tidings.add_template("t", sms={"text": "{% include 'sign' %}"})

    assert "used by t" in problem(await tidings.api.delete("/v1/partials/sign"), 409)


async def test_a_variable_lost_after_acceptance_fails_the_delivery_with_the_cause(tidings):
    await tidings.add_template("t", sms={"text": "Hi {{ user.name }}"})
    await tidings.post("/v1/lanes/sms/default/pause")
    id = await tidings.send(user="ada", template="t")
    await tidings.put("/v1/users/ada", name=None)

    await tidings.post("/v1/lanes/sms/default/resume")

    assert await tidings.fate(id) == ("failed", "template_error")
    assert "user.name" in (await tidings.read(id))["timeline"][-1]["detail"]


async def test_files_are_read_only_and_get_a_version_only_when_they_change(world):
    file = world.directory / "templates" / "t.toml"
    file.parent.mkdir()

    async def version_after_restart(text):
        file.write_text(f'kind = "orders"\n[channels.sms]\ntext = "{text}"\n')
        tidings = await world.start()
        assert "templates/t.toml" in problem(await tidings.api.delete("/v1/templates/t"), 409)
        version = (await tidings.get("/v1/templates/t"))["version"]
        await tidings.stop()
        return version

    assert [await version_after_restart(text) for text in ("a", "a", "b")] == [1, 1, 2]
    file.unlink()
    assert (await (await world.start()).get("/v1/templates"))["items"] == []


async def test_a_broken_file_stops_start_up_and_is_named(world):
    (world.directory / "templates").mkdir()
    (world.directory / "templates" / "t.toml").write_text('kind = "order"\n[channels.sms]\ntext = "x"\n')

    with pytest.raises(ConfigError, match=r"templates/t\.toml.*Did you mean `orders`"):
        await world.start()


async def test_a_template_becomes_a_proper_mail(world):
    smtp = await world.stack.enter_async_context(SmtpServer())
    tidings = await world.start(
        providers={"mail": {"type": "smtp", **smtp.options}}, channels={"email": {"providers": ["mail"]}}
    )
    await tidings.add_user(name="Zoë Roe", email="zoe@example.com")
    await tidings.add_template("t", "orders", email={"subject": "Re: {{ x }}", "html": "<p>Grüße</p>"})

    notification = await tidings.read(
        await tidings.send(user="ada", template="t", data={"x": "a\r\nBcc: b@example.com"})
    )

    [mail] = [each.parsed for each in await smtp.wait_for(1)]
    assert (mail["Subject"], mail["Bcc"]) == ("Re: a Bcc: b@example.com", None)
    assert mail["To"].addresses[0].display_name == "Zoë Roe"
    assert notification["deliveries"][0]["id"] in mail["Message-ID"]
    assert mail["List-Unsubscribe"].startswith(f"<{tidings.url}/u/")
    assert mail.get_body(("plain",)).get_content().strip() == "Grüße"
