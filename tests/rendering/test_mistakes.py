"""What can never be sent is refused on saving, and nothing else is."""

import pytest

from tests.rendering.support import content_of, email, saved
from tidings.rendering import RenderError

MAIL = {"subject": "Hi", "text": "Hello"}


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"from": "Shop team"}, "channels.email.from"),
        ({"reply_to": "support"}, "channels.email.reply_to"),
        ({"cc": ["{{ boss }}", "accounts"]}, "channels.email.cc"),
        ({"headers": {"Message-ID": "<1@example.com>"}}, "Message-ID"),
        ({"headers": {"X Order": "1"}}, "channels.email.headers"),
        ({"text": "\n{{ user.nmae }}"}, "line 2, uses `user.nmae`, which no user has. Did you mean"),
        ({"text": "{{ user['nmae'] }}"}, "uses `user.nmae`, which no user has"),
        ({"text": "{{ now() }}"}, "calls `now`, which is no function or macro"),
        ({"text": "{{ at | date('d MMM, HH:mm') }}"}, "use `datetime`"),
        ({"text": "{{ at | time('d MMM, HH:mm') }}"}, "use `datetime`"),
        ({"text": "{% include 'footer' %}"}, "Partial `footer`, line 1, uses `user.emial`"),
        ({"text": "{{ at | date('%Y') }}"}, "a pattern like"),
        ({"text": "{{ price | money('€') }}"}, "three-letter code"),
        ({"text": "{{ price | money }}"}, "does not take these arguments"),
        ({"text": "{{ n | plural(one='a') }}"}, "always give `other`"),
        ({"text": "{{ unsubscribe_url }}", "bcc": ["archive@example.com"]}, "which a mail with copies never has"),
    ],
)
def test_it_is_refused_with_its_cause(fields, words):
    with pytest.raises(RenderError) as caught:
        saved({"email": MAIL | fields}, partials={"footer": "{{ user.emial }}"})

    assert words in caught.value.detail


@pytest.mark.parametrize(
    "source",
    [
        "{{ user.nickname | default('ok') }}",
        "{% if user.nickname %}{{ user.nickname }}{% else %}ok{% endif %}",
        "{% if user['nickname'] %}{{ user.nickname }}{% else %}ok{% endif %}",
        "{% macro box() %}{{ caller() }}{% endmacro %}{% set other = box %}{% call other() %}ok{% endcall %}",
        "{% if footer is defined %}{{ footer() }}{% endif %}ok",
        "{% for each in [people] recursive %}{{ each.nickname or loop(each) }}{% endfor %}",
        "{% for user in people %}{{ user.nickname }}{% endfor %}",
        "{% macro greet(user) %}{{ user.nickname }}{% endmacro %}{{ greet(people[0]) }}",
    ],
)
def test_what_may_work_is_saved(source):
    template = saved({"sms": {"text": source}})

    assert content_of(template, "sms", {"user": {}, "people": [{"nickname": "ok"}]}).text == "ok"


def test_a_sender_that_depends_on_the_data_is_checked_with_it():
    template = saved({"email": MAIL | {"from": "{{ sender }}"}})

    assert content_of(template, "email", {"sender": "Shop <shop@example.com>"}).sender == "Shop <shop@example.com>"
    with pytest.raises(RenderError, match=r"channels\.email\.from"):
        content_of(template, "email", {"sender": "Shop team"})


@pytest.mark.parametrize("first", ["#a{}", "#a{/* b */top:0}"])
def test_nor_does_one_whose_rule_starts_with_no_declaration(first):
    assert email(f"<style>@media print{{{first}}}</style>Hi{{# a comment #}}").text == "Hi"


def test_a_macro_of_a_partial_may_be_called_by_another_name():
    partials = {"parts": "{% macro greet() %}ok{% endmacro %}"}
    template = saved({"sms": {"text": "{% from 'parts' import greet as hi %}{{ hi() }}"}}, partials=partials)

    assert content_of(template, "sms").text == "ok"


@pytest.mark.parametrize("later", ["", "{# a comment #}"])
def test_an_id_in_minified_css_opens_no_comment(later):
    html = "<style>@media print{#hero{color:red}}</style><p id=hero>Hi {{ name }}</p>" + later

    content = email(html, {"name": "Ada"})

    assert "@media print{#hero{color:red" in content.html
    assert content.text == "Hi Ada"
