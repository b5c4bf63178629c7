import pytest

from tests.rendering.support import content_of, email, refusal, saved, sms, sms_refusal
from tidings.rendering import RenderError

BIG = {"big": "x" * 1_000_000}


def repeated(start, step):
    loop = f"{{% for _ in range(999) %}}{{% set ns.x = {step} %}}{{% endfor %}}"
    return f"{{% set ns = namespace(x={start}) %}}{loop}"


@pytest.mark.parametrize(
    "source",
    [
        repeated("'ab'", "ns.x ~ ns.x"),
        repeated("'ab'", "ns.x + ns.x"),
        repeated("[1]", "[ns.x, ns.x]"),
        repeated("9", "ns.x * ns.x"),
        repeated("'ab'", "ns.x | replace('', ns.x)"),
        "{% set x = 'ab' %}" + "{% set x %}{{ x }}{{ x }}{% endset %}" * 50,
        "{% macro m(n) %}{% if n %}{{ m(n - 1) }}{{ m(n - 1) }}{% endif %}{% endmacro %}{{ m(50) }}",
        "{{ 'a' * 10000000000 }}",
        "{{ 10000000000 * [1] }}",
        "{{ 9 ** 10000000000 }}",
        "{{ range(10000000000) }}",
        "{% for a in big %}{% endfor %}",
        "{% for a in big if false %}{% endfor %}",
        "{% for a in range(9999) %}" + "x" * 100_000 + "{% endfor %}",
        "{{ big | join(big) }}",
        "{{ range(99999) | join(big) }}",
        "{{ 'a' | indent(10000000000, true) }}",
        "{{ '%2000000000s' | format('a') }}",
        "{{ '%*s' | format(2000000000, 'a') }}",
        "{{ '%(a(b))2000000000s' | format(a=1) }}",
        "{{ [1] | batch(10000000000, 0) }}",
        "{{ [1] | slice(10000000000) }}",
        "{{ 1 | round(10000000000, 'ceil') }}",
        "{{ ['a'] | map('indent', 10000000000, true) }}",
    ],
    ids=lambda source: source[-50:],
)
def test_a_template_that_expands_without_end_is_refused(source):
    assert "too much work" in sms_refusal(source, BIG).detail


@pytest.mark.parametrize(
    "source", ['{% include "a" %}', '{% extends "b" %}', "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}"]
)
def test_endless_recursion_is_refused(source):
    template = saved({"sms": {"text": source}}, partials={"a": '{% include "a" %}', "b": '{% extends "b" %}'})

    with pytest.raises(RenderError, match="nests too deeply"):
        content_of(template, "sms")


@pytest.mark.parametrize("source", ["{{ '%2000000000s' % 1 }}", "{{ '%2000000000s' is even }}"])
def test_percent_does_not_format_text(source):
    assert "needs a number" in sms_refusal(source).detail


def test_output_has_a_limit():
    assert len(sms("{{ big }}", BIG)) == 1_000_000
    assert "Shorten it to 1,000,000" in sms_refusal("{{ big }}!", BIG).detail
    assert "Shorten it to 8,192" in refusal(saved({"inbox": {"title": "{{ big }}"}}), "inbox", BIG).detail


def test_a_full_digest_is_well_within_the_budget():
    row = "<tr><td>{{ i.created_at | datetime }}<td>{{ i.data.text | truncate(80) }}<td>{{ 5 | money('EUR') }}"
    source = "{% for i in items | sort(attribute='created_at') %}" + row * 3 + " " * 5000 + "{% endfor %}"
    items = [{"created_at": "2030-01-31T12:00:00Z", "data": {"text": "word " * 400}}] * 100

    assert email(source, {"items": items}).html.count("€5.00") == 300


@pytest.mark.parametrize(
    "expression",
    [
        "x.items",
        "x.clear",
        "x['clear']()",
        "x.__class__",
        "x.tags.append",
        "x.name.upper",
        "range.__globals__",
        "namespace().__class__",
        "self._TemplateReference__context",
        "loop._iterator",
        "[x] | map(attribute='__class__') | first",
    ],
)
def test_python_attributes_are_out_of_reach(expression):
    x = {"name": "a", "tags": []}

    error = sms_refusal(f"{{% for _ in [1] %}}{{{{ {expression} }}}}{{% endfor %}}", {"x": x})

    assert error.code == "missing_variable"
    assert x == {"name": "a", "tags": []}


@pytest.mark.parametrize("source", ["{{ range }}", "{{ self | string }}", "{{ [-9] | map('@spend') }}"])
def test_the_engine_is_out_of_reach(source):
    assert sms_refusal(source).code == "template_error"
