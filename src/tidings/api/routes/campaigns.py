"""Audiences, campaigns, and imports from files."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from tempfile import TemporaryFile
from typing import Annotated, Any

from msgspec import Meta
from starlette.requests import ClientDisconnect
from starlette.responses import StreamingResponse

from tidings.api.http.access import ADMIN, EXPORT, READ
from tidings.api.http.paging import Paging
from tidings.api.http.routing import MB, Call, Routes, read_body, stream_body
from tidings.api.routes.notifications import idempotency_key
from tidings.features.campaigns import audiences, imports, lifecycle, proofs, segments, suppression_lists
from tidings.features.campaigns.preflight import preflight
from tidings.features.campaigns.results import results_csv
from tidings.features.campaigns.uploads import Upload
from tidings.model.campaigns import (
    AudienceView,
    Campaign,
    CampaignStatus,
    CampaignView,
    ImportReport,
    NewCampaign,
    Preflight,
    Proof,
)
from tidings.model.notifications import Accepted, Key
from tidings.model.parsing import Input, decode
from tidings.model.problems import Invalid, Malformed, Unavailable
from tidings.model.segments import Segment, SegmentPreview
from tidings.model.users import SuppressionReason, SuppressionScope
from tidings.model.views import Page
from tidings.store import Transaction
from tidings.store.queries import audiences as stored_audiences
from tidings.store.queries import campaigns as stored_campaigns
from tidings.tables import MAX_FILE

routes = Routes("Campaigns")

_REPEATABLE = {"Idempotency-Key": "Makes a repeat of this request harmless for 24 hours."}
_BINARY = {"schema": {"type": "string", "format": "binary"}}
_FILES = {"text/csv": _BINARY, "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": _BINARY}
_SEGMENT = {"application/json": {"schema": {"$ref": "#/components/schemas/Segment"}}}


class FileOptions(Input):
    sheet: Key | None = None
    encoding: Annotated[Key, Meta(description="Of a CSV file, like windows-1250. Default: guessed.")] | None = None
    columns: Annotated[str, Meta(description="A JSON object that says, by heading, what a column means.")] | None = None


class AudienceOptions(FileOptions):
    name: Key | None = None
    overwrite: Annotated[bool, Meta(description="Replace users' values even if they did not come from a file.")] = False


class SuppressionOptions(FileOptions):
    channel: Key | None = None
    reason: SuppressionReason = "manual"
    scope: SuppressionScope | None = None


class CampaignSearch(Paging):
    tenant: str | None = None
    status: CampaignStatus | None = None


class PreflightOptions(Input):
    limit: Annotated[int, Meta(ge=1)] | None = None


def _takes(content: dict[str, Any]) -> dict[str, Any]:
    return {"requestBody": {"required": True, "content": content}}


@routes("POST /v1/audiences", ADMIN, status=201, openapi=_takes(_FILES | _SEGMENT))
async def create_audience(call: Call, query: AudienceOptions, segment: Segment | None = None) -> AudienceView:
    """Make an audience from a CSV file or a workbook, or from the users for whom some conditions hold."""
    # Only the console passes `segment`, since its form is no JSON.
    if segment is None and _media_type(call) == "application/json":
        segment = decode(await read_body(call.request, MB), Segment)
    if segment is not None:
        segment.name = segment.name or query.name
        return await segments.make_audience(call.runtime, segment, partial(_checkpoint, call))
    async with _upload(call, query) as upload:
        return await audiences.from_file(call.runtime, upload, query.name, overwrite=query.overwrite)


@routes("POST /v1/audiences/preview", READ)
async def preview_audience(call: Call, body: Segment) -> SegmentPreview:
    """Count the users for whom some conditions hold, and show the first of them. Nothing is made."""
    return await segments.preview(call.runtime, body, partial(_checkpoint, call))


@routes("GET /v1/audiences", READ)
async def list_audiences(call: Call, query: Paging) -> Page[AudienceView]:
    """List audiences, newest first."""
    found = await call.runtime.db.read(lambda tx: stored_audiences.page(tx, query.last_number(), query.fetch))
    return query.page(found, lambda each: each.id, audiences.describe)


@routes("GET /v1/audiences/{id}", READ)
async def get_audience(call: Call, id: str) -> AudienceView:
    """Read an audience."""
    return audiences.describe([await call.runtime.db.read(lambda tx: audiences.get(tx, id))])[0]


@routes("DELETE /v1/audiences/{id}", ADMIN)
async def delete_audience(call: Call, id: str) -> None:
    """Delete an audience that no campaign uses. Its users stay."""
    await call.runtime.db.write(lambda tx: audiences.delete(tx, id))


@routes("POST /v1/campaigns", ADMIN, status=201, headers=_REPEATABLE)
async def create_campaign(call: Call, body: NewCampaign) -> CampaignView:
    """Make a draft, with the template as it is now."""
    key = idempotency_key(call)
    return await _change(call, lambda tx: lifecycle.create(tx, call.runtime, body, key))


@routes("GET /v1/campaigns", READ)
async def list_campaigns(call: Call, query: CampaignSearch) -> Page[CampaignView]:
    """List campaigns, newest first."""

    def work(tx: Transaction) -> Page[CampaignView]:
        found = stored_campaigns.page(tx, query.status, query.tenant, query.last_number(), query.fetch)
        return query.page(found, lambda each: each.id, lambda shown: lifecycle.describe(tx, call.runtime, shown))

    return await call.runtime.db.read(work)


@routes("GET /v1/campaigns/{id}", READ)
async def get_campaign(call: Call, id: str) -> CampaignView:
    """Read a campaign, with its recipients counted by status."""
    return await call.runtime.db.read(lambda tx: lifecycle.describe(tx, call.runtime, [lifecycle.get(tx, id)])[0])


@routes("GET /v1/campaigns/{id}/preflight", READ)
async def preflight_campaign(call: Call, id: str, query: PreflightOptions) -> Preflight:
    """Say what the campaign would do for its whole audience, or for the first `limit`. Nothing is written."""
    return await preflight(call.runtime, id, query.limit, partial(_checkpoint, call))


@routes("POST /v1/campaigns/{id}/test", ADMIN, status=202, headers=_REPEATABLE)
async def send_campaign_test(call: Call, id: str, body: Proof) -> Accepted:
    """Send one recipient's message to an address of your own. It counts for nothing in the campaign."""
    sent = await proofs.send_proof(call.runtime, id, body, idempotency_key(call))
    call.changed, call.detail = not sent.duplicate, sent.id
    return sent


