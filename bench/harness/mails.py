"""Mails as a shop would write them, and the slowest that the limits allow."""

import random
import time
from typing import Any, NamedTuple

import msgspec

from tidings.model.templates import Content, Template, TemplateDocument
from tidings.rendering import render


class Mail(NamedTuple):
    html: str
    data: dict[str, Any]
    partials: dict[str, str]
    kind: str = "marketing"

    @property
    def document(self) -> dict[str, Any]:
        return {"kind": self.kind, "channels": {"email": {"subject": "New this week", "html": self.html}}}

    def rendered(self, **variables: Any) -> Content:
        template = Template(0, "mail", 1, msgspec.convert(self.document, TemplateDocument), self.partials, False, 0)
        return render(
            template, "email", self.data | variables, locale="en", timezone="UTC", default_locale=None
        ).content

    def render_seconds(self) -> float:
        """The CPU that one takes in this process, once it is compiled."""
        template = Template(1, "mail", 1, msgspec.convert(self.document, TemplateDocument), self.partials, False, 0)
        for index in range(2):
            variables = self.data | {"user": {"id": f"member-{index}"}, "unsubscribe_url": "https://example.com/u/x"}
            began = time.thread_time()
            render(template, "email", variables, locale="en", timezone="UTC", default_locale=None)
        return time.thread_time() - began


_LAYOUT = """<!doctype html>
<html><head><meta charset="utf-8"><title>The Kettle Shop</title><style>
body { margin: 0; background: #f4f1ec; font-family: Helvetica, Arial, sans-serif; color: #222222 }
table { border-collapse: collapse; width: 100% }
td { padding: 8px; vertical-align: top; font-size: 15px; line-height: 22px }
h1 { margin: 0 0 12px; font-size: 26px; line-height: 32px }
h2 { margin: 0 0 4px; font-size: 17px; line-height: 24px }
p { margin: 0 0 8px }
a { color: #0b5c8a; text-decoration: none }
img { display: block; border: 0; border-radius: 4px }
.page { max-width: 600px; margin: 0 auto; background: #ffffff }
.product td { border-bottom: 1px solid #e5e0d8 }
.price { font-weight: bold; color: #a3280f }
.was { color: #777777; text-decoration: line-through }
.until, .footer p { font-size: 12px; color: #777777 }
.button a { display: inline-block; padding: 8px 16px; border-radius: 4px; background: #0b5c8a; color: #ffffff }
@media (max-width: 480px) { .product td { display: block } }
</style></head><body><table class="page" role="presentation">
<tr><td>{% block body %}{% endblock %}</td></tr>
<tr><td class="footer"><p>The Kettle Shop, 1 Example Street.
<a href="{{ unsubscribe_url }}">Unsubscribe</a></p></td></tr>
</table></body></html>"""
_PRODUCTS = """{% extends "shop.html" %}{% block body %}
<h1>Hello {{ user.name | default("there") }}, these are new this week</h1>
<table role="presentation">{% for product in products %}
<tr class="product">
<td><a href="{{ product.url }}"><img src="{{ product.url }}.jpg" alt="{{ product.name }}" width="120"></a></td>
<td><h2>{{ product.name }}</h2><p>{{ product.about }}</p>
<p><span class="price">{{ product.price | money("EUR") }}</span>
<span class="was">{{ product.was | money("EUR") }}</span></p>
<p class="until">Until {{ product.until | date("long") }}</p>
<p class="button"><a href="{{ product.url }}">See it</a></p></td>
</tr>{% endfor %}</table>{% endblock %}"""


def _product(index: int) -> dict[str, Any]:
    return {
        "name": f"Steel kettle, model {index}",
        "about": "It boils a litre in three minutes, pours without a drip, and has a handle that stays cool.",
        "url": f"https://example.com/kettles/{index}",
        "price": 19.9 + index,
        "was": 29.9 + index,
        "until": f"2030-01-{index + 1:02}",
    }


# A value in a class gives each recipient's mail a shape of its own, so that every one is finished whole.
_OWN_SHAPE = '<p class="{{ user.id }}">'
_CATALOGUE = _PRODUCTS.replace("<h1>", f"{_OWN_SHAPE}</p><h1>")
CATALOGUE = Mail(_CATALOGUE, {"products": [_product(index) for index in range(30)]}, {"shop.html": _LAYOUT})

