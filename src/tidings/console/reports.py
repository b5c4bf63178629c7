"""Reports: charts and a table over a day, a week or a month."""

from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

from starlette.responses import Response

from tidings.api.routes.reports import ReportOptions, as_file, get_report
from tidings.console import charts
from tidings.console.page_call import PageCall
from tidings.console.routing import Pages
from tidings.model.ids import parse_id
from tidings.model.parsing import convert
from tidings.model.problems import Invalid
from tidings.model.reports import DIMENSIONS, MEASURES, Report, ReportItem
from tidings.model.time import DAY, HOUR, to_text
from tidings.store import Transaction
from tidings.store.queries import campaigns
from tidings.store.queries.reports import KEYS

pages = Pages()

SHOWN = 200  # Rows of the table. The CSV file has them all.


class Period(NamedTuple):
    unit: str
    bars: int

    @property
    def length(self) -> int:
        """Of one bar."""
        return HOUR if self.unit == "hour" else DAY


PERIODS = {"day": Period("hour", 24), "week": Period("day", 7), "month": Period("day", 30)}
_TODAY = Period("day", 1)


@pages("GET /console/reports")
async def show(call: PageCall) -> Response:
    by, chosen = call.param("by") or "template", call.param("period") or "week"
    only = {name: call.param(name) for name in KEYS if call.param(name)}
    if by not in DIMENSIONS or chosen not in PERIODS:
        raise Invalid("There is no such report. Open Reports, and choose one there.")
    # Tenants are counted by the day alone.
    period = _TODAY if chosen == "day" and (by == "tenant" or "tenant" in only) else PERIODS[chosen]
    now = call.runtime.clock.now()
    stop = now - now % period.length + period.length
    times = {"since": to_text(stop - period.bars * period.length), "until": to_text(stop)}

    async def report(by: str) -> Report:
        return await call.ask(get_report, convert({"by": by, **times, **only}, ReportOptions))

    by = period.unit if by in ("day", "hour") else by
    table = await report(by)
    if call.param("format") == "csv":
        return as_file(table)
    rows = (table.items[::-1] if by == period.unit else sorted(table.items, key=lambda item: -item.sent))[:SHOWN]
    return call.page(
        "reports",
        by=by,
        choices=[*(each for each in DIMENSIONS if each in KEYS), period.unit],
        periods=PERIODS,
        chosen=chosen,
        only=only,
        table=table,
        rows=rows,
        measures=MEASURES,
        names=await call.runtime.db.read(lambda tx: _campaign_names(tx, rows)) if by == "campaign" else {},
        charts=_charts(await report(period.unit), period),
    )


def _charts(report: Report, period: Period) -> list[charts.Chart]:
    starts = [report.since + timedelta(milliseconds=each * period.length) for each in range(period.bars)]
    items = {getattr(item, period.unit)[:13]: item for item in report.items}
    found = [items.get(start.strftime("%Y-%m-%dT%H" if period.unit == "hour" else "%Y-%m-%d")) for start in starts]
    labels = [f"{start.day} {start:%b}" + (f", {start:%H}:00 UTC" if period.unit == "hour" else "") for start in starts]
    axis = charts.Axis(labels, "an hour" if period.unit == "hour" else "a day", labels[0], labels[-1])
    values = {name: [getattr(item, name) if item else 0 for item in found] for name in MEASURES}
    values["unconfirmed"] = [sent - known for sent, known in zip(values["sent"], values["delivered"], strict=True)]

    def chart(title: str, *stacked: str, figure: int) -> charts.Chart:
        return charts.counts(title, {name: values[name] for name in stacked}, figure, axis)

    totals = report.totals
    return [
        chart("Sent", "delivered", "unconfirmed", figure=totals.sent),
        chart("Failed", "failed", figure=totals.failed),
        chart("Skipped", "skipped", figure=totals.skipped),
        chart("Read", "read", figure=totals.read),
        chart("Clicked", "clicked", figure=totals.clicked),
        chart("Unsubscribed", "unsubscribed", "complained", figure=totals.unsubscribed),
    ]


def _campaign_names(tx: Transaction, rows: Sequence[ReportItem]) -> dict[str, str]:
    """Of those that retention has left. A report outlives its campaign."""
    ids = [item.campaign for item in rows if isinstance(item.campaign, str)]
    return {id: found.name or id for id in ids if (found := campaigns.get(tx, parse_id("cmp", id) or 0))}
