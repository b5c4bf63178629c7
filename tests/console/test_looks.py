"""Every page, in a browser, full of what people really store. SCREENSHOTS=FOLDER also saves a picture of each."""

import os
from itertools import product
from urllib.parse import quote

import pytest
from playwright.async_api import expect

from tests.console.support import Operator, field_of, open_console, upload
from tests.support.browser import DESK, PHONE, fits_its_width, serious_violations
from tests.support.gateway import SECRET

MARKUP = """"'><img class=injected src=x onerror=alert(1)></textarea><script class=injected>alert(2)</script>"""
ARABIC = "تم شحن طلبك رقم 1042، شكرًا لك!"
SPILLS_FROM_A_CARD = (
    "[...document.querySelectorAll('.card:not(.scrolls)')].some((it) => it.scrollWidth > it.offsetWidth)"
)
LONG = "margarethe.von.hohenzollern.sigmaringen.buchhaltung"


async def busy_service(world, words):
    """Returns the node, the pages that show `words`, and the other pages."""
    gateway, backend, capture = world.gateways[0], await world.gateway(), {"providers": ["capture"]}
    gateway.answer = backend.answer = (503, {}, f"{words} https://status.example.com/{LONG * 2}")
    tidings = await world.start(
        server={"encryption_key": "k" * 32, "allow_private": ["127.0.0.1"]},
        providers={"main": {"breaker": {"failures": 8}}, "capture": {"type": "capture"}},
        channels={"email": capture, "push": capture, "sms": {"retry": []}, "inbox": {}},
        webhooks={"backend": {"url": backend.url, "secret": SECRET, "events": ["delivery.dead"], "retry": []}},
    )
    await tidings.add_user(name=words, email=f"{LONG}@example.com", phone="+12025550142", attributes={words: words})
    await tidings.add_user(LONG, name=LONG, phone="+12025550143")
    await tidings.post("/v1/users/ada/devices", token=words if words.isascii() else LONG, platform="fcm")
    choice = {"kind": "marketing", "channel": "sms", "enabled": False}
    await tidings.put("/v1/users/ada/preferences", preferences=[choice], source=words)
    short, mail = {"title": words, "text": words}, {"subject": words, "html": f"<p>Framed</p>{words} {{{{ order }}}}"}
    channels = {"email": mail, "sms": {"text": words}, "push": short, "inbox": short | {"url": "javascript:alert(3)"}}
    await tidings.add_template("t", **channels)
    await tidings.add_template(LONG, "orders", sms={"text": "Hello"})
    await tidings.read(id := await tidings.send(user="ada", template="t", data={"order": 7}))
    for _ in range(6):
        await tidings.read(await tidings.send(user=LONG, template=LONG))
    audience = (await upload(tidings, f"id,email,order\nada,,7\n,{LONG},8\n", name=words))["id"]
    request = {"audience": audience, "template": "t", "name": words}
    draft = (await tidings.post("/v1/campaigns", **request, send_at="2027-02-01T09:00:00Z", rate="100/m"))["id"]
    failed = (await tidings.post("/v1/campaigns", **request, kind="orders", channels=["sms"]))["id"]
    await tidings.post(f"/v1/campaigns/{failed}/start")
    test = (await tidings.post(f"/v1/campaigns/{draft}/test", to={"email": "me@example.com"}))["id"]
    await tidings.add_template("t", **channels, locales={"ar": {"sms": {"text": ARABIC}}})
    step = {"name": "again", "template": "t", "after": "1d", "at": "09:00", "sooner_if": "first.failed"}
    steps = [{"name": "first", "template": "t", "channels": ["inbox"]}, step | {"unless": f"user.name == {words!r}"}]
    await tidings.put("/v1/workflows/w", steps=steps)
    run = await tidings.send(user="ada", workflow="w", data={"order": 7})
    await tidings.put(f"/v1/schedules/{LONG}", cron="0 9 * * mon", send={"user": LONG, "template": LONG})
    tenant, topic = LONG, words.replace("/", "")
    await tidings.put(f"/v1/tenants/{tenant}", name=words, data={words: words}, daily_limit=1, preferences=[choice])
    await tidings.put(f"/v1/tenants/{tenant}/providers/own", **gateway.provider(channels=["sms"]))
    await tidings.post(f"/v1/topics/{quote(topic)}/subscribers?tenant={tenant}", add=["ada", LONG])
    await tidings.put("/v1/users/ada/preferences", preferences=[{"topic": topic, "tenant": tenant, "enabled": False}])
    broadcast = await tidings.send(tenant=tenant, topics=[topic], template=LONG)
    await tidings.post("/v1/keys", name=words, scope="read")
    await tidings.post("/v1/suppressions", channel="email", address=f"{LONG}@example.com", reason="bounced")
    await world.settle()
    operator = await Operator.sign_in(tidings)
    editor = await operator.client.get("/console/templates/t")
    await operator.post("/console/editor", state=field_of(editor, "state"), **{"field.text": "Not saved"})
    letters = await operator.client.get("/console/dead-letters")
    cause = "&".join(f"{name}={field_of(letters, name)}" for name in ("channel", "provider", "cause"))
    showing_it = [
        *("..", f"notifications?q={words}", f"notifications/{id}", "users", "users/ada?template=t", "templates/t"),
        *("campaigns", "audiences", f"audiences/{audience}", f"campaigns/{draft}?test={test}", f"campaigns/{failed}"),
        *("dead-letters", f"dead-letters?{cause}", "outbox", "activity"),
        *("reports?by=campaign", f"reports?kind={words}"),
        *("tenants", f"tenants/{tenant}", f"topics?tenant={tenant}", f"topics/{quote(topic)}?tenant={tenant}"),
        *("broadcasts", f"broadcasts/{broadcast}"),
    ]
    others = ["notifications", "templates", "editor", "webhooks", "webhooks/backend", "users/nobody", "sign-in", "../x"]
    others += ["reports", "reports?period=day&by=hour", f"reports?period=month&by=campaign&template={LONG}"]
    return tidings, showing_it, [*others, "workflows", "workflows/w", f"runs/{run}", "schedules"]


