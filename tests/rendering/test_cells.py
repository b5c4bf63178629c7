import pytest

from tests.rendering.support import email, sms, sms_refusal
from tidings.model.cells import Survey
from tidings.rendering import with_cells


def row(commas_likely=False, **columns):
    """The first cell of each column. A list gives the cells below it too."""
    values, notations = {}, {}
    for name, cells in columns.items():
        cells = cells if isinstance(cells, list) else [cells]
        (survey := Survey(commas_likely=commas_likely)).add(cells)
        values[name] = cells[0]
        notations |= {name: survey.notation} if survey.notation else {}
    return with_cells(values, notations)


ORDER = row(price="20", shipping="5", points="15", agent="007", fee="1.10", vip="FALSE", none="0", country="NO")


@pytest.mark.parametrize(
    ("source", "printed"),
    [
        ("{{ agent }} {{ fee }} {{ vip }} {{ country }}", "007 1.10 FALSE NO"),
        ("{{ agent ~ fee }} {{ 'No. ' + agent }} {{ agent | length }} {{ agent[0] }}", "0071.10 No. 007 3 0"),
        ("{{ (price + shipping) | money('USD') }}", "$25.00"),
        ("{{ points * 2 }} {{ price - shipping }} {{ price / shipping }} {{ -points }}", "30 15 4.0 -15"),
        ("{{ fee * 3 }} {{ fee + 2.2 }} {{ '*' * shipping }}", "3.3 3.3 *****"),
        ("{{ shipping < price }} {{ points > 9 }} {{ 9 >= points }} {{ points > '9' }}", "True True False True"),
        ("{{ agent == 7 }} {{ agent == '007' }} {{ agent == '7' }} {{ price != 20 }}", "True True False False"),
        ("{{ points in [10, 15] }} {{ vip == false }} {{ vip == 'FALSE' }}", "True True True"),
        ("{% if vip or none %}yes{% elif country %}Norway{% endif %}", "Norway"),
        ("{{ points is odd }} {{ fee is number }} {{ vip is false }} {{ price is gt 9 }}", "True True True True"),
        ("{{ [price, shipping] | sum }} {{ [price, agent, shipping] | sort | join(' ') }}", "25 5 007 20"),
        (
            "{{ [price, shipping] | max }} {{ fee | round }} {{ fee | int }} {{ '%.3f' | format(fee) }}",
            "20 1.0 1 1.100",
        ),
        ("{{ range(shipping) | join }} {{ {5: 'five'}[shipping] }} {{ {'5': 'text'}[shipping] }}", "01234 five text"),
        ("{{ 1 | number(shipping) }} {{ points | plural(one='point', other='points') }}", "1.00000 points"),
    ],
)
def test_a_cell_prints_as_typed_and_acts_as_what_it_spells(source, printed):
    assert sms(source, ORDER) == printed


def test_text_that_is_no_cell_stays_text():
    assert sms("{{ a + b }} {{ a * 2 }} {{ 'on' if c }}", {"a": "20", "b": "5", "c": "FALSE"}) == "205 2020 on"


def test_a_cell_is_escaped_like_other_text():
    assert "&lt;b&gt;" in email("<p>{{ a }}</p>", row(a=["<b>", "1"])).html


@pytest.mark.parametrize(
    ("cells", "truth"),
    [(["no", "yes"], False), (["NO", "SE"], True), (["NO"], True), (["FALSCH"], False), (["Faux", "1"], True)],
)
def test_a_word_is_false_only_where_it_can_mean_nothing_else(cells, truth):
    assert sms("{{ true if a else false }}", row(a=cells)) == str(truth)


@pytest.mark.parametrize(
    "cells",
    [
        *(
            "1234.5",
            "1234,5",
            "１２３４．５",
            "1,234.50",
            "1.234,50",
            "1\u202f234,50",
            "1'234.50",
            "$1,234.50",
            "1.234,50 €",
        ),
        *("1.2345E+03", "123450%"),
    ],
)
def test_a_number_is_read_however_a_spreadsheet_saves_it(cells):
    assert sms("{{ a | money('EUR') }} {{ a * 2 }}", row(a=cells)) == "€1,234.50 2469.0"


@pytest.mark.parametrize(
    ("cells", "printed"),
    [(["1,234", "0.5"], "1234"), (["1,234", "0,5"], "1.234"), (["1.234", "0,5"], "1234"), (["1.234"], "1.234")],
)
def test_the_rest_of_a_column_tells_what_its_marks_mean(cells, printed):
    assert sms("{{ a + 0 }}", row(a=cells)) == printed


@pytest.mark.parametrize("variables", [row(a="1,234"), row(a="1.234", commas_likely=True)])
def test_a_number_with_two_readings_prints_but_does_not_compute(variables):
    assert sms("{% if a %}{{ a }}{% endif %}", variables) == variables["a"]
    assert "a thousand or one" in sms_refusal("{{ a | number }}", variables).detail


def test_arithmetic_never_falls_back_on_text():
    assert "no number" in sms_refusal("{{ a * 2 }}", row(a=["n/a", "1"])).detail
    assert "`~`" in sms_refusal("{{ a + b }}", {**row(a="20"), "b": "5"}).detail


@pytest.mark.parametrize(
    "cells",
    [
        *("2030-02-01", "2030/2/1", "01.02.2030", "1-Feb-30", "Feb 1, 2030", "Friday, 1 February 2030"),
        *(["01/02/2030", "31/01/2030"], ["2/1/30 9:00 PM", "1/31/30 9:00 AM"], ["01-02-2030 09:00", "13-02-2030"]),
    ],
    ids=str,
)
def test_a_date_is_read_however_a_spreadsheet_saves_it(cells):
    assert sms("{{ a | date }} {{ '2030-01-31' < a < '2030-02-02' }}", row(a=cells)) == "Feb 1, 2030 True"


@pytest.mark.parametrize("cells", [["01/02/2030", "03/04/2030"], ["01/02/2030", "13/01/2030", "01/13/2030"]])
def test_a_date_whose_day_and_month_cannot_be_told_apart_says_so(cells):
    assert "day and month cannot be told apart" in sms_refusal("{{ a | date }}", row(a=cells)).detail


def test_a_count_of_days_is_not_taken_for_seconds():
    assert "must be like" in sms_refusal("{{ a | date }}", row(a="47514")).detail


def test_a_name_may_have_vowel_signs():
    assert sms("{{ दिन | upper }} {{ दान }}", {"दिन": "a", "दान": "b"}) == "A b"