_LINES = """{% extends "shop.html" %}{% block body %}
<h1>Thank you, {{ user.name }}</h1><p>This is the receipt for order {{ order }}.</p>
<table role="presentation">{% for line in lines %}
<tr class="product"><td>{{ line.name }}<p class="until">Arrives on {{ line.arrives | date }}</p></td>
<td>{{ line.count }}</td><td class="price">{{ line.price | money("EUR") }}</td></tr>{% endfor %}
<tr><td colspan="2"><h2>Total</h2></td><td class="price">{{ total | money("EUR") }}</td></tr>
</table>{% endblock %}"""
RECEIPT = Mail(_LINES, {}, {"shop.html": _LAYOUT}, "orders")


def receipt_data(index: int) -> dict[str, Any]:
    """No two are alike."""
    chance = random.Random(index)
    lines = [
        {
            "name": f"Steel kettle, model {chance.randrange(5000)}",
            "count": chance.randint(1, 4),
            "price": (cents := chance.randrange(100, 200_000)) / 100,
            "arrives": f"2030-{chance.randint(1, 2):02}-{cents % 28 + 1:02}",
        }
        for _ in range(30)
    ]
    return {"order": 1_000_000 + index, "lines": lines, "total": chance.randrange(10**6, 10**7) / 100}


_STORY = (
    "We spent the winter in the workshop with a thermometer and too much tea. The new kettle boils a litre in three "
    "minutes, pours without a drip, and has a handle that stays cool. It\u2019s made of steel that can be mended, and "
    "every part of it can be ordered on its own for the next twenty years, from 2\u00a0\u20ac."
)
_STORIES = [(f"From the workshop, part {index + 1}", f"https://example.com/stories/{index}") for index in range(13)]
_GREETING = "Hello {{ user.name }}, your code for this month is <b>{{ code }}</b>."
_IN_HTML = "".join(
    f"""<tr class="product"><td><a href="{url}"><img src="{url}.jpg" alt="{title}" width="120"></a></td>
<td><h2>{title}</h2><p>{_STORY}</p><p class="until">Four minutes to read</p>
<p class="button"><a href="{url}">Read on</a></p></td></tr>
"""
    for title, url in _STORIES
)
_IN_MJML = "".join(
    f"""<mj-section><mj-column><mj-image src="{url}.jpg" alt="{title}" width="120px" />
<mj-text><h2>{title}</h2><p>{_STORY}</p></mj-text><mj-button href="{url}">Read on</mj-button></mj-column></mj-section>
"""
    for title, url in _STORIES
)
_BODY = f'<h1>This month</h1><p>{_GREETING}</p><table role="presentation">{_IN_HTML}</table>'
NEWSLETTER = Mail(_LAYOUT.replace("{% block body %}{% endblock %}", _BODY), {}, {})
NEWSLETTER_IN_MJML = Mail(
    f"""<mjml><mj-head><mj-title>The Kettle Shop</mj-title><mj-attributes><mj-all font-family="Helvetica, Arial" />
<mj-button background-color="#0b5c8a" /></mj-attributes></mj-head><mj-body background-color="#f4f1ec">
<mj-section><mj-column><mj-text><h1>This month</h1><p>{_GREETING}</p></mj-text></mj-column></mj-section>{_IN_MJML}
<mj-section><mj-column><mj-text>The Kettle Shop, 1 Example Street. <a href="{{{{ unsubscribe_url }}}}">Unsubscribe</a>
</mj-text></mj-column></mj-section></mj-body></mjml>""",
    {},
    {},
)

# Of all that the budget of work can buy, a date in the longest pattern takes the most time. And the text part, which
# costs no work, is slowest for a body of nothing but `<`. Loops, other filters and MJML take a tenth as long or less.
_DATES = "{% for _ in range(1600) %}{% set _ = 1700000000 | datetime('" + "Bv" * 50 + "') %}{% endfor %}"
SLOWEST = Mail(_DATES + _OWN_SHAPE + "<" * 250_000 + "{% for _ in range(749) %}" + "<" * 1000 + "{% endfor %}", {}, {})
