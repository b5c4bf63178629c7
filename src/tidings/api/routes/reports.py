"""Reports."""

from typing import Literal, cast

from msgspec.structs import replace
from starlette.responses import Response

from tidings.api.http.access import READ
from tidings.api.http.routing import Call, Routes
from tidings.model.reports import Report, ReportQuery
from tidings.operations.reports import reading

routes = Routes("Reports")


class ReportOptions(ReportQuery, kw_only=True):
    format: Literal["json", "csv"] = "json"


@routes("GET /v1/reports", READ)
async def get_report(call: Call, query: ReportOptions) -> Report:
    """Count deliveries by one or two keys, such as `by=day,channel`. With `format=csv` the reply is a CSV file."""
    if len(keys := call.request.query_params.getlist("by")) > 1:  # As many HTTP libraries spell a list.
        query = replace(query, by=",".join(keys))
    report = await call.runtime.db.read(lambda tx: reading.read(tx, query), "bulk")
    return cast(Report, as_file(report)) if query.format == "csv" else report


def as_file(report: Report) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="report-by-{"-".join(report.by)}.csv"'}
    return Response(reading.as_csv(report), media_type="text/csv", headers=headers)
