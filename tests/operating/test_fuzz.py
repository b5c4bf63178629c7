"""The parsers that we wrote give a value or a clear refusal, whatever they are given."""

import os
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from tidings.api.http.paging import Paging
from tidings.config import parse_settings
from tidings.config.settings import Rate
from tidings.features.campaigns.rows import PEOPLE
from tidings.model import addresses
from tidings.model.ids import parse_id
from tidings.model.notifications import SendRequest
from tidings.model.parsing import decode
from tidings.model.problems import Problem
from tidings.model.standard_webhooks import Signer
from tidings.model.templates import Content
from tidings.model.time import Duration
from tidings.model.traces import parse_traceparent
from tidings.model.users import ImportedUser, parse_time_of_day
from tidings.providers import callbacks
from tidings.providers.email import smtp_replies
from tidings.providers.http import guard, replies
from tidings.recipients.consent import Link
from tidings.rendering import check_partial, literal, sms_segments
from tidings.rendering.plaintext import text_of
from tidings.runtime.keyring import Keyring, Signing
from tidings.tables import open_table

fuzz = settings(
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=20 * int(os.environ.get("TIDINGS_TEST_EXAMPLES", "8")),
    suppress_health_check=list(HealthCheck),
)

KEYRING = Keyring(b"h", Signing(1, b"s", [b"s"], [b"s"]))
SIGNER = Signer("whsec_" + "A" * 40)


def near(*seeds):
    """Any text, or valid text with a few pieces cut out and others put in."""
    pieces = st.text(max_size=4) | st.sampled_from([*"\0\n\r\"'\\<>[]{}%&#@:;,.-+/²٣İ", "9" * 30, "9" * 5000, *seeds])

    def edited(text, edits):
        for at, cut, piece in edits:
            at %= len(text) + 1
            text = text[:at] + piece + text[at + cut :]
        return text

    edits = st.lists(st.tuples(st.integers(0, 300), st.integers(0, 4), pieces), max_size=4)
    return st.builds(edited, st.sampled_from(seeds), edits) | st.text(max_size=60)


def read_table(text):
    for encoding in ("utf-8", "utf-16", "cp1252"):
        with TemporaryFile(buffering=0) as file:
            file.write(text.encode(encoding, "replace"))
            file.seek(0)
            with suppress(Problem), open_table(file, PEOPLE) as table:
                assert all(len(cells) == len(table.columns) or flaws for _, cells, flaws in table.rows())


def verify(text):
    SIGNER.verify({"webhook-id": "a", "webhook-timestamp": text, "webhook-signature": text}, b"", 0)


TEMPLATE = "{% for a in b if a %}{{ a.c | default('x') ~ 2 * 3 }}{% endfor %}{% include 'p' %}"
HTML = '<p>Hi <a href="https://example.com">you</a></p><ol start="3"><li>&amp;&#233;<br><![CDATA[x]]><img alt="a">'
PARSERS = {
    "email": (addresses.parse_email, near("ada@example.com", "zoë@exämple.com")),
    "phone": (lambda text: addresses.parse_phone(text, "US"), near("+1 (202) 555-0142")),
    "locale": (addresses.parse_locale, near("zh_hant-TW")),
    "zone": (addresses.parse_timezone, near("Europe/Paris")),
    "id": (lambda text: parse_id("ntf", text), near("ntf_0664f1b2c3d4e500")),
    "cursor": (lambda text: Paging(cursor=text).last_number(), near("MTIz", "ImFkYSI")),
    "traceparent": (parse_traceparent, near(f"00-{'1f' * 16}-{'2e' * 8}-01")),
    "signature": (verify, near("0", "v1,AAAA")),
    "secret": (Signer, near("whsec_" + "A" * 40)),
    "url": (lambda text: guard.check_url(text, [], "url"), near("https://example.com:443/a", "http://[::1]/")),
    "retry-after": (lambda text: replies.parse_retry_after(text, 0), near("120", "Wed, 13 Jan 2027 12:00:00 GMT")),
    "seconds": (callbacks.from_seconds, near("1799841600")),
    "moment": (callbacks.from_rfc3339, near("2027-01-13T12:00:00.123+01:00")),
    "form": (callbacks.form_fields, near("To=%2B1&Body=a+b")),
    "smtp": (smtp_replies.sort_soft_bounce, near("4.2.2")),
    "segments": (sms_segments, near("€[a]" * 50, "😀" * 40)),
    "html": (text_of, near(HTML)),
    "literal html": (lambda text: literal("email", Content(subject="s", html=text)), near(HTML)),
    "template": (lambda text: check_partial("p", text), near(TEMPLATE)),
    "table": (read_table, near('id,email\n1,a@example.com\n2,"b@example.com"\n', "sep=;\r\nemail;name\r\na@b.co;Fée")),
    "send": (lambda text: decode(text.encode(), SendRequest), near('{"user":{"id":1},"data":{"a":["\\u0000"]}}')),
    "user": (lambda text: decode(text.encode(), ImportedUser), near('{"id":"a","devices":[{"platform":"web"}]}')),
}
# These run inside msgspec, which turns a ValueError into a refusal that names the field.
SCALARS = {
    "duration": (Duration.parse, near("1.5h", "250ms")),
    "rate": (Rate.parse, near("2000/s", "0.5/m")),
    "time of day": (parse_time_of_day, near("22:30")),
}


@pytest.mark.parametrize("name", PARSERS | SCALARS)
@fuzz
@given(data=st.data())
def test_a_parser_raises_nothing_but_a_refusal(name, data):
    parse, texts = (PARSERS | SCALARS)[name]
    with suppress(ValueError if name in SCALARS else Problem):
        parse(data.draw(texts))


LINK = Link("offers", "email", "ada")


@fuzz
@given(near(KEYRING.seal(b"unsubscribe", LINK)))
@example(KEYRING.seal(b"user", Link("offers", "email", "bo")))
def test_no_change_to_a_token_makes_it_stand_for_anything_else(text):
    assert KEYRING.unseal(b"unsubscribe", text, Link) in (None, LINK)


WORDS = ["server", "store", "queue", "kinds", "channels", "providers", "webhooks", "defaults", "email", "type", "url"]
WORDS += ["http", "retry", "cap", "limit", "digest", "rate", "secret", "timezone", "phone_region", "${", "5s", ""]
VALUES = st.recursive(
    st.sampled_from(WORDS) | st.integers() | st.floats() | st.booleans() | st.dates(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(WORDS), inner, max_size=3),
)


@fuzz
@given(st.dictionaries(st.sampled_from(WORDS[:8]), VALUES, max_size=2))
def test_a_configuration_of_any_shape_is_taken_or_refused_by_name(document):
    with suppress(Problem):
        parse_settings(document, Path())
