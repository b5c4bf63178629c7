import pytest

from tidings.model.templates import Content
from tidings.providers.conformance import Answer, HttpFarSide, Subject, sample_message

TOKEN = "xoxb-made-up-for-this-test"
HOOK = "/services/T000/B000/q8Zr2LmW0vXc"


def chat(to, text="Shipped"):
    return sample_message("chat", to, content=Content(text=text))


def refusal(error):
    return Answer(200, {"ok": False, "error": error})


def hook_side():
    answers = {
        "accepted": Answer(200, "ok"),
        "gone": Answer(410, "channel_is_archived"),
        "rejected": Answer(400, "invalid_payload"),
        "bad_credentials": Answer(403, "invalid_token"),
        "unknown_error": Answer(404, "something_new"),
    }
    return HttpFarSide(answers)


SUBJECTS = {
    "bot": Subject(
        type="slack",
        far_side=lambda: HttpFarSide(
            {
                "accepted": Answer(200, {"ok": True, "ts": "1.2"}),
                "gone": refusal("is_archived"),
                "rejected": refusal("msg_too_long"),
                "bad_credentials": refusal("invalid_auth"),
                "unknown_error": refusal("something_new"),
            }
        ),
        options=lambda url: {"endpoint": url, "token": TOKEN},
        message=chat("C012345"),
        credentials=[TOKEN],
    ),
    "configured hook": Subject(
        type="slack",
        far_side=hook_side,
        options=lambda url: {"webhooks": {"ops": url + HOOK}},
        message=chat("ops"),
        credentials=["q8Zr2LmW0vXc"],
        verdicts={"gone": "misconfigured"},
    ),
    "given hook": Subject(
        type="slack",
        far_side=hook_side,
        options=lambda _: {},
        message=lambda url: chat(url + HOOK),
        verdicts={"bad_credentials": "rejected"}
        | dict.fromkeys(("throttled", "server_error", "unreachable"), "deferred"),
    ),
}


@pytest.fixture
def slack(provider, server):
    server.answer = Answer(200, {"ok": True})
    return provider("slack", endpoint=server.address, token=TOKEN)


@pytest.mark.parametrize(("way", "case"), [(way, case) for way, subject in SUBJECTS.items() for case in subject.cases])
async def test_conforms(way, case):
    await SUBJECTS[way].check(case)


async def test_a_users_text_cannot_page_the_channel(slack, server):
    await slack.send(chat("C012345", "Pat's <!channel> & co"))

    [request] = server.requests
    assert (request.path, request.headers["authorization"]) == ("/api/chat.postMessage", f"Bearer {TOKEN}")
    assert request.json() == {"channel": "C012345", "text": "Pat's &lt;!channel&gt; &amp; co"}


async def test_the_token_never_goes_to_a_hook(slack, server):
    await slack.send(chat(server.address + HOOK))

    [request] = server.requests
    assert (request.path, request.json()) == (HOOK, {"text": "Shipped"})
    assert "authorization" not in request.headers


@pytest.mark.parametrize(
    ("error", "verdict"),
    [
        ("channel_not_found", "deferred"),
        ("not_in_channel", "deferred"),
        ("messages_tab_disabled", "restricted"),
        ("restricted_action", "restricted"),
        ("team_access_not_granted", "restricted"),
        ("no_permission", "deferred"),
        ("ratelimited", "throttled"),
        ("token_revoked", "misconfigured"),
        ("service_unavailable", "temporary"),
        ("internal_error", "unsure"),
    ],
)
async def test_an_error_inside_a_200_says_whose_fault_it_is(slack, server, error, verdict):
    server.answer = refusal(error)

    outcome = await slack.send(chat("C012345"))

    assert outcome.verdict == verdict
    assert error in outcome.detail


async def test_a_success_that_repeats_a_long_message_is_a_success(slack, server):
    server.answer = Answer(200, {"ok": True, "message": {"text": "é" * 39_000}})

    assert (await slack.send(chat("C012345"))).verdict == "accepted"


async def test_a_private_hook_is_reached_only_if_it_is_configured(provider, server):
    slack = provider("slack", allow_private=[], webhooks={"ops": server.address + HOOK})

    assert (await slack.send(chat("ops"))).verdict == "accepted"
    assert (await slack.send(chat(server.address + HOOK))).verdict == "rejected"
    assert len(server.requests) == 1


async def test_one_dead_hook_says_nothing_against_the_others(provider, server):
    server.answer = Answer(404, "no_service")
    for others in ({"token": TOKEN, "webhooks": {}}, {"webhooks": {"sales": server.address}}):
        others["webhooks"]["ops"] = server.address + HOOK
        assert (await provider("slack", endpoint=server.address, **others).send(chat("ops"))).verdict == "deferred"


async def test_a_channel_needs_a_token(provider, server):
    outcome = await provider("slack", endpoint=server.address).send(chat("C012345"))

    assert outcome.verdict == "rejected"
    assert "`token`" in outcome.detail
