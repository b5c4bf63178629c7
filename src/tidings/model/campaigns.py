"""Audiences and campaigns: as they are asked for, as they are kept, and as callers see them."""

from typing import Any, Literal, Self

from msgspec import Struct

from tidings.model.cells import Notation
from tidings.model.notifications import Key
from tidings.model.parsing import Input
from tidings.model.statuses import LIVE, NotificationStatus, Reason, Status, notification_status
from tidings.model.templates import Content
from tidings.model.time import Instant, Timestamp

CampaignStatus = Literal["draft", "scheduled", "running", "paused", "finished", "cancelled"]


class NewCampaign(Input, omit_defaults=True):
    audience: str
    template: Key
    kind: Key | None = None  # For a template that names none.
    name: Key | None = None
    data: dict[str, Any] = {}
    channels: list[str] | None = None
    send_at: Timestamp | None = None
    send_at_local: Key | None = None  # Like 2030-01-31T10:00, in each recipient's own zone.
    rate: str | float | None = None  # Recipients: like 100/m, or a number a second.
    tenant: Key | int | None = None


class Proof(Input):
    """A test send: what one recipient would get, sent to the addresses in `to` instead."""

    to: dict[str, str]
    recipient: str | None = None  # Default: the first whose message can be made.


class RowProblem(Struct):
    line: int
    detail: str
    column: str | None = None  # The heading, where only that cell was left out. Else the whole row was.


class FileWarning(Struct):
    """Something to look at, in a column or in rows that were taken."""

    detail: str
    column: str | None = None
    count: int = 0  # Of rows.
    lines: list[int] = []  # The first of them.


class FileReport(Struct, kw_only=True):
    """How a file was read."""

    duplicates: int
    invalid: int
    bad_cells: int  # Left out of rows that were taken.
    differing: int  # Rows that disagree with a user's value that stays.
    problems: list[RowProblem]  # The first of the invalid rows and bad cells.
    warnings: list[FileWarning]
    encoding: str | None  # None for a workbook.
    non_ascii: list[str]  # The first names that are not ASCII, by which to judge the encoding.
    columns: dict[str, str]  # What each heading was taken to mean.

    @classmethod
    def of_nothing(cls, **more: Any) -> Self:
        counts = {"duplicates": 0, "invalid": 0, "bad_cells": 0, "differing": 0}
        return cls(problems=[], warnings=[], encoding=None, non_ascii=[], columns={}, **counts, **more)


class Audience(FileReport):
    id: int
    name: str | None
    variables: list[str]
    created_at: Instant
    size: int = 0


class Member(Struct, array_like=True, gc=False):
    user_id: str
    line: int | None = None
    cells: list[str] | None = None  # One for each of the audience's variables.


class Reputation(Struct):
    """Counts of the deliveries that mailbox providers and carriers judge a sender by."""

    left: int = 0
    bounced: int = 0
    complained: int = 0


class Campaign(Struct, kw_only=True):
    id: int
    name: str | None
    audience_id: int
    template_id: int
    digest_template_id: int | None = None  # Where its kind has a digest.
    kind: str
    channels: list[str]
    data: dict[str, Any]
    variables: dict[str, int]  # Which of a member's cells each name stands for.
    rate: float | None  # Recipients a second.
    send_at: Instant | None  # With `send_at_local`, it is set when the campaign is started.
    send_at_local: str | None = None
    size: int
    idempotency_key: int | None
    fingerprint: int
    created_at: Instant

    status: CampaignStatus = "draft"
    fed_up_to: str = ""  # Members go in the order of their ids.
    next_at: float = 0  # When `rate` lets the next one go.
    tenant: str = ""
    forgiven: Reputation  # As it stood when a person resumed the campaign after it had paused itself.
    paused_because: str | None = None
    started_at: Instant | None = None
    ended_at: Instant | None = None  # Set once none of its deliveries is live.

    def data_for(self, member: Member) -> dict[str, Any]:
        """An empty cell is no value, so the campaign's `data` can give a default."""
        if not (cells := member.cells):
            return self.data
        return self.data | {name: cells[index] for name, index in self.variables.items() if cells[index]}

    def cells_for(self, member: Member, notations: list[Notation | None]) -> dict[str, Notation] | None:
        """Which values of `data_for` may spell more than text."""
        cells = member.cells or ()
        found = {
            name: each
            for name, index in self.variables.items()
            if cells and cells[index] and (each := notations[index])
        }
        return found or None


