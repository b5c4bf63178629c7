"""Choosing an audience among the users. The form counts them first, and only then offers to make it."""

from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import urlencode

import msgspec
from starlette.responses import RedirectResponse, Response

from tidings.api.routes import campaigns
from tidings.console.page_call import PageCall
from tidings.console.routing import Pages
from tidings.features.campaigns.where import ATTRIBUTE, FIELDS, MAX_KEYS, Scalar
from tidings.model.parsing import convert
from tidings.model.problems import Invalid
from tidings.model.segments import Segment

pages = Pages()

LEAST_ROWS = 3
TESTS = {
    "is": "is",
    "not": "is not",
    "gt": "is over, or after",
    "gte": "is at least, or from",
    "lt": "is under, or before",
    "lte": "is at most, or up to",
    "exists": "is set",
    "lacks": "is not set",
}
_CHOICES = ("subscribed_to", "channel", "topic", "tenant")


class Row(NamedTuple):
    key: str = ""
    test: str = "is"
    value: str = ""


@pages("GET /console/segment")
async def show(call: PageCall) -> Response:
    typed, preview, error = call.request.query_params, None, None
    rows = _rows(typed)
    try:
        if "count" in typed:
            preview = await call.ask(campaigns.preview_audience, _segment(typed))
    except Invalid as problem:
        error = problem.detail
    return call.page(
        "segment",
        422 if error else 200,
        rows=rows + [Row()] * max(1, LEAST_ROWS - len(rows)),
        tests=TESTS,
        keys=FIELDS,
        preview=preview,
        error=error,
        counted={name: value for name, value in typed.items() if value and name not in ("csrf", "name")},
    )


@pages("POST /console/segment")
async def make(call: PageCall) -> Response:
    audience = await call.do(campaigns.create_audience, query=campaigns.AudienceOptions(), segment=_segment(call.form))
    # A campaign to a tenant's topic is most likely that tenant's too.
    query = urlencode({"tenant": tenant}) if (tenant := call.field("tenant").strip()) else ""
    return RedirectResponse(f"/console/audiences/{audience.id}?{query}".removesuffix("?"), 303)


def _rows(typed: Mapping[str, str]) -> list[Row]:
    rows = (Row(*(typed.get(f"{name}{n}", "").strip() for name in Row._fields)) for n in range(2 * MAX_KEYS))
    return [row for row in rows if row.key or row.value]


def _segment(typed: Mapping[str, str]) -> Segment:
    tests: dict[str, dict[str, Any]] = {}
    for row in _rows(typed):
        if not row.key:
            raise Invalid(f"Say which field or attribute {row.value[:100]!r} is a value of.")
        # A bare name is an attribute's. If it is a misspelt field's, no user has it, and that is said.
        is_whole = row.key.lower() in FIELDS or row.key.startswith(ATTRIBUTE)
        key = (row.key.lower() if row.key.lower() in FIELDS else row.key) if is_whole else ATTRIBUTE + row.key
        name, value = _test(row, is_attribute=key not in FIELDS)
        own = tests.setdefault(key, {})
        if own and (name in own or "is" in (name, *own)):
            raise Invalid(f"`{row.key[:100]}` has rows that clash. For any of several values, list them in one row.")
        own[name] = value
    given = {name: value for name in (*_CHOICES, "name") if (value := typed.get(name, "").strip())}
    return convert({"where": {key: own.get("is", own) for key, own in tests.items()}, **given}, Segment)


def _test(row: Row, *, is_attribute: bool) -> tuple[str, object]:
    if row.test in ("exists", "lacks"):
        return "exists", row.test == "exists"
    values = _values(row.value) if is_attribute else [part for each in row.value.split(",") if (part := each.strip())]
    if not values:
        raise Invalid(f"Give `{row.key[:100]}` a value, or empty its row.")
    return row.test or "is", values[0] if len(values) == 1 else values


def _values(text: str) -> list[Any]:
    """A number, true and false are taken as those. Quotes keep them text, and keep a comma from parting values."""
    return _as_json(text) or [(_as_json(part) or [part])[0] for each in text.split(",") if (part := each.strip())]


def _as_json(text: str) -> list[Scalar]:
    try:
        return msgspec.json.decode(f"[{text}]", type=list[Scalar])
    except msgspec.DecodeError:
        return []
