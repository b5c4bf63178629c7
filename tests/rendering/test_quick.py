"""A quick template is not rendered on trial, so what it vouches for must render."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from tidings.config import parse_settings
from tidings.model.notifications import Notification, Options
from tidings.model.templates import Content, Template, TemplateDocument
from tidings.model.users import Profile, User
from tidings.rendering import Quick
from tidings.rendering.quick import LENGTH, SHORT_VALUE
from tidings.rendering.simple_template import MAX_BLANKS
from tidings.templates.composing import try_rendering

BLANKS = ["a", "b.c", "b.items", "count", "items", "unsubscribe_url", "user.id"]
BLANKS += [f"user.{field}" for field in Profile.__struct_fields__]
SOURCES = st.lists(st.sampled_from(BLANKS), max_size=2).map(
    lambda names: "Hi " + "".join(map("{{ %s }}".__mod__, names))
)
VALUES = st.sampled_from(["", "text", 7, None, True, 1.5, 10**40, "x" * 9000, [1]])
DATA = st.fixed_dictionaries({}, optional={"a": VALUES, "b": VALUES | st.fixed_dictionaries({"c": VALUES})})
PROFILES = st.sampled_from([None, Profile(), Profile(name="Ada", locale="de", addresses={"chat": "ada"})])
FULLEST = "{{a}}" * MAX_BLANKS + "x" * (LENGTH - 5 * MAX_BLANKS - 4)


def template_of(subject, in_german="Hi"):
    """Unchecked, as one may be that an earlier release saved."""
    english, german = ({"email": Content(subject=each, text=".")} for each in (subject, in_german))
    return Template(1, "welcome", 1, TemplateDocument(english, locales={"de": german}), {}, False, 0)


@pytest.fixture(scope="module")
def defaults(tmp_path_factory):
    return parse_settings({}, tmp_path_factory.mktemp("quick"))


@settings(derandomize=True, max_examples=400, deadline=None, database=None)
@given(SOURCES, SOURCES, DATA, PROFILES)
@example(FULLEST, "Hi", {"a": "x" * SHORT_VALUE}, None)
def test_what_it_vouches_for_passes_the_trial(defaults, subject, in_german, data, profile):
    template = template_of(subject, in_german)
    if Quick.of(template).surely_renders(data, profile):
        notification = Notification(0, "ada", template.id, "default", "default", data, Options(), 0)
        user = profile and replace(User.new("ada", 0), profile=profile)
        try_rendering(defaults, notification, template, user, ["email"])


def test_it_vouches_for_short_text_and_numbers_only():
    quick, ada = Quick.of(template_of("{{ user.name }}, {{ order.id }}", "{{ item }}")), Profile(name="Ada")

    assert quick.surely_renders({"order": {"id": 7}, "item": "kettle"}, ada)
    assert quick.surely_renders({"order": {"id": 7}, "item": 9.99}, ada)
    assert not quick.surely_renders({"order": {"id": 7}, "item": ["kettle"]}, ada)
    assert not quick.surely_renders({"order": {"id": 7}, "item": "kettle"}, None)
    assert not quick.surely_renders({"order": {"id": 7}}, ada)
    assert not quick.surely_renders({"order": {"id": 7}, "item": "x" * (SHORT_VALUE + 1)}, ada)


@pytest.mark.parametrize("source", ["{{ a | upper }}", "{% if a %}a{% endif %}", "x" * LENGTH])
def test_a_template_that_does_more_or_is_long_is_not_quick(source):
    assert Quick.of(template_of(source)) is None
