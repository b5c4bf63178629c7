"""A field that only prints variables skips Jinja, and must come out just as if it had not."""

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.rendering.support import sms
from tidings.rendering import RenderError
from tidings.rendering.simple_template import MAX_BLANKS, SimpleTemplate

PIECES = ["{{ a }}", "{{- a -}}", "{{ b.c }}", "{{ b.items }}", "{{ range }}", "100%", "%s", "\r\n", "\n", " <é> ", "}"]
VALUES = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=5) | st.just([1])
VARIABLES = st.fixed_dictionaries(
    {"a": VALUES, "b": VALUES | st.fixed_dictionaries({"c": VALUES}, optional={"items": VALUES})},
    optional={"range": VALUES},
)


def outcome(source, variables):
    try:
        return sms(source, variables)
    except RenderError as error:
        return error.detail


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=5), VARIABLES)
def test_it_prints_or_refuses_what_jinja_would(pieces, variables):
    plain = "Hi " + "".join(pieces)
    with_a_tag = "{% if true %}{% endif %}" + plain

    assert (SimpleTemplate.of(plain) is None, SimpleTemplate.of(with_a_tag) is None) == (False, True)
    assert outcome(plain, variables) == outcome(with_a_tag, variables)


def test_one_with_many_blanks_is_left_to_jinja_whose_work_is_bounded():
    assert SimpleTemplate.of("{{ a }}" * MAX_BLANKS)
    assert SimpleTemplate.of("{{ a }}" * (MAX_BLANKS + 1)) is None
