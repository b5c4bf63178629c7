"""What both clients can do."""

from collections.abc import Iterable, Mapping, Sequence
from types import NoneType
from typing import Any, Unpack
from uuid import uuid4

from msgspec import Struct

from tidings.client import shapes
from tidings.client.batches import post_batch
from tidings.client.connection import Connection, T, on_the_wire, path
from tidings.client.plans import Pages, Plan, listing, operation
from tidings.client.tenants import TenantOperations
from tidings.client.topics import TopicOperations
from tidings.model import views
from tidings.model.campaigns import AudienceView, ImportReport
from tidings.model.notifications import Accepted
from tidings.model.replays import ReplayReport
from tidings.model.reports import Report
from tidings.model.schedules import ScheduleView
from tidings.model.segments import SegmentPreview
from tidings.model.statuses import Priority
from tidings.model.users import SuppressionReason, SuppressionScope
from tidings.model.webhooks import DeadEvent, WebhookView
from tidings.model.workflows import RunStatus, RunView, WorkflowView


class _Token(Struct):
    token: str


class Operations(TopicOperations, TenantOperations):
    _api: Connection

    @operation
    def request(
        self,
        method: str,
        path: str,
        json: object = None,
        *,
        query: Mapping[str, Any] | None = None,
        content: Any = None,
        headers: Mapping[str, str] | None = None,
        idempotency_key: str | None = None,
        timeout: float | None = None,
        shape: Any = Any,
    ) -> Plan[Any]:
        """Call any route. `content` is a raw body: bytes, or a stream. The reply is plain JSON, or a `shape`."""
        return self._api.call(
            method,
            path,
            shape,
            json,
            query=query,
            content=content,
            headers=headers,
            idempotency_key=idempotency_key,
            timeout=timeout,
        )

    @listing
    def items(self, path: str, *, query: Mapping[str, Any] | None = None, shape: Any = Any) -> Pages[Any]:
        """Every item of any list route."""
        return self._api.pages(path, shape, query)

    # Sending

    @operation
    def send(self, **send: Unpack[shapes.Send]) -> Plan[Accepted]:
        """Send a notification. Without an `idempotency_key` it gets a random one, so that retries are safe."""
        key = send["idempotency_key"] = send.get("idempotency_key") or uuid4().hex
        return self._api.call("POST", "/v1/notifications", Accepted, on_the_wire(send), idempotency_key=key)

    @operation
    def send_batch(
        self, sends: Iterable[shapes.Send], *, idempotency_key: str | None = None
    ) -> Plan[list[Accepted | views.Refusal]]:
        """Send any number, with a result for each, in order. An item without a key gets `KEY/INDEX`."""
        key = idempotency_key or uuid4().hex
        keyed = [
            on_the_wire(send) | {"idempotency_key": send.get("idempotency_key") or f"{key}/{index}"}
            for index, send in enumerate(sends)
        ]
        return post_batch(self._api, "notifications", keyed, Accepted, key)

    @operation
    def explain(self, *, at: shapes.Moment | None = None, **send: Unpack[shapes.Send]) -> Plan[views.Explanation]:
        """What a send would do, now or `at` another moment. Nothing is written."""
        body = on_the_wire(send) | {"at": at}
        return self._api.call("POST", "/v1/notifications/explain", views.Explanation, body, repeatable=True)

    @operation
    def get_notification(self, id: str) -> Plan[views.NotificationView]:
        return self._api.call("GET", path("/v1/notifications/{}", id), views.NotificationView)

    @listing
    def list_notifications(self, **search: Unpack[shapes.Search]) -> Pages[views.NotificationView]:
        """Newest first."""
        return self._api.pages("/v1/notifications", views.NotificationView, search)

    @operation
    def cancel(self, id: str) -> Plan[views.NotificationView]:
        """Cancel what has not left yet."""
        return self._api.call("POST", path("/v1/notifications/{}/cancel", id), views.NotificationView, repeatable=True)

    @operation
    def cancel_by_key(
        self, cancel_key: str, *, user: str | int | None = None, tenant: str | int | None = None
    ) -> Plan[int]:
        """Cancel all that is pending under the key, and say how many that was."""
        body = {"cancel_key": cancel_key, "user": user, "tenant": tenant}
        reply = yield from self._api.call("POST", "/v1/notifications/cancel", views.Cancelled, body, repeatable=True)
        return reply.cancelled

    @operation
    def mark_read(self, id: str) -> Plan[views.NotificationView]:
        """Say that a notification's recipient has seen it."""
        return self._api.call("POST", path("/v1/notifications/{}/read", id), views.NotificationView, repeatable=True)

    # Workflows and schedules

    @operation
    def put_workflow(self, name: str, steps: Sequence[shapes.Step]) -> Plan[WorkflowView]:
        return self._api.call("PUT", path("/v1/workflows/{}", name), WorkflowView, {"steps": steps})

    @operation
    def get_workflow(self, name: str) -> Plan[WorkflowView]:
        return self._api.call("GET", path("/v1/workflows/{}", name), WorkflowView)

    @listing
    def list_workflows(self) -> Pages[WorkflowView]:
        return self._api.pages("/v1/workflows", WorkflowView)

    @operation
    def delete_workflow(self, name: str) -> Plan[None]:
        return self._api.call("DELETE", path("/v1/workflows/{}", name), NoneType)

    @operation
    def get_run(self, id: str) -> Plan[RunView]:
        return self._api.call("GET", path("/v1/runs/{}", id), RunView)

    @listing
    def list_runs(
        self,
        *,
        user: str | None = None,
        workflow: str | None = None,
        status: RunStatus | None = None,
        tenant: str | int | None = None,
        broadcast: str | None = None,
    ) -> Pages[RunView]:
        """Newest first."""
        query = {"user": user, "workflow": workflow, "status": status, "tenant": tenant, "broadcast": broadcast}
        return self._api.pages("/v1/runs", RunView, query)

    @operation
    def cancel_run(self, id: str) -> Plan[RunView]:
        return self._api.call("POST", path("/v1/runs/{}/cancel", id), RunView, repeatable=True)

    @operation
    def put_schedule(
        self,
        name: str,
        cron: str,
        send: shapes.Send,
        *,
        timezone: str | None = None,
        starts_at: shapes.Moment | None = None,
        ends_at: shapes.Moment | None = None,
    ) -> Plan[ScheduleView]:
        """Without a `timezone`, the times are the recipient's own."""
        body = {
            "cron": cron,
            "send": on_the_wire(send),
            "timezone": timezone,
            "starts_at": starts_at,
            "ends_at": ends_at,
        }
        return self._api.call("PUT", path("/v1/schedules/{}", name), ScheduleView, body)

    @operation
    def get_schedule(self, name: str) -> Plan[ScheduleView]:
        return self._api.call("GET", path("/v1/schedules/{}", name), ScheduleView)

    @listing
    def list_schedules(self, *, user: str | None = None, tenant: str | int | None = None) -> Pages[ScheduleView]:
        return self._api.pages("/v1/schedules", ScheduleView, {"user": user, "tenant": tenant})

    @operation
    def set_schedule_paused(self, name: str, paused: bool) -> Plan[ScheduleView]:
        route = path("/v1/schedules/{}/{}", name, "pause" if paused else "resume")
        return self._api.call("POST", route, ScheduleView, repeatable=True)

    @operation
    def delete_schedule(self, name: str) -> Plan[None]:
        return self._api.call("DELETE", path("/v1/schedules/{}", name), NoneType)

    # Users

    @operation
    def put_user(self, id: str | int, **changes: Unpack[shapes.UserChanges]) -> Plan[views.UserView]:
        """Create a user, or set the fields given. None clears a field."""
        return self._api.call("PUT", path("/v1/users/{}", id), views.UserView, changes)

    @operation
    def put_users(self, users: Iterable[shapes.ImportedUser]) -> Plan[list[views.SavedUser | views.Refusal]]:
        """Create or change any number, with a result for each, in order."""
        return post_batch(self._api, "users", list(users), views.SavedUser)

    @operation
    def get_user(self, id: str | int) -> Plan[views.UserView]:
        return self._api.call("GET", path("/v1/users/{}", id), views.UserView)

    @listing
    def list_users(self, *, email: str | None = None, phone: str | None = None) -> Pages[views.UserView]:
        return self._api.pages("/v1/users", views.UserView, {"email": email, "phone": phone})

    @operation
    def export_user(self, id: str | int) -> Plan[dict[str, Any]]:
        """Everything held about a user."""
        return self._api.call("GET", path("/v1/users/{}/export", id), dict[str, Any])

    @operation
    def delete_user(self, id: str | int) -> Plan[None]:
        """Erase a user, with their history and pending messages."""
        yield from self._api.call("DELETE", path("/v1/users/{}", id), object)

    @operation
    def create_user_token(
        self, user: str | int, *, expires_in: str = "1h", tenant: str | int | None = None
    ) -> Plan[str]:
        """A short-lived token with which a browser or an app reads this user's inbox, in one tenant or in none."""
        body = {"expires_in": expires_in, "tenant": tenant}
        reply = yield from self._api.call("POST", path("/v1/users/{}/tokens", user), _Token, body, repeatable=True)
        return reply.token

    @operation
    def revoke_user_tokens(self, user: str | int) -> Plan[None]:
        """Refuse every token made for this user so far, and end their open streams."""
        yield from self._api.call("DELETE", path("/v1/users/{}/tokens", user), object)

    @operation
    def add_device(self, user: str | int, **device: Unpack[shapes.Device]) -> Plan[views.DeviceView]:
        return self._api.call("POST", path("/v1/users/{}/devices", user), views.DeviceView, device, repeatable=True)

    @listing
    def list_devices(self, user: str | int) -> Pages[views.DeviceView]:
        return self._api.pages(path("/v1/users/{}/devices", user), views.DeviceView)

    @operation
    def delete_device(self, user: str | int, id: str) -> Plan[None]:
        return self._api.call("DELETE", path("/v1/users/{}/devices/{}", user, id), NoneType)

    @operation
    def set_preferences(
        self, user: str | int, preferences: Sequence[shapes.Choice | shapes.TopicChoice], *, source: str | None = None
    ) -> Plan[views.PreferencesView]:
        """Set those given, leaving the others. `*` means every kind or channel."""
        body = {"preferences": preferences, "source": source}
        return self._api.call("PUT", path("/v1/users/{}/preferences", user), views.PreferencesView, body)

    @operation
    def get_preferences(self, user: str | int) -> Plan[views.PreferencesView]:
        return self._api.call("GET", path("/v1/users/{}/preferences", user), views.PreferencesView)

    # Suppressions

    @operation
    def suppress(
        self,
        channel: str,
        address: str,
        *,
        reason: SuppressionReason = "manual",
        scope: SuppressionScope | None = None,
        tenant: str | None = None,
    ) -> Plan[views.SuppressionView]:
        body = {"channel": channel, "address": address, "reason": reason, "scope": scope, "tenant": tenant}
        return self._api.call("POST", "/v1/suppressions", views.SuppressionView, body, repeatable=True)

    @listing
    def list_suppressions(
        self,
        *,
        channel: str | None = None,
        address: str | None = None,
        reason: SuppressionReason | None = None,
        tenant: str | None = None,
    ) -> Pages[views.SuppressionView]:
        query = {"channel": channel, "address": address, "reason": reason, "tenant": tenant}
        return self._api.pages("/v1/suppressions", views.SuppressionView, query)

    @operation
    def delete_suppression(self, id: str) -> Plan[None]:
        return self._api.call("DELETE", path("/v1/suppressions/{}", id), NoneType)

    # Segments

    @operation
    def preview_audience(self, **segment: Unpack[shapes.Segment]) -> Plan[SegmentPreview]:
        """How many users match, and the first of them. Nothing is made."""
        return self._api.call("POST", "/v1/audiences/preview", SegmentPreview, segment, repeatable=True)

    @operation
    def create_audience(self, **segment: Unpack[shapes.Segment]) -> Plan[AudienceView]:
        return self._api.call("POST", "/v1/audiences", AudienceView, segment)

    # Files. Each is a CSV file or a workbook, as bytes or a stream. The reply comes when all of it is imported.

    @operation
    def upload_audience(
        self, file: Any, *, name: str | None = None, overwrite: bool = False, **options: Unpack[shapes.FileOptions]
    ) -> Plan[AudienceView]:
        return self._upload("/v1/audiences", AudienceView, file, {"name": name, "overwrite": overwrite, **options})

    @operation
    def import_users(self, file: Any, **options: Unpack[shapes.FileOptions]) -> Plan[ImportReport]:
        return self._upload("/v1/imports/users", ImportReport, file, options)

    @operation
    def import_suppressions(
        self,
        file: Any,
        *,
        channel: str | None = None,
        reason: SuppressionReason | None = None,
        scope: SuppressionScope | None = None,
        **options: Unpack[shapes.FileOptions],
    ) -> Plan[ImportReport]:
        query = {"channel": channel, "reason": reason, "scope": scope, **options}
        return self._upload("/v1/imports/suppressions", ImportReport, file, query)

    def _upload(self, route: str, shape: type[T], file: Any, query: Mapping[str, Any]) -> Plan[T]:
        headers = {"Content-Type": "application/octet-stream"}
        return self._api.call("POST", route, shape, query=query, content=file, headers=headers)

    # Templates

    @operation
    def put_template(
        self,
        name: str,
        channels: Mapping[str, shapes.Content],
        *,
        kind: str | None = None,
        locales: Mapping[str, Mapping[str, shapes.Content]] | None = None,
    ) -> Plan[views.TemplateView]:
        body = {"channels": channels, "kind": kind, "locales": locales or {}}
        return self._api.call("PUT", path("/v1/templates/{}", name), views.TemplateView, body)

    @operation
    def get_template(self, name: str) -> Plan[views.TemplateView]:
        return self._api.call("GET", path("/v1/templates/{}", name), views.TemplateView)

    @listing
    def list_templates(self) -> Pages[views.TemplateView]:
        return self._api.pages("/v1/templates", views.TemplateView)

    # Reports

    @operation
    def get_report(
        self, by: str | Sequence[str] = "template", **selection: Unpack[shapes.ReportSelection]
    ) -> Plan[Report]:
        """Count deliveries by one or two keys, such as `["day", "channel"]`."""
        query = {"by": by if isinstance(by, str) else ",".join(by), **selection}
        return self._api.call("GET", "/v1/reports", Report, query=query)

    # Operating

    @listing
    def list_lanes(self) -> Pages[views.LaneView]:
        return self._api.pages("/v1/lanes", views.LaneView)

    @operation
    def set_lane_paused(self, channel: str, priority: Priority, paused: bool) -> Plan[views.LaneView]:
        route = path("/v1/lanes/{}/{}/{}", channel, priority, "pause" if paused else "resume")
        return self._api.call("POST", route, views.LaneView, repeatable=True)

    @operation
    def set_provider_paused(self, name: str, paused: bool) -> Plan[views.ProviderView]:
        route = path("/v1/providers/{}/{}", name, "pause" if paused else "resume")
        return self._api.call("POST", route, views.ProviderView, repeatable=True)

    @listing
    def list_providers(self) -> Pages[views.ProviderView]:
        return self._api.pages("/v1/providers", views.ProviderView)

    @listing
    def list_dead_letters(self, **selection: Unpack[shapes.Selection]) -> Pages[views.DeadLetter]:
        return self._api.pages("/v1/dead-letters", views.DeadLetter, selection)

    @operation
    def get_dead_letter(self, id: str) -> Plan[views.DeadLetter]:
        return self._api.call("GET", path("/v1/dead-letters/{}", id), views.DeadLetter)

    @operation
    def replay(
        self,
        *,
        ids: Sequence[str] | None = None,
        all: bool = False,
        dry_run: bool = False,
        **selection: Unpack[shapes.Selection],
    ) -> Plan[ReplayReport]:
        """Send dead or uncertain deliveries again. It is not retried, since some may have ended so once more."""
        body = {"ids": ids, "all": all, "dry_run": dry_run, **selection}
        return self._api.call("POST", "/v1/dead-letters/replay", ReplayReport, body, repeatable=dry_run)

    # Webhooks

    @listing
    def list_webhooks(self) -> Pages[WebhookView]:
        return self._api.pages("/v1/webhooks", WebhookView)

    @listing
    def list_dead_events(
        self, webhook: str, *, since: shapes.Moment | None = None, until: shapes.Moment | None = None
    ) -> Pages[DeadEvent]:
        """Events that ran out of tries, newest first."""
        query = {"since": since, "until": until}
        return self._api.pages(path("/v1/webhooks/{}/dead-events", webhook), DeadEvent, query)

    @operation
    def replay_events(
        self,
        webhook: str,
        *,
        ids: Sequence[str] | None = None,
        since: shapes.Moment | None = None,
        until: shapes.Moment | None = None,
        all: bool = False,
        dry_run: bool = False,
    ) -> Plan[views.Replayed]:
        """Post dead events again. It is not retried, since a repeat would count none of them."""
        body = {"ids": ids, "since": since, "until": until, "all": all, "dry_run": dry_run}
        route = path("/v1/webhooks/{}/dead-events/replay", webhook)
        return self._api.call("POST", route, views.Replayed, body, repeatable=dry_run)
