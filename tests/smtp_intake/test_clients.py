"""Programs that we did not write deliver through the intake."""

import asyncio
import smtplib
import ssl
import sys

import pytest
import trustme

from tests.cli.support import edit, run
from tests.smtp_intake.support import Site, logging_in, through
from tests.support.process import process
from tests.support.programs import free_port, need
from tests.support.recipes import settings_of, write_files
from tests.support.smtp import SmtpServer

pytestmark = [pytest.mark.store("sqlite"), pytest.mark.timeout(300)]

NODEMAILER = "nodemailer@7"
IN_NODE = """
const transport = require("nodemailer").createTransport({
  host: "127.0.0.1", port: process.env.PORT, auth: { user: "node", pass: process.env.KEY }, tls: { ca: process.env.CA },
});
const mail = {
  from: "wiki@example.com", to: "bo@example.com", bcc: "audit@example.com", subject: "Grüße", messageId: "<1@wiki>",
  text: "Text", html: "<p>HTML", attachments: [{ filename: "a.bin", content: Buffer.alloc(300000, 255) }],
};
transport.sendMail(mail).then(() => transport.sendMail(mail)).then((sent) => console.log(sent.response));
"""


async def test_the_recipe_works_as_written(world, tmp_path):
    settings = settings_of("smtp")
    settings["smtp_intake"]["port"] = 0
    site = await Site.start(world, **settings)
    write_files("smtp", tmp_path)
    edit(tmp_path / "wiki.py", "2525", str(site.port))

    assert (await run(sys.executable, "wiki.py", cwd=tmp_path, env={"TIDINGS_API_KEY": site.key})).ok == ""

    assert sorted((each.to, each.parsed["To"], each.parsed["Bcc"], each.body()) for each in await site.arrived()) == [
        (to, "ada@example.com", None, "Bo changed two lines.\n") for to in ("ada@example.com", "audit@example.com")
    ]


async def test_smtplib_and_nodemailer_deliver_over_starttls_to_a_real_process(world, tmp_path):
    node, authority, port = need("node"), trustme.CA(), free_port()
    quietly = ["--no-audit", "--no-fund", "--prefer-offline", "--prefix", "."]
    assert (await run(need("npm"), "install", *quietly, NODEMAILER, cwd=tmp_path)).ok
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "intake.pem")
    trust = ssl.create_default_context(cadata=(ca := authority.cert_pem.bytes().decode()))

    def with_smtplib(key):
        with smtplib.SMTP("127.0.0.1", port, "test", timeout=90) as client:
            client.ehlo()
            assert not client.has_extn("auth")
            assert client.docmd("AUTH", "LOGIN")[0] == 530
            client.starttls(context=trust)
            client.login("python", key)
            client.sendmail("wiki@example.com", ["ada@example.com"], "Subject: Over TLS\n\nHello")

    intake = {"port": port, "kind": "login", "cert_file": "intake.pem"}
    async with SmtpServer() as smtp, process(world, smtp_intake=intake, **through(smtp)) as tidings:
        await asyncio.to_thread(with_smtplib, tidings.site.key)
        env = {"PORT": str(port), "KEY": tidings.site.key, "CA": ca}
        assert (await run(node, "-e", IN_NODE, cwd=tmp_path, env=env)).ok.startswith("250 ")
        mails = {each.to: each for each in await smtp.wait_for(3, timeout=90)}
        assert len((await tidings.api.get("/v1/notifications")).json()["items"]) == 3
        assert await tidings.node.stop() == 0

    assert mails["ada@example.com"].subject == "Over TLS"
    assert mails["bo@example.com"].raw == mails["audit@example.com"].raw
    assert (mails["bo@example.com"].subject, mails["bo@example.com"].body("html")) == ("Grüße", "<p>HTML")
    assert [each.get_content() for each in mails["bo@example.com"].parsed.iter_attachments()] == [b"\xff" * 300_000]
    log = tidings.node.log.read_text()
    assert "example.com" not in log
    assert '"level": "error"' not in log


async def test_smtp_source_delivers_once_something_logs_in_for_it(world, tmp_path):
    source = (need("smtp-source"), "-M", "test", "-f", "wiki@example.com", "-t", "ada@example.com", "-l", "5000")
    site = await Site.start(world)

    assert "530" in (await run(*source, f"127.0.0.1:{site.port}", cwd=tmp_path)).error
    async with logging_in(site.port, site.key) as port:
        assert (await run(*source, "-s", "4", "-m", "20", "-r", "2", f"127.0.0.1:{port}", cwd=tmp_path)).ok == ""

    assert len({(each.to, each.raw) for each in await site.arrived()}) == len(site.smtp.mails) == 40
