from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.rendering.support import content_of, email, refusal, saved, sms, sms_refusal

SHOP = "Pat's <Tea> & Cake"
ESCAPED = "Pat&#39;s &lt;Tea&gt; &amp; Cake"


def test_only_html_escapes():
    each = "{{ shop }}"
    template = saved(
        {
            "email": {"subject": each, "text": each, "html": each},
            "sms": {"text": each},
            "push": {"title": each, "data": {"html": each}},
        }
    )
    mail, text, push = (content_of(template, channel, {"shop": SHOP}) for channel in ("email", "sms", "push"))

    assert [mail.subject, mail.text, text.text, push.title, push.data["html"]] == [SHOP] * 5
    assert mail.html == ESCAPED


@pytest.mark.parametrize(
    "source",
    [
        "{{ shop | e }}",
        "{{ shop ~ '' }}",
        "{{ [shop] | join(', ') }}",
        "{{ gone | default(shop) }}",
        "{% set name %}{{ shop }}{% endset %}{{ name }}",
        "{% set name %}{{ shop }}{% endset %}{{ name ~ '' }}",
        "{% macro show(x) %}{{ x }}{% endmacro %}{{ show(shop) }}",
        "{% filter striptags %}<b>{{ shop }}</b>{% endfilter %}",
        "{{ 1 | plural(other=shop) }}",
    ],
)
def test_html_escapes_once(source):
    assert email(source, {"shop": SHOP}).html == ESCAPED


def test_safe_lets_markup_through():
    assert email("{{ x | safe ~ y }}", {"x": "<b>", "y": "<"}).html == "<b>&lt;"


def test_a_partial_escapes_as_the_field_that_includes_it():
    both = '{% include "a.html" %} {% include "a.txt" %}'
    partials = {"a.html": "{{ shop }}", "a.txt": "{{ shop }}"}
    template = saved({"email": {"subject": "Hi", "text": both, "html": both}}, partials=partials)

    mail = content_of(template, "email", {"shop": SHOP})

    assert (mail.text, mail.html) == (f"{SHOP} {SHOP}", f"{ESCAPED} {ESCAPED}")


def test_a_variable_is_never_rendered_itself():
    assert sms("{{ x }}", {"x": "{{ 1 + 1 }}"}) == "{{ 1 + 1 }}"


@pytest.mark.parametrize("variables", [{}, {"x": None}])
@pytest.mark.parametrize(
    "source",
    [
        "{{ x }}",
        "{{ 'a' ~ x }}",
        "{{ x + 1 }}",
        "{{ [x] }}",
        "{{ ['a', x] | join }}",
        "{{ '%s' | format(x) }}",
        "{{ 1 | money(x) }}",
        "{% if x > 1 %}{% endif %}",
        "{% for each in x %}{% endfor %}",
        "{% set y = x %}{{ y }}",
        *(f"{{{{ x | {name} }}}}" for name in ("upper", "urlencode", "e", "length", "truncate", "int", "date")),
    ],
)
def test_using_a_missing_or_null_variable_names_it(source, variables):
    error = sms_refusal(source, variables)

    assert (error.code, error.variable) == ("missing_variable", "x")


def test_the_error_names_the_place_and_the_fix():
    template = saved(
        {"email": {"subject": "Hi", "text": '{% include "foot" %}'}}, partials={"foot": "a\n{{ user.name }}"}
    )

    error = refusal(template, "email", {"user": {"name": None}})

    assert error.detail == (
        "`channels.email.text` of template `welcome`, line 2 of `foot`, needs `user.name`, which is missing "
        "or null. Set it on the user, or allow for that with `{% if user.name %}` or `| default(...)`."
    )


@pytest.mark.parametrize(
    ("source", "variable"),
    [
        ("{{ tags }}", "tags"),
        ("{{ tags | join(', ') }}", "tags"),
        ("{{ tags | map('upper') | join }}", "upper"),
        ("{{ tags | last }}", "tags"),
        ("{{ tags[1] }}", "tags[1]"),
        ("{% for tag in tags %}{{ tag }}{% endfor %}", "tag"),
        ("{% for line in lines %}{{ line.note }}{% endfor %}", "line.note"),
        ("{{ lines | join(attribute='note') }}", "note"),
        ("{{ lines | map(attribute='note') | join }}", "note"),
    ],
)
def test_a_null_inside_a_list_is_an_error(source, variable):
    assert sms_refusal(source, {"tags": ["a", None], "lines": [{"note": None}]}).variable == variable


@pytest.mark.parametrize(("value", "text"), [(0, "[0]"), ("", "[]"), (False, "[False]"), (1.5, "[1.5]")])
def test_zero_and_empty_are_values(value, text):
    assert sms("[{{ x }}]", {"x": value}) == sms("[{{ x | default('-') }}]", {"x": value}) == text