@routes("POST /v1/campaigns/{id}/start", ADMIN)
async def start_campaign(call: Call, id: str) -> CampaignView:
    """Start a draft, now or at its time."""
    return await _act(call, id, "start")


@routes("POST /v1/campaigns/{id}/pause", ADMIN)
async def pause_campaign(call: Call, id: str) -> CampaignView:
    """Pause a campaign, holding what is already queued too."""
    return await _act(call, id, "pause")


@routes("POST /v1/campaigns/{id}/resume", ADMIN)
async def resume_campaign(call: Call, id: str) -> CampaignView:
    """Resume a paused campaign."""
    return await _act(call, id, "resume")


@routes("POST /v1/campaigns/{id}/cancel", ADMIN)
async def cancel_campaign(call: Call, id: str) -> CampaignView:
    """Cancel all that has not left yet, for good."""
    return await _act(call, id, "cancel")


@routes("GET /v1/campaigns/{id}/results", EXPORT)
async def download_campaign_results(call: Call, id: str) -> StreamingResponse:
    """Download a CSV file with one row for each recipient."""
    campaign = await call.runtime.db.read(lambda tx: lifecycle.get(tx, id))
    headers = {"Content-Disposition": f'attachment; filename="{id}.csv"'}
    return StreamingResponse(results_csv(call.runtime, campaign), media_type="text/csv", headers=headers)


@routes("POST /v1/imports/users", ADMIN, openapi=_takes(_FILES))
async def import_users(call: Call, query: FileOptions) -> ImportReport:
    """Create users, or set their fields, from a CSV file or a workbook."""
    async with _upload(call, query) as upload:
        return await imports.import_users(call.runtime, upload)


@routes("POST /v1/imports/suppressions", ADMIN, openapi=_takes(_FILES))
async def import_suppressions(call: Call, query: SuppressionOptions) -> ImportReport:
    """Suppress the addresses in a CSV file or a workbook. The query gives what a row does not say."""
    defaults = suppression_lists.Defaults(query.channel, query.reason, query.scope)
    async with _upload(call, query) as upload:
        return await suppression_lists.import_suppressions(call.runtime, upload, defaults)


async def _act(call: Call, id: str, action: lifecycle.Action) -> CampaignView:
    return await _change(call, lambda tx: lifecycle.act(tx, id, action))


async def _change(call: Call, change: Callable[[Transaction], tuple[Campaign, bool]]) -> CampaignView:
    def work(tx: Transaction) -> tuple[CampaignView, bool]:
        campaign, changed = change(tx)
        return lifecycle.describe(tx, call.runtime, [campaign])[0], changed

    view, call.changed = await call.runtime.db.write(work)
    return view


@asynccontextmanager
async def _upload(call: Call, options: FileOptions) -> AsyncIterator[Upload]:
    """The body in a file without a name, so that not even a crash leaves it behind."""
    if _media_type(call).startswith("multipart/"):
        raise Invalid("Send the file itself as the body, not a form. With curl: --data-binary @FILE.", code="bad_file")
    columns = _parse_columns(options.columns)
    with TemporaryFile() as file:
        try:
            async for chunk in stream_body(call.request, MAX_FILE):
                await asyncio.to_thread(file.write, chunk)
        except OSError as error:
            raise Unavailable(f"The upload cannot be kept ({error.strerror}). Make room in TMPDIR.") from None
        yield Upload(file, options.sheet, options.encoding, columns, partial(_checkpoint, call))


def _parse_columns(text: str | None) -> dict[str, str]:
    try:
        return decode((text or "{}").encode(), dict[str, str])
    except (Invalid, Malformed):
        example = '{"Accepts Email Marketing": "subscribed_email"}'
        raise Invalid(f"`columns` must be a JSON object of headings and their meanings, like {example}.") from None


async def _checkpoint(call: Call) -> None:
    if call.service.stopping.is_set():
        raise Unavailable("The service is stopping. Send this again once it is back.")
    if await call.request.is_disconnected():
        raise ClientDisconnect


def _media_type(call: Call) -> str:
    return call.request.headers.get("content-type", "").partition(";")[0].strip().lower()
