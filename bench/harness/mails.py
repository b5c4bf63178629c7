"""Mails that take time to render: one as a shop would write it, and the slowest that the limits allow."""

import time
from typing import Any, NamedTuple

import msgspec

from tidings.model.templates import Template, TemplateDocument
from tidings.rendering import render


class Mail(NamedTuple):
    html: str
    data: dict[str, Any]
    partials: dict[str, str]

    @property
    def document(self) -> dict[str, Any]:
        return {"kind": "marketing", "channels": {"email": {"subject": "New this week", "html": self.html}}}

    def render_seconds(self) -> float:
        """The CPU that one takes in this process, once it is compiled."""
        template = Template(1, "mail", 1, msgspec.convert(self.document, TemplateDocument), self.partials, False, 0)
        variables = self.data | {"user": {}, "unsubscribe_url": "https://example.com/u/token"}
        for _ in range(2):
            began = time.thread_time()
            render(template, "email", variables, locale="en", timezone="UTC")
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


NEWSLETTER = Mail(_PRODUCTS, {"products": [_product(index) for index in range(30)]}, {"shop.html": _LAYOUT})

# Of all that the budget of work can buy, a date in the longest pattern takes the most time. And the text part, which
# costs no work, is slowest for a body of nothing but `<`. Loops, other filters and MJML take a tenth as long or less.
_DATES = "{% for _ in range(1600) %}{% set _ = 1700000000 | datetime('" + "Bv" * 50 + "') %}{% endfor %}"
SLOWEST = Mail(_DATES + "<" * 250_000 + "{% for _ in range(749) %}" + "<" * 1000 + "{% endfor %}", {}, {})
