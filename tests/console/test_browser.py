from playwright.async_api import expect

from tests.console.support import ORDER, button, link, open_console
from tests.support.clock import until


async def test_an_operator_finds_why_a_message_was_skipped_and_replays_a_dead_letter(world, gateway, browser):
    tidings = await world.start(channels={"sms": {"retry": []}})
    await tidings.add_user()
    await tidings.add_template("shipped", "orders", **ORDER)
    await tidings.put(
        "/v1/users/ada/preferences", preferences=[{"kind": "orders", "channel": "email", "enabled": False}]
    )
    gateway.answer = 503
    await tidings.read(id := await tidings.send(user="ada", template="shipped", data={"order": 1042}))
    gateway.answer = 200
    page = await open_console(browser, tidings)

    await page.wait_for_load_state()
    await page.keyboard.type("/Ada@example.com\n")
    await link(page, "shipped").click()
    await expect(page.get_by_text("The user has turned off orders on email.")).to_be_visible()
    await expect(page.frame_locator("iframe").get_by_role("heading")).to_have_css("color", "rgb(11, 107, 99)")

    await link(page, "Dead letters").click()
    await button(page, "Replay these").click()
    await expect(page.get_by_role("status")).to_have_text("Replayed 1 delivery.")
    assert (await tidings.read(id))["status"] == "sent"
    assert browser.mishaps == []


async def test_an_operator_writes_translates_tests_and_saves_a_template(tidings, gateway, browser):
    page = await open_console(browser, tidings)
    await link(page, "Templates").click()
    await link(page, "New template").click()

    await page.get_by_label("Name").fill("welcome")
    await page.get_by_label("Kind").select_option("orders")
    await page.get_by_label("Subject").fill("Welcome to {{ shop }}")
    await page.get_by_label("HTML or MJML").fill("<p>Hello {{ user.name }}</p>")
    await expect(page.frame_locator("iframe").get_by_text("Hello Sam Sample")).to_be_visible()
    await expect(page.locator("#made-up")).to_have_text('{ "shop": "[shop]" }')
    await page.get_by_label("Sample data").fill('{"shop": "Tea & Cake"}')
    await page.get_by_label("Language to add").fill("pt_br")
    await page.keyboard.press("Enter")
    await expect(button(page, "pt-BR")).to_have_attribute("aria-current", "true")
    await page.get_by_label("Subject").fill("Bem-vindo a {{ shop }}")
    await page.get_by_role("textbox", name="Text", exact=True).fill("Olá")
    await page.get_by_label("Send this preview to").fill("me@example.com")
    await button(page, "Send test").click()

    [test] = await until(lambda: gateway.taken)
    assert (test["to"], test["content"]["subject"]) == ("me@example.com", "Bem-vindo a Tea & Cake")
    await expect(page.get_by_text("The test was sent.")).to_be_visible()
    await button(page, "Save").click()
    await expect(page.get_by_text("Saved as version 1")).to_be_visible()
    saved = await tidings.get("/v1/templates/welcome")
    assert saved["channels"] == {"email": {"subject": "Welcome to {{ shop }}", "html": "<p>Hello {{ user.name }}</p>"}}
    assert saved["locales"]["pt-BR"]["email"]["text"] == "Olá"
    assert browser.mishaps == []


async def test_an_operator_runs_a_campaign_from_a_file(tidings, world, gateway, browser):
    await tidings.add_template("sale", "marketing", email={"subject": "Sale", "text": "{{ discount }} off"})
    page = await open_console(browser, tidings)
    await link(page, "Campaigns").click()

    async def send_file(text):
        file = {"name": "customers.csv", "mimeType": "text/csv", "buffer": text.encode()}
        await page.wait_for_load_state()
        await page.get_by_label("CSV file or workbook").set_input_files(file)
        await button(page, "Upload").click()

    await expect(button(page, "Upload")).to_be_visible()
    await send_file("colour,size\nred,9\n")
    await expect(page.get_by_role("alert")).to_contain_text("email")
    await page.get_by_label("Encoding").fill("utf-8")
    await page.get_by_label("What columns mean").fill('{"Kunde": "name"}')
    await page.get_by_label("Where a row differs").select_option("true")
    await send_file("email;discount;Kunde\na@example.com;10%;Zoë\nnot an address;5%\nb@example.com;20%\n")
    await expect(page.get_by_text("Zoë")).to_be_visible()
    await expect(page.get_by_text("Kunde name")).to_be_visible()
    await expect(page.get_by_text("Line 3.")).to_be_visible()
    await page.get_by_label("Template Choose").select_option("sale")
    await page.get_by_label("Rate").fill("1/m")
    await button(page, "Make a draft").click()
    await expect(page.get_by_text("20% off")).to_be_visible()
    assert gateway.calls == []

    await button(page, "Start").click()
    await expect(page.get_by_role("img", name="1 sent, 1 pending")).to_be_visible()
    await button(page, "Pause").click()
    await expect(button(page, "Resume")).to_be_visible()
    await world.advance("2m")
    assert len(gateway.taken) == 1
    await button(page, "Resume").click()
    await expect(page.get_by_role("status")).to_contain_text("going again")
    await world.advance("2m", step="30s")
    await expect(page.get_by_role("heading", name="sale finished")).to_be_visible()
    assert sorted(gateway.texts) == ["10% off", "20% off"]
    assert browser.mishaps == []
