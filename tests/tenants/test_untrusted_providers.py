"""A provider that is given through the API uses nothing of the host's, and its secrets are never shown."""

import asyncio
import json
from contextlib import closing

import apsw
import psycopg
import pytest
from structlog.testing import capture_logs

from tests.reliability.support import items
from tests.support.gateway import SECRET
from tests.support.harness import ADA, problem
from tests.support.smtp import SmtpServer
from tests.tenants.own import give_gateway, start

OWN = "/v1/tenants/acme/providers/own"
MAIL = {"email": {"subject": "Hello", "text": "Hello"}}
FROM = {"from": "hello@example.com"}
AWS = {"region": "eu-west-1", "access_key_id": "AKIAEXAMPLE", "secret_access_key": "example"}
APNS = {"type": "apns", "team_id": "T", "key_id": "K", "topic": "com.example"}


class Listener:
    """Counts connections."""

    connections = 0

    def meet(self, _reader, writer):
        self.connections += 1
        writer.close()


@pytest.fixture
async def listener():
    listener = Listener()
    async with await asyncio.start_server(listener.meet, "127.0.0.1", 0) as server:
        listener.port = server.sockets[0].getsockname()[1]
        listener.url = f"http://127.0.0.1:{listener.port}/"
        yield listener


def smtp(port, **more):
    return {"type": "smtp", "host": "127.0.0.1", "port": port, "tls": "none", **FROM, **more}


def oauth(port, **table):
    return smtp(port, username="hello@example.com", oauth=table)


async def refusal(node, table, channel="email"):
    return problem(await node.api.put(OWN, json={"channels": [channel], **table}), 422)


async def test_variables_files_and_the_hosts_credentials_are_refused(world, listener, tmp_path, monkeypatch):
    tidings = await start(world, "acme")
    monkeypatch.setenv("HOST_SECRET", SECRET)
    (file := tmp_path / "key.pem").write_text("the host's own")
    file, port, url = str(file), listener.port, listener.url
    http, client = {"type": "http", "url": url}, {"token_url": url, "client_id": "id", "client_secret": "secret"}
    ses, sns = {"type": "ses", "endpoint": url, **FROM}, {"type": "sns", "endpoint": url}
    cases = [
        (http | {"secret": "${HOST_SECRET}"}, "`secret` names an environment variable"),
        (http | {"secret": [SECRET, "${HOST_SECRET}"]}, "`secret` names an environment variable"),
        (http | {"headers": {"x-key": "Bearer ${HOST_SECRET}"}}, "`headers.x-key` names an environment variable"),
        (smtp(port, username="me", password="${HOST_SECRET}"), "`password` names an environment variable"),
        (http | {"ca_file": file}, "`ca_file` names a file"),
        (http | {"url": f"file://{file}"}, "`url`"),
        (smtp(port, ca_file=file), "`ca_file` names a file"),
        (smtp(port, dkim=[{"selector": "one", "key_file": file}]), "`dkim.key_file` names a file"),
        (oauth(port, service_account_file=file), "`oauth.service_account_file` names a file"),
        (oauth(port, **client, ca_file=file), "`oauth.ca_file` names a file"),
        (APNS | {"endpoint": url, "key_file": file}, "`key_file` names a file"),
        ({"type": "fcm", "endpoint": url, "service_account_file": file}, "`service_account_file` names a file"),
        ({"type": "fcm", "endpoint": url}, "`service_account`"),
        *((each | {"region": "eu-west-1"}, "`access_key_id`") for each in (ses, sns)),
        *((each | AWS | {"profile": "default"}, "no `profile`") for each in (ses, sns)),
        *((each | AWS | {"secret_access_key": ""}, "`secret_access_key`") for each in (ses, sns)),
        ({"type": "apprise", "url": f"json://127.0.0.1:{port}/{{to}}"}, "`type`"),
        ({"type": "capture"}, "`type`"),
        # These could leave half a request on a connection that another tenant uses next.
        (http | {"headers": {"Content-Length": "1"}}, "`headers.Content-Length`"),
        (http | {"headers": {"transfer-encoding": "chunked"}}, "`headers.transfer-encoding`"),
    ]

    for table, expected in cases:
        assert expected in await refusal(tidings, table), table

    assert (await items(tidings, "/v1/tenants/acme/providers"), listener.connections) == ([], 0)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "LOCALHOST.", "127.1", "2130706433"])
async def test_a_private_address_is_refused_in_any_option(world, listener, host):
    tidings = await start(world, "acme", allow_private=["mail.test"])
    url = f"http://{host}:{listener.port}/"
    account = json.dumps({"project_id": "p", "client_email": "e", "private_key": "k", "token_uri": url})
    hosted = ("apns", "expo", "fcm", "mailgun", "postmark", "resend", "sendgrid", "slack", "twilio", "vonage")
    cases = [
        ({"type": "http", "url": url}, "url"),
        (smtp(listener.port, host=host), "host"),
        (oauth(listener.port, token_url=url, client_id="i", client_secret="s") | {"host": "mail.test"}, "token_url"),
        (oauth(listener.port, service_account=account) | {"host": "mail.test"}, "token_uri"),
        ({"type": "fcm", "service_account": account}, "token_uri"),
        ({"type": "slack", "webhooks": {"ops": url}}, "webhooks.ops"),
        *(({"type": type, "endpoint": url}, "endpoint") for type in hosted),
        *(({"type": type, "endpoint": url, **AWS}, "endpoint") for type in ("ses", "sns")),
    ]

    for table, field in cases:
        assert f"{field}` names the private host" in await refusal(tidings, table), table

    assert listener.connections == 0


