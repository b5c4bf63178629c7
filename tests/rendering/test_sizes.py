import json

import msgspec
import pytest

from tests.rendering.support import content_of, refusal, saved
from tidings.model.templates import Content
from tidings.rendering import RenderError, fit_push, literal, sms_segments

encode = msgspec.json.encode


@pytest.mark.parametrize(
    ("text", "segments"),
    [
        ("", 1),
        ("a" * 160, 1),
        ("é" * 160, 1),
        ("a" * 161, 2),
        ("a" * 306, 2),
        ("a" * 307, 3),
        ("€" * 80, 1),
        ("a" * 159 + "{", 2),
        ("a" * 152 + "€" + "a" * 152, 3),
        ("’" + "a" * 69, 1),
        ("`" + "a" * 70, 2),
        ("я" * 134, 2),
        ("😀" * 35, 1),
        ("😀" * 67, 3),
    ],
)
def test_segments_are_counted_as_they_are_billed(text, segments):
    assert sms_segments(text) == segments


def test_a_long_push_is_shortened_at_a_character():
    emoji = "😀" * 1100
    rendered = content_of(saved({"push": {"title": "Hi", "text": "{{ x }}"}}), "push", {"x": emoji})

    assert rendered == literal("push", Content(title="Hi", text=emoji)) == literal("push", rendered)
    assert (rendered.title, rendered.text.lstrip("😀")) == ("Hi", "…")
    assert 4092 < len(encode(rendered)) <= 4096


@pytest.mark.parametrize("character", ["e\u0301", "👩🏽\u200d🚀", "🇧🇷", "❤\ufe0f"])
def test_shortening_keeps_a_character_of_several_code_points_whole(character):
    for limit in range(60, 80):
        text = json.loads(fit_push(Content(text=character * 50), encode, limit))["text"]

        assert text.startswith(character)
        assert text.replace(character, "") == "…"


def test_a_push_is_measured_as_its_adapter_encodes_it():
    def escaped(content):
        return json.dumps({"aps": [content.title, content.text]}).encode()

    payload = fit_push(Content(title="é" * 100, text="é" * 100), escaped, 100)

    assert len(payload) <= 100
    assert json.loads(payload) == {"aps": ["é" * 11 + "…", "…"]}


def test_a_push_that_fits_is_untouched():
    assert fit_push(Content(text="abc"), encode, 14) == b'{"text":"abc"}'


def test_a_push_whose_data_is_too_large_is_refused():
    content = Content(text="Hi", data={"x": "x" * 5000})

    assert "less in `data`" in refusal(saved({"push": {"data": {"x": "{{ x }}"}}}), "push", content.data).detail
    for attempt in (
        lambda: fit_push(content, encode),
        lambda: literal("push", content),
        lambda: saved({"push": {"data": content.data}}),
    ):
        with pytest.raises(RenderError, match="less in `data`"):
            attempt()
