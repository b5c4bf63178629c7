import html
import json
import sys
from base64 import b64decode, b64encode, urlsafe_b64encode
from string import ascii_letters, digits
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tidings.config import ConfigError
from tidings.providers.capture import KEPT
from tidings.providers.conformance import Answer, HttpFarSide, Subject, make_provider, sample_message
from tidings.providers.redaction import MAX_DETAIL, redact

MESSAGE = sample_message("pager", "ada")
URL = "https://gateway.example.com"

PLUGIN = """
from tidings.model.messages import Outcome
from tidings.providers.hosted import Hosted, HostedOptions

class Options(HostedOptions, kw_only=True):
    api_key: str
    fault: str = ""

class Pager(Hosted[Options]):
    options_type = Options

    async def send(self, message):
        fault = self.options.fault
        if fault == "raises":
            raise KeyError(self.options.api_key)
        for _ in range(2 if fault == "retries" else 1):
            reply = await self.transport.post(self.endpoint, {"x-key": self.options.api_key}, b"page")
            if not isinstance(reply, Outcome) and reply.ok:
                break
        if isinstance(reply, Outcome):
            return reply
        gone = reply.status >= 400 if fault == "suppresses" else reply.status == 410
        return reply.outcome(self.context.clock.now(), "gone" if gone else None)

    def credentials(self):
        return [] if self.options.fault == "leaks" else super().credentials()
"""


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    """A third party's package, as pip would leave it."""
    (tmp_path / "pager_plugin.py").write_text(PLUGIN)
    (info := tmp_path / "pager_plugin-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: pager-plugin\nVersion: 1.0\n")
    entries = "pager = pager_plugin:Pager\nbroken = pager_plugin:Options\n"
    (info / "entry_points.txt").write_text(f"[tidings.providers]\n{entries}")
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("pager_plugin", None)


def pager(fault=""):
    return Subject(
        type="pager",
        far_side=lambda: HttpFarSide({}),
        options=lambda url: {"endpoint": url, "api_key": "pk_5f2c9a71d0", "fault": fault},
        message=MESSAGE,
        credentials=["pk_5f2c9a71d0"],
    )


@pytest.mark.usefixtures("plugin")
async def test_a_third_party_provider_loads_and_can_run_the_suite():
    assert (await pager().check("gone")).verdict == "gone"
    assert "[hidden]" in (await pager().check("echo")).detail


@pytest.mark.usefixtures("plugin")
@pytest.mark.parametrize(
    ("fault", "case", "complaint"),
    [
        ("retries", "server_error", "one request, not 2"),
        ("suppresses", "unknown_error", "only a recipient that is gone"),
        ("leaks", "echo", "no credential"),
        ("raises", "no_answer", "must not raise"),
    ],
)
async def test_the_suite_catches_a_faulty_adapter(fault, case, complaint):
    with pytest.raises(AssertionError, match=complaint):
        await pager(fault).check(case)


@pytest.mark.usefixtures("plugin")
async def test_an_adapter_that_raises_is_unsure_and_leaks_nothing(provider, server):
    outcome = await provider("pager", endpoint=server.address, api_key="pk_5f2c9a71d0", fault="raises").send(MESSAGE)

    assert (outcome.verdict, outcome.detail) == ("unsure", "The adapter failed with KeyError: '[hidden]'")


@pytest.mark.usefixtures("plugin")
@pytest.mark.parametrize(
    ("kind", "options", "complaint"),
    [
        ("smpt", {}, r"`providers.subject.type` cannot be 'smpt'. Did you mean `smtp`\?"),
        ("pagr", {}, "Did you mean `pager`"),
        ("broken", {}, "is not a subclass"),
        ("http", {}, "`providers.subject.url` is missing"),
        ("http", {"ulr": URL}, "`providers.subject.ulr`. Did you mean `url`"),
        ("http", {"url": URL, "concurency": 4}, "`providers.subject.concurency`. Did you mean `concurrency`"),
        ("http", {"url": "ftp://example.com"}, "`providers.subject.url`"),
        ("http", {"url": "https://[example.com/"}, "`providers.subject.url`"),
        ("http", {"url": URL, "ca_file": "none.pem"}, "`providers.subject`: `ca_file`"),
    ],
)
def test_a_mistake_is_named_with_its_fix(kind, options, complaint):
    with pytest.raises(ConfigError, match=complaint):
        make_provider(kind, options)