class Fate(Struct, array_like=True, omit_defaults=True, gc=False):
    """What a campaign remembers of one delivery, also after the delivery itself is pruned."""

    number: int  # Within its notification.
    channel: str
    status: Status
    reason: Reason | None = None
    complained: bool = False
    in_digest: bool = False  # It has ended `merged`, but the digest that carries it has not ended.

    @property
    def may_leave(self) -> bool:
        return self.status in LIVE or self.in_digest


class Recipient(Struct, array_like=True):
    """A member whose notification has been made."""

    user_id: str
    notification_id: int
    fates: list[Fate]

    @property
    def status(self) -> NotificationStatus:
        return notification_status([fate.status for fate in self.fates])

    @property
    def waits_for(self) -> Literal["turn", "other"] | None:
        live = [fate.reason for fate in self.fates if fate.may_leave]
        if not live:
            return None
        return "turn" if "campaign" in live else "other"


class AudienceView(FileReport):
    id: str
    name: str | None
    size: int
    variables: list[str]
    created_at: Timestamp


class ImportReport(FileReport):
    imported: int


class Counts(Struct):
    """Recipients by the status of their notification. `pending` ones have none yet."""

    pending: int = 0
    queued: int = 0
    scheduled: int = 0
    delivered: int = 0
    sent: int = 0
    failed: int = 0
    uncertain: int = 0
    expired: int = 0
    cancelled: int = 0
    skipped: int = 0


class LinkClicks(Struct):
    url: str | None  # None for all the links that there was no room to tell apart.
    clicks: int  # Recipients.


class CampaignView(Struct):
    id: str
    name: str | None
    status: CampaignStatus
    size: int
    counts: Counts
    bounced: int
    complained: int
    read: int  # These three count recipients.
    clicked: int
    unsubscribed: int
    links: list[LinkClicks]  # The most followed first.
    tenant: str | None
    paused_because: str | None  # Only where it paused itself.
    audience: str
    template: str
    template_version: int
    kind: str
    channels: list[str]
    data: dict[str, Any]
    rate: float | None  # Recipients a second.
    send_at: Timestamp | None
    send_at_local: str | None
    created_at: Timestamp
    started_at: Timestamp | None
    ended_at: Timestamp | None


class ChannelForecast(Struct):
    """Counts of deliveries, so a user with two devices is reached twice by push."""

    reached: int = 0
    held: dict[str, int] = {}  # Those of the reached that must wait first, by reason.
    not_reached: dict[str, int] = {}  # By reason.
    segments: int | None = None  # For SMS.


class RenderProblem(Struct):
    """Recipients whose message cannot be made, for one cause."""

    variable: str | None  # The one that they lack, if that is the cause.
    detail: str
    count: int = 0
    users: list[str] = []  # The first few.
    lines: list[int] = []  # Theirs, in the audience's file.


class Sample(Struct):
    user: str
    channel: str
    to: str | None
    locale: str
    content: Content
    segments: int | None


class ZoneForecast(Struct):
    timezone: str
    send_at: Timestamp
    recipients: int
    next_day: bool  # The time has passed there, so they get it when it next comes.


class Preflight(Struct):
    size: int
    checked: int  # Less than `size` only if `limit` was given. Every count is of those checked.
    kind: str
    also_leaves_out: list[str]  # Without a kind of its own: whoever has turned off one of these.
    counts: Counts  # As they would end, if providers took every message and reported nothing more.
    channels: dict[str, ChannelForecast]
    problems: list[RenderProblem]
    samples: list[Sample]
    seconds: float | None  # For the whole audience. None where neither the campaign nor a provider has a rate.
    zones: list[ZoneForecast]  # With `send_at_local`, earliest first.
