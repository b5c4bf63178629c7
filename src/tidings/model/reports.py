"""Reports: what is counted, and what callers see of it."""

from typing import Literal, get_args

from msgspec import UNSET, Struct, UnsetType

from tidings.model.parsing import Input
from tidings.model.time import DAY, Timestamp

KEPT = 400 * DAY
HOURS_KEPT = 7 * DAY

Dimension = Literal["template", "kind", "channel", "provider", "tenant", "campaign", "day", "hour"]
DIMENSIONS: tuple[Dimension, ...] = get_args(Dimension)
Value = str | UnsetType | None


class ReportQuery(Input, kw_only=True):
    by: str = "template"  # One or two dimensions, with a comma between them.
    since: str | None = None  # Each is a date, a time, or how long ago.
    until: str | None = None
    template: str | None = None
    kind: str | None = None
    channel: str | None = None
    provider: str | None = None
    tenant: str | None = None
    campaign: str | None = None


class Totals(Struct, kw_only=True):
    """Deliveries. `sent` includes those that went on to be `delivered`."""

    sent: int
    delivered: int
    failed: int
    skipped: int
    read: int
    clicked: int
    unsubscribed: int
    complained: int


MEASURES = Totals.__struct_fields__


class ReportItem(Totals, kw_only=True):
    """It has only the keys that the report is by."""

    template: Value = UNSET
    kind: Value = UNSET
    channel: Value = UNSET
    provider: Value = UNSET
    tenant: Value = UNSET
    campaign: Value = UNSET
    day: Value = UNSET
    hour: Value = UNSET


class Report(Struct):
    by: list[str]
    since: Timestamp  # As it was rounded.
    until: Timestamp | None
    items: list[ReportItem]
    totals: Totals
