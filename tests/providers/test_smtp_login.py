"""How the SMTP provider introduces itself: OAuth2, and HELO for an old relay."""

import json
from base64 import b64encode
from urllib.parse import parse_qsl

import jwt
import pytest

from tests.providers import test_fcm
from tests.providers.test_smtp import connected, mail, make, verdicts
from tests.support.smtp import SmtpServer
from tidings.config import ConfigError
from tidings.model.time import HOUR
from tidings.providers.conformance import Answer

MAILBOX = "hello@example.com"
CLIENT = {"client_id": "app-1", "client_secret": "cl1ent~s3cret.0123456789"}


def token(number):
    return f"access-t0ken-number-{number}"


def forms(issuer):
    return [dict(parse_qsl(each.body.decode())) for each in issuer.requests]


@pytest.fixture
def issuer(server):
    server.answer = lambda _: Answer(200, {"access_token": token(len(server.requests)), "expires_in": 3599})
    return server


@pytest.fixture
async def relay():
    async with SmtpServer(tls="starttls", login=(MAILBOX, None)) as started:
        started.tokens = {token(1)}
        yield started


@pytest.fixture
def client(provider, relay, issuer):
    return lambda **more: provider("smtp", **relay.options, oauth={"token_url": issuer.address, **CLIENT, **more})


async def test_microsoft_365_gets_one_token_for_all_connections(client, relay, issuer):
    assert await verdicts(client(), range(10)) == ["accepted"] * 10
    scope = "https://outlook.office365.com/.default"
    assert forms(issuer) == [{"grant_type": "client_credentials", "scope": scope, **CLIENT}]
    assert relay.logins > 1


async def test_a_refresh_token_is_used_and_so_is_the_one_that_replaces_it(client, relay, issuer, still_clock):
    issuer.answer = Answer(200, {"access_token": token(1), "expires_in": 3599, "refresh_token": "second"})
    smtp = client(refresh_token="first")
    assert await verdicts(smtp, [0]) == ["accepted"]
    still_clock.instant += HOUR
    assert await verdicts(smtp, [1]) == ["accepted"]
    assert forms(issuer) == [
        {"grant_type": "refresh_token", "refresh_token": each, **CLIENT} for each in ("first", "second")
    ]


async def test_a_workspace_service_account_acts_as_the_mailbox(provider, relay, issuer):
    oauth = {"service_account": test_fcm.account(issuer.address)["service_account"]}
    assert await verdicts(provider("smtp", **relay.options, oauth=oauth), [0]) == ["accepted"]
    [form] = forms(issuer)
    claims = jwt.decode(form["assertion"], test_fcm.KEY.public_key(), ["RS256"], audience=f"{issuer.address}/token")
    assert (claims["sub"], claims["scope"]) == (MAILBOX, "https://mail.google.com/")


async def test_a_connection_does_not_outlive_its_token(client, relay, still_clock):
    smtp = client()
    await smtp.send(mail(0))
    still_clock.instant, relay.tokens = still_clock.instant + HOUR, {token(2)}
    assert await verdicts(smtp, [1]) == ["accepted"]
    assert [got.connection for got in relay.mails] == [1, 2]


async def test_a_refused_token_is_named_but_never_shown_and_then_replaced(client, relay):
    smtp, relay.tokens = client(), {token(2)}
    outcome = await smtp.send(mail())
    assert outcome.verdict == "misconfigured"
    assert "`oauth` token" in outcome.detail
    assert b64encode(f"user={MAILBOX}\1auth=Bearer {token(1)}\1\1".encode()).decode() not in outcome.detail
    assert await verdicts(smtp, [1]) == ["accepted"]


@pytest.mark.parametrize(("status", "verdict"), [(400, "misconfigured"), (401, "misconfigured"), (503, "unreachable")])
async def test_without_a_token_no_mail_is_failed(client, relay, issuer, status, verdict):
    issuer.answer = Answer(status, {"error": "invalid_client", "given": CLIENT["client_secret"]})
    outcome = await client().send(mail())
    assert (outcome.verdict, relay.connections) == (verdict, 0)
    assert ("invalid_client" in outcome.detail) == (verdict == "misconfigured")
    assert CLIENT["client_secret"] not in outcome.detail


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"oauth": {"token_url": "https://id.example", **CLIENT}}, "`username`"),
        ({"username": "a", "password": "b", "oauth": {"token_url": "https://id.example", **CLIENT}}, "no `password`"),
        ({"username": "a", "oauth": CLIENT}, "`token_url`"),
        ({"username": "a", "oauth": {"service_account_file": "missing.json"}}, "`oauth.service_account_file`"),
        ({"username": "a", "oauth": {"service_account": json.dumps({})}}, "not a service account's key"),
    ],
)
def test_a_bad_oauth_table_is_named(options, named):
    with pytest.raises(ConfigError, match=named):
        make({"host": "127.0.0.1"} | options)


@pytest.mark.parametrize("refusal", ["502 5.5.1 Not implemented", "500 Unknown command, closing"])
async def test_a_relay_that_refuses_ehlo_is_greeted_with_helo(refusal):
    async with connected() as (smtp, server):
        server.script("EHLO", refusal, times=None)
        assert await verdicts(smtp, [0]) == ["accepted"]
    assert [got.options for got in server.mails] == [[]]


async def test_refusing_ehlo_is_no_way_around_tls():
    async with connected(tls="starttls") as (smtp, server):
        server.script("EHLO", "502 5.5.1 Not implemented", times=None)
        outcome = await smtp.send(mail())
    assert (outcome.verdict, server.sends) == ("misconfigured", 0)
