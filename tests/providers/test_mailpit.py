"""A mail server that we did not write takes our mail, and reads it as we meant it."""

import asyncio
import re
import subprocess
from contextlib import suppress

import httpx
import pytest
import trustme

from tests.providers.test_complete_mail import CONTENT, COPIES, INVOICED, PNG
from tests.support.programs import free_port, need
from tidings.model.messages import Attachment
from tidings.model.templates import Content
from tidings.providers.conformance import sample_message


@pytest.fixture(params=["none", "starttls"])
async def mailpit(request, tmp_path):
    """The options of a provider that sends to it, and a client of its API."""
    smtp, web = free_port(), free_port()
    options = {"host": "127.0.0.1", "port": smtp, "tls": request.param, "from": "Café <hello@example.com>"}
    command = [need("mailpit"), f"--smtp=127.0.0.1:{smtp}", f"--listen=127.0.0.1:{web}", "--quiet"]
    command += ["--disable-version-check", "--smtp-disable-rdns", "--smtp-strict-rfc-headers"]
    if request.param == "starttls":
        authority = trustme.CA()
        authority.cert_pem.write_to_path(tmp_path / "ca.pem")
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.pem")
        (tmp_path / "logins").write_text("shop:secret\n")
        command += ["--smtp-tls-cert=server.pem", "--smtp-tls-key=server.pem", "--smtp-require-starttls"]
        command += ["--smtp-auth-file=logins"]
        options |= {"ca_file": str(tmp_path / "ca.pem"), "username": "shop", "password": "secret"}
    with subprocess.Popen([*command, "--database=mail.db"], cwd=tmp_path) as process:
        try:
            await asyncio.gather(listening(smtp), listening(web))
            async with httpx.AsyncClient(base_url=f"http://127.0.0.1:{web}/api/v1", trust_env=False) as api:
                yield options, api
        finally:
            process.kill()


async def listening(port):
    async with asyncio.timeout(30):
        while True:
            with suppress(ConnectionRefusedError):
                _, writer = await asyncio.open_connection("127.0.0.1", port)
                return writer.close()
            await asyncio.sleep(0.02)


async def test_mailpit_reads_the_mail_as_it_was_written(provider, mailpit):
    options, api = mailpit
    name, filename = "Zoë d'Aubigné-Châteauneuf, 田中 太郎 (Comptabilité)", "Reçu de la commande № 1042.pdf"
    link = "https://notify.example.com/u/" + "t" * 120
    content = Content(subject="ご注文 1042 を発送しました 📦 " * 3 + "!", text="Olá!\n.\n" + "x" * 1500, html="<p>発送")
    files = [Attachment(filename, bytes(range(256)), "application/pdf")]
    message = sample_message(
        "email", "zoe@example.com", name=name, content=content, attachments=files, unsubscribe_url=link
    )

    assert (await provider("smtp", **options).send(message)).verdict == "accepted"

    got = (await api.get("/message/latest")).json()
    assert got["From"] == {"Name": "Café", "Address": "hello@example.com"}
    assert got["To"] == [{"Name": name, "Address": "zoe@example.com"}]
    assert (got["Subject"], got["HTML"]) == (content.subject, content.html)
    assert got["Text"].replace("\r\n", "\n") == content.text
    assert got["MessageID"] == f"{message.id}@example.com"
    assert (got["ListUnsubscribe"]["Links"], got["ListUnsubscribe"]["Errors"]) == ([link], "")
    [attached] = got["Attachments"]
    assert attached["FileName"] == filename
    assert (await api.get(f"/message/{got['ID']}/part/{attached['PartID']}")).content == bytes(range(256))


async def test_a_burst_arrives_once(provider, mailpit):
    options, api = mailpit
    smtp = provider("smtp", **options)
    messages = [sample_message("email", f"user{n}@example.com", id=f"dlv_{n}") for n in range(20)]

    outcomes = await asyncio.gather(*map(smtp.send, messages))

    assert {outcome.verdict for outcome in outcomes} == {"accepted"}
    listed = (await api.get("/messages")).json()["messages"]
    assert sorted(each["To"][0]["Address"] for each in listed) == sorted(each.to for each in messages)


async def test_mailpit_shows_the_copies_the_thread_and_the_inline_image(provider, mailpit):
    options, api = mailpit
    smtp = provider("smtp", **options)
    reminder = sample_message("email", INVOICED.to, id="dlv_2", content=Content(text="Due", thread=CONTENT.thread))

    assert (await smtp.send(INVOICED)).verdict == "accepted"
    got = (await api.get("/message/latest")).json()
    headers = (await api.get("/message/latest/headers")).json()
    assert (await smtp.send(reminder)).verdict == "accepted"

    assert [(each["Name"], each["Address"]) for each in got["Cc"]] == [("Zoë Roe", COPIES[0]), ("", COPIES[1])]
    assert [each["Address"] for each in got["Bcc"]] == COPIES[2:]
    assert headers["X-Order"] == ["1042"]
    [second] = (await api.get("/search", params={"query": "message-id:dlv_2@"})).json()["messages"]
    assert (await api.get(f"/message/{second['ID']}/headers")).json()["References"] == headers["References"]
    [image], [attached] = got["Inline"], got["Attachments"]
    assert (image["ContentID"], attached["FileName"]) == ("logo", "1042.pdf")
    page = await api.get(api.base_url.join(f"/view/{got['ID']}.html"))
    [source] = re.findall(r'<img src="([^"]+)"', page.text)
    assert (await api.get(api.base_url.join(source))).content == PNG
