import pytest

from tests.recipes.pages import blocks_of, shell

pytestmark = pytest.mark.store("sqlite")

EXPORTS = {
    "customers.csv": """Customer ID,First Name,Last Name,Email,Accepts Email Marketing
1001,Ada,Lovelace,ada@example.com,yes
1002,Bo,Berg,bo@example.com,no
1003,Cy,Diaz,cy@example.com,yes
1004,Di,Egan,di@example.com,yes
""",
    "bounces.csv": "status,reason,email,created\n5.1.1,550 5.1.1 No such user,cy@example.com,1767225600\n",
    "unsubscribes.csv": "email,created\ndi@example.com,1767225600\n",
}


async def test_nobody_who_said_no_elsewhere_is_mailed(world, gateway, tmp_path):
    tidings = await world.start()
    await tidings.add_template("offer", "marketing", email={"subject": "Offer", "text": "20% off"})
    await tidings.add_template("order-shipped", "orders", email={"subject": "Shipped", "text": "Order {{ order }}"})
    for name, text in EXPORTS.items():
        (tmp_path / name).write_text(text)

    script = "".join(blocks_of("moving-in", "sh"))
    said = (await shell(script, tmp_path, TIDINGS_URL=tidings.url, TIDINGS_API_KEY=tidings.key)).ok

    fates = [await tidings.fate(await tidings.send(user=id, template="offer")) for id in range(1001, 1005)]
    assert "opted_out" in said
    assert [reason for _, reason in fates] == [None, "opted_out", "suppressed", "suppressed"]
    assert gateway.texts == ["Order 1042", "20% off"]