@pytest.mark.parametrize("variables", [{}, {"x": None}])
@pytest.mark.parametrize(
    "source",
    [
        "{% if x %}{{ x }}{% else %}-{% endif %}",
        "{% if x.y.z %}{% else %}-{% endif %}",
        "{{ x | default('-') }}",
        "{{ x.y[0] | default('-') }}",
        "{{ x or '-' }}",
        "{{ x if x }}-",
        "{{ '-' if x is none and x is not defined and x == none and x != 1 }}",
    ],
)
def test_a_template_can_allow_for_a_missing_or_null_variable(source, variables):
    assert sms(source, variables) == "-"


@pytest.mark.parametrize(
    ("source", "text"),
    [
        (
            "{% for l in order.items %}{{ loop.index }}{{ l.sku }}{{ ',' if not loop.last }}{% endfor %}",
            "1b,2a",
        ),
        ("{% for l in order.items if l.n > 1 %}{{ l.sku }}{% else %}no{% endfor %}", "b"),
        ("{% for l in [] %}{% else %}no{% endfor %}", "no"),
        (
            "{% for i in 'xyzw' %}{{ loop.cycle('a', 'b') }}{% if i == 'z' %}{% break %}{% endif %}{% endfor %}",
            "aba",
        ),
        (
            "{% for k, v in order.items[0].items() %}{{ k }}={{ v | d('?') }} {% endfor %}",
            "sku=b n=2 note=? ",
        ),
        ("{{ order.items | sort(attribute='sku') | join('+', attribute='sku') }}", "a+b"),
        (
            "{{ order.items | sum(attribute='n') * 2 - 1 }} {{ 7 // 2 }} {{ 7 % 2 }} {{ -2.55 | round(0) }}",
            "5 3 1 -3.0",
        ),
        ("{{ order.items | selectattr('n', 'odd') | map(attribute='sku') | first | upper }}", "A"),
        ("{% for g in order.items | groupby('n') %}{{ g.grouper }}{{ g.list | length }}{% endfor %}", "1121"),
        (
            "{% set ns = namespace(n=0) %}{% for n in [1, 2] %}{% set ns.n = ns.n + n %}{% endfor %}{{ ns.n }}",
            "3",
        ),
        ("{% macro b(x='!') %}{{ caller() }}{{ x }}{% endmacro %}{% call b() %}hi{% endcall %}", "hi!"),
        ("{% block a %}x{% endblock %}{{ self.a() }}", "xx"),
        (
            "{{ 'one two three' | truncate(7, leeway=0) }} {{ 'abc'[1:] }} {{ 'a b' | split | last }}",
            "one... bc b",
        ),
        (
            "{{ 'a b&c' | urlencode }} {{ '%05d' | format(42) }} {{ '-' * 3 }} {{ {'a': 1}['a'] }}",
            "a%20b%26c 00042 --- 1",
        ),
        ("{{ order.items[1] | tojson }}", '{"sku": "a", "n": 1}'),
    ],
)
def test_everyday_jinja_works(source, text):
    order = {"items": [{"sku": "b", "n": 2, "note": None}, {"sku": "a", "n": 1}]}

    assert sms(source, {"order": order}) == text


def test_the_strings_of_push_data_are_rendered():
    template = saved({"push": {"data": {"url": "/o/{{ id }}", "more": [{"id": "{{ id }}"}, 7, None]}}})

    assert content_of(template, "push", {"id": 3}).data == {"url": "/o/3", "more": [{"id": "3"}, 7, None]}
    assert "`channels.push.data.url`" in refusal(template, "push", {}).detail


@pytest.mark.parametrize("gap", ["\n", "\r\n", "\r", " \n\n ", "\u2028", "\x85"])
def test_headers_and_titles_stay_on_one_line(gap):
    template = saved({"pager": dict.fromkeys(("subject", "title", "from", "reply_to", "text"), "{{ x }}")})

    content = content_of(template, "pager", {"x": f"Hi{gap}Bcc: x"})

    assert {content.subject, content.title, content.sender, content.reply_to} == {"Hi Bcc: x"}
    assert content.text == f"Hi{gap}Bcc: x"


def test_templates_with_one_id_do_not_share_a_cache_entry():
    assert [sms("one"), sms("two")] == ["one", "two"]


def test_a_partial_keeps_nothing_between_messages():
    partials = {"m": "{% set seen = namespace(who='nobody') %}"}
    source = '{% import "m" as m %}{% set seen = m.seen %}{{ seen.who }}{% set seen.who = x %}'
    template = saved({"sms": {"text": source}}, partials=partials)

    assert [content_of(template, "sms", {"x": x}).text for x in "ab"] == ["nobody", "nobody"]


def test_threads_share_a_template():
    template = saved({"sms": {"text": "{% for _ in range(50) %}{{ n | number }} {% endfor %}"}})

    def text(n):
        return content_of(template, "sms", {"n": n + 0.5}, locale="de" if n % 2 else "en").text

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(text, range(100))) == [f"{n}{'.,'[n % 2]}5 " * 50 for n in range(100)]


def test_half_a_character_is_refused_while_the_sender_is_listening():
    assert "Write the character itself" in sms_refusal(r'Hi {{ "\ud83d\ude00" }}').detail