async def test_text_that_only_looks_like_a_url_or_a_file_is_taken(world, listener):
    tidings = await start(world, "acme")
    client = {"token_url": listener.url, "client_id": "id", "refresh_token": "token"}
    scope = "https://outlook.office.com/SMTP.Send offline_access"

    await tidings.put(OWN, channels=["email"], **oauth(listener.port, **client, scope=scope))
    await tidings.put(OWN, channels=["sms"], type="slack", webhooks={"new_file": listener.url})


async def test_bad_settings_get_a_problem_that_names_the_field(world, gateway):
    tidings = await start(world, "acme")
    cases = [
        ({"channels": []}, "`channels`"),
        ({"channels": ["smss"]}, "`channels`"),
        ({"channels": ["inbox"]}, "`channels`"),
        ({"type": "htp"}, "`type`"),
        ({"rate": "fast"}, "`rate`"),
        ({"concurrency": 129}, "`concurrency`"),
        ({"timeout": "2m"}, "`timeout`"),
        ({"ulr": "x"}, "`ulr`"),
        ({"url": 5}, "`url`"),
    ]

    for change, expected in cases:
        assert expected in await refusal(tidings, gateway.provider() | change), change
    problem(await tidings.api.put("/v1/tenants/nobody/providers/own", json=gateway.provider(channels=["sms"])), 404)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
@pytest.mark.parametrize("way", ["http", "smtp", "token"])
async def test_an_address_that_is_no_longer_allowed_is_not_called_and_its_mail_waits(world, listener, host, way):
    tidings = await start(world, "acme", allow_private=[host])
    url = f"http://{host}:{listener.port}/"
    tables = {
        "http": {"type": "http", "url": url, "relays": False},
        "smtp": smtp(listener.port, host=host),
        "token": oauth(listener.port, token_url=url, client_id="id", client_secret="secret") | {"host": host},
    }
    await tidings.put(OWN, channels=["email"], **tables[way])
    await tidings.stop()
    strict = await start(world, allow_private=[])

    id = await strict.send(user="ada", tenant="acme", content=MAIL)
    trial = await strict.post(f"{OWN}/test", to={"email": ADA["email"]})

    assert (await strict.fate(id))[0] == "retrying"
    assert "`server.allow_private`" in trial["detail"]
    assert listener.connections == 0


async def test_it_follows_no_redirect_and_uses_no_proxy_of_the_hosts(world, listener, monkeypatch):
    tidings = await start(world, "acme")
    for name in ("http_proxy", "ALL_PROXY"):
        monkeypatch.setenv(name, listener.url)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    own = await give_gateway(tidings)
    own.answer = (307, {"location": listener.url})

    status, _ = await tidings.fate(await tidings.text("hello", tenant="acme"))

    assert (status, len(own.calls), listener.connections) == ("retrying", 1, 0)


def every_row(world):
    url = world.store["store"]["url"]
    if url.startswith("sqlite"):
        store = closing(apsw.Connection(url.removeprefix("sqlite:///"), flags=apsw.SQLITE_OPEN_READONLY))
        listing = "SELECT name FROM sqlite_schema WHERE type = 'table'"
    else:
        store, listing = psycopg.connect(url), "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"
    with store as open:
        tables = open.execute(listing).fetchall()
        return repr([open.execute(f"SELECT * FROM {table}").fetchall() for (table,) in tables])


async def test_its_secrets_are_in_no_reply_log_export_or_column_even_when_they_are_echoed(world):
    tidings, own = await start(world, "acme"), await world.gateway()
    secrets = header, query, password, _ = "header-3f9a1c77d2", "query-81b0e6c4aa", "password-5d27c09e1b", SECRET[6:]
    own.answer = (401, {}, f"Neither {header} nor {query} nor {SECRET} is known.")
    http = own.provider(url=f"{own.url}?key={query}", headers={"authorization": f"Bearer {header}"}, channels=["sms"])

    with capture_logs() as logs:
        async with SmtpServer(login=("acme", password)) as server:
            server.script("AUTH", f"535 5.7.8 Not {password}", times=None)
            mail = {"type": "smtp", "channels": ["email"], **server.options}
            shown = [
                await tidings.put(OWN, **http),
                await tidings.put("/v1/tenants/acme/providers/mail", **mail),
                await refusal(tidings, http | {"url": f"http://me:{password}@127.0.0.1/"}),
                await refusal(tidings, http | {"secret": password}),
                await refusal(tidings, mail | {"pasword": password}),
                await tidings.post(f"{OWN}/test", to={"sms": ADA["phone"]}),
                await tidings.post("/v1/tenants/acme/providers/mail/test", to={"email": ADA["email"]}),
                await tidings.read(
                    await tidings.send(user="ada", tenant="acme", content=MAIL | {"sms": {"text": "x"}})
                ),
            ]
        for path in ("tenants", "tenants/acme", "tenants/acme/providers", "providers", "alerts", "users/ada/export"):
            shown.append((await tidings.api.get(f"/v1/{path}")).raise_for_status().text)

    everything = repr([shown, logs]) + (rows := every_row(world))
    assert "[hidden]" in rows
    assert [secret for secret in secrets if secret in everything] == []