@pytest.mark.parametrize("secret", ["hunter2", "whsec_hunter2", "whsec_hunter2!hunter2!hunter2!hunter2", "", []])
def test_a_bad_secret_is_refused_without_being_repeated(secret):
    with pytest.raises(ConfigError, match="`secret` must be whsec_") as refusal:
        make_provider("http", {"url": URL, "secret": secret})
    assert "hunter2" not in refusal.value.detail


def test_a_missing_extra_is_named_in_one_line(monkeypatch):
    monkeypatch.delitem(sys.modules, "tidings.providers.chat.apprise", raising=False)
    monkeypatch.setitem(sys.modules, "apprise", None)

    with pytest.raises(ConfigError, match=r"^[^\n]*pip install 'tidings\[apprise\]'$"):
        make_provider("apprise", {})


@pytest.mark.parametrize(("url", "leaves"), [(URL, True), ("http://127.0.0.1:1", False), ("http://[::1]/", False)])
async def test_a_provider_knows_whether_messages_leave_the_machine(provider, url, leaves):
    assert provider("http", url=url).leaves_machine is leaves


async def test_capture_keeps_the_latest_messages(provider, still_clock):
    capture = provider("capture")
    messages = [sample_message("sms", str(number)) for number in range(KEPT + 1)]

    assert {(await capture.send(message)).verdict for message in messages} == {"accepted"}
    assert list(capture.messages) == [(still_clock.now(), message) for message in messages[1:]]


async def test_a_login_in_the_url_is_hidden_when_the_far_side_echoes_it(provider, server):
    server.answer = lambda request: Answer(401, f"{request.headers['authorization']} s3cret/pass")

    outcome = await provider("http", url=server.address.replace("//", "//ada:s3cret%2Fpass@")).send(MESSAGE)

    assert outcome.detail.startswith("HTTP 401: Basic ")
    assert "s3cret" not in outcome.detail
    assert b64encode(b"ada:s3cret/pass").decode()[6:16] not in outcome.detail
    assert b64decode(server.requests[0].headers["authorization"][6:]) == b"ada:s3cret/pass"


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    secret=st.text(ascii_letters + digits + '+/&<"\\é%', min_size=8, max_size=60),
    user=st.text(ascii_letters, max_size=5),
)
def test_a_credential_is_hidden_in_any_encoding(secret, user):
    for encode in (str, quote, quote_plus, html.escape, lambda text: json.dumps(text)[1:-1]):
        assert redact(f"( {encode(secret)} )", [secret]) == "( [hidden] )"
    for encode in (b64encode, urlsafe_b64encode):
        login = f"{user}\0".encode()
        shown = redact(encode(login + secret.encode()).decode(), [secret]).replace("[hidden]", "")
        assert len(shown) <= len(encode(login)) + 4


def test_a_credential_that_was_cut_short_is_hidden_too():
    assert redact("bad key SG.0a1b2c3d4e5f6…", ["SG.0a1b2c3d4e5f6g7h8i9j"]) == "bad key [hidden]…"


def test_a_very_short_credential_does_not_eat_the_words_around_it():
    assert redact("535 password pass refused", ["pass"]) == "535 password [hidden] refused"


def test_a_detail_is_one_short_printable_line():
    assert redact("a\x00b\r\n\x1b c\ud800", []) == "a b c"
    assert len(redact("word " * 100_000, [])) == MAX_DETAIL