@pytest.mark.timeout(900)
@pytest.mark.parametrize("words", [MARKUP, ARABIC], ids=["markup", "arabic"])
async def test_every_page_keeps_words_as_text_fits_a_phone_and_is_accessible(world, browser, words):
    tidings, showing_it, others = await busy_service(world, words)
    page = await open_console(browser, tidings, locale="ar-EG" if words == ARABIC else "en-GB")
    folder, faults = os.environ.get("SCREENSHOTS"), []
    looks = product((DESK, PHONE), ("light", "dark")) if folder else ((DESK, "light"), (PHONE, "dark"))

    for (size, scheme), (number, path) in product(looks, enumerate([*showing_it, *others])):
        await page.set_viewport_size(size)
        await page.emulate_media(color_scheme=scheme)
        await page.goto(f"{tidings.url}/console/{path}")
        if path in showing_it:
            await expect(page.locator("main")).to_contain_text(words[:23])
        if await page.locator("iframe").count():
            await expect(page.frame_locator("iframe").first.get_by_text("Framed")).to_be_attached()
        assert await page.locator(".injected, [href^='javascript:'], iframe:not([sandbox=''])").count() == 0, path
        faults += await serious_violations(page)
        if not await fits_its_width(page) or await page.evaluate(SPILLS_FROM_A_CARD):
            faults.append((path, size, "overflows"))
        if folder:
            name = f"{'arabic' if words == ARABIC else 'markup'}-{size['width']}-{scheme}-{number:02}"
            await page.screenshot(path=f"{folder}/{name}.png", full_page=True)

    assert faults == []
    # The frame's own policy turning away the mail's image is as it should be.
    assert [each for each in browser.mishaps if "img-src data:" not in each] == []
