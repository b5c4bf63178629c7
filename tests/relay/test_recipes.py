import shlex
from email import message_from_bytes
from email.policy import default

import httpx
import pytest

from tests.cli.support import TIDINGS, line_with, run, started
from tests.relay.support import MANAGE, access_to, django_project
from tests.support.clock import until
from tests.support.programs import free_port
from tests.support.recipes import blocks, settings_of, write_files
from tests.support.smtp import SmtpServer

pytestmark = [pytest.mark.store("sqlite"), pytest.mark.timeout(300)]

WELCOME = {"subject": "Welcome, {{ name }}", "text": "Hello"}


def commands(recipe):
    """The recipe's shell commands, with the programs of this environment."""
    lines = [shlex.split(line, comments=True) for block in blocks(recipe, "sh") for line in block.splitlines()]
    return [(TIDINGS.with_name(program), *arguments) for program, *arguments in lines]


IN_DJANGO = """
from django.core import mail
from django.core.management import call_command
from django.db import IntegrityError, transaction
from django.utils.safestring import mark_safe
from django.utils.translation import gettext_lazy
from shop.accounts import sign_up
import tidings.django

call_command("makemigrations", "tidings", check=True, dry_run=True)
sign_up("ada", "ada@example.com")
try:
    sign_up("ada", "impostor@example.com")
except IntegrityError:
    pass
content = {"email": {"subject": gettext_lazy("Lazy"), "text": mark_safe("Safe")}}
tidings.django.send(to={"email": "lazy@example.com"}, content=content)

message = mail.EmailMultiAlternatives(
    "Rechnung für Zoë", "Grüße\\n.\\nEnde", "Shop <shop@example.com>", ["Bo <bo@example.com>", "no address"],
    cc=["cy@example.com", "BO@example.com"], bcc=["audit@example.com"], headers={"In-Reply-To": "<first@example.com>"},
)
message.attach_alternative("<p>Grüße", "text/html")
message.attach("invoice.pdf", b"%PDF\\x00\\xff", "application/pdf")
assert message.send() == 1

wrong = mail.EmailMessage("Wrong", "Kind", to=["bo@example.com"], headers={"X-Tidings-Kind": "acount"})
assert wrong.send(fail_silently=True) == 0
try:
    mail.EmailMessage("Wrong", "Kind", to=["bo@example.com"], headers={"X-Tidings-Kind": "acount"}).send()
except tidings.Problem as problem:
    print(problem.detail)

relayed = mail.get_connection("tidings.django.RelayedEmailBackend")
for subject in ("Rolled back", "Relayed"):
    with transaction.atomic():
        mail.send_mail(subject, "Text", "shop@example.com", ["di@example.com"], connection=relayed)
        transaction.set_rollback(subject == "Rolled back")
"""


async def test_django(world, tmp_path):
    smtp = await world.stack.enter_async_context(SmtpServer())
    sections = {"providers": {"mail": {"type": "smtp", **smtp.options}}, "channels": {"email": {"providers": ["mail"]}}}
    tidings = await world.start(**sections, **settings_of("django"))
    await tidings.add_template("welcome", email=WELCOME)
    place = {"cwd": django_project(tmp_path / "shop"), "env": await access_to(tidings)}
    migrate, relay = commands("django")

    assert (await run(*migrate, **place)).ok
    assert "Did you mean `account`?" in (await run(*MANAGE, "shell", "-c", IN_DJANGO, **place)).ok
    async with started(*relay, **place) as running:
        await smtp.wait_for(6, timeout=90)
    await world.settle()

    assert running.returncode == 0
    assert sorted((each.to.lower(), each.subject) for each in smtp.mails) == [
        ("ada@example.com", "Welcome, ada"),
        ("audit@example.com", "Rechnung für Zoë"),
        ("bo@example.com", "Rechnung für Zoë"),
        ("cy@example.com", "Rechnung für Zoë"),
        ("di@example.com", "Relayed"),
        ("lazy@example.com", "Lazy"),
    ]
    [raw] = {each.raw for each in smtp.mails if each.subject.startswith("Rechnung")}
    invoice = message_from_bytes(raw, policy=default)
    assert (invoice["Cc"], invoice["In-Reply-To"]) == ("cy@example.com, BO@example.com", "<first@example.com>")
    assert invoice.get_body(("plain",)).get_content().splitlines() == ["Grüße", ".", "Ende"]
    assert [each.get_content() for each in invoice.iter_attachments()] == [b"%PDF\x00\xff"]
    assert b"audit" not in raw
    assert len((await tidings.get("/v1/notifications", kind="account"))["items"]) == 4


async def test_fastapi(tidings, gateway, postgres_url, tmp_path):
    await tidings.add_template("welcome", email=WELCOME)
    write_files("fastapi", tmp_path)
    url, port = postgres_url.replace("postgresql:", "postgresql+psycopg:"), free_port()
    place = {"cwd": tmp_path, "env": await access_to(tidings) | {"DATABASE_URL": url}}
    serve, relay = commands("fastapi")

    async with started(*serve, "--port", str(port), **place) as server, httpx.AsyncClient(trust_env=False) as http:
        await line_with(server, "Uvicorn running")
        for name, email, status in [("bo", "bo", 201), ("bo", "impostor", 409), ("cy", "cy", 201)]:
            query = {"name": name, "email": f"{email}@example.com"}
            assert (
                await http.post(f"http://127.0.0.1:{port}/accounts", params=query, timeout=60)
            ).status_code == status
    async with started(*relay, **place):
        await until(lambda: len(gateway.taken) >= 2)
    await tidings.world.settle()

    assert sorted(each["to"] for each in gateway.taken) == ["bo@example.com", "cy@example.com"]
