"""Saves and renders a template in one step."""

import pytest

from tidings.model.parsing import convert
from tidings.model.templates import Template, TemplateDocument
from tidings.rendering import RenderError, check_template, render, trial


def saved(channels, locales=None, partials=None):
    document = convert({"channels": channels, "locales": locales or {}}, TemplateDocument)
    return Template(1, "welcome", 1, document, check_template(document, partials or {}), False, 0)


def content_of(template, channel, variables=None, locale="en", timezone="UTC", default_locale=None):
    place = {"locale": locale, "timezone": timezone, "default_locale": default_locale}
    return render(template, channel, variables or {}, **place).content


def sms(source, variables=None, partials=None, **options):
    return content_of(saved({"sms": {"text": source}}, partials=partials), "sms", variables, **options).text


def email(html, variables=None, partials=None):
    return content_of(saved({"email": {"subject": "Hi", "html": html}}, partials=partials), "email", variables)


def refusal(template, channel, variables):
    """The error of `render`, which `trial` must share."""
    errors = []
    for attempt in (render, trial):
        with pytest.raises(RenderError) as caught:
            attempt(template, channel, variables, locale="en", timezone="UTC", default_locale=None)
        errors.append(caught.value)
    assert errors[0].document() == errors[1].document()
    return errors[0]


def sms_refusal(source, variables=None, partials=None):
    return refusal(saved({"sms": {"text": source}}, partials=partials), "sms", variables or {})
