"""A campaign's results as CSV: one row for each recipient, read a page at a time."""

from codecs import BOM_UTF8
from collections.abc import AsyncIterator
from functools import partial

from tidings.model.campaigns import Campaign, Fate
from tidings.model.ids import public_id
from tidings.model.statuses import STANDS_FOR, notification_status
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import campaigns
from tidings.store.queries.campaigns import ERASED, ResultRow
from tidings.tables import csv_lines

PAGE = 500

_ACTIONS = ("read", "clicked", "unsubscribed")
_PRECEDENCE = {status: rank for rank, statuses in enumerate(STANDS_FOR.values()) for status in statuses}


async def results_csv(runtime: Runtime, campaign: Campaign) -> AsyncIterator[bytes]:
    header = ["id", "email", "phone", "status", "notification", "complained"]
    header += [f"{channel}_{part}" for channel in campaign.channels for part in ("status", "reason")]
    header += _ACTIONS
    yield BOM_UTF8 + csv_lines([header])  # Without the mark, Excel reads UTF-8 as Windows-1252.
    after = ""
    while page := await runtime.db.read(partial(_page, campaign=campaign, after=after), "bulk"):
        after, lines = page
        yield lines
    for name, count in (await runtime.db.read(lambda tx: campaigns.totals(tx, campaign.id), "bulk")).items():
        if name.startswith(ERASED):
            nameless = csv_lines([[name.removeprefix(ERASED) if each == "status" else "" for each in header]])
            for done in range(0, count, PAGE):
                yield nameless * min(PAGE, count - done)


def _page(tx: Transaction, campaign: Campaign, after: str) -> tuple[str, bytes] | None:
    rows = campaigns.results(tx, campaign, after, PAGE)
    return (rows[-1].user_id, csv_lines(_cells(campaign, row) for row in rows)) if rows else None


def _cells(campaign: Campaign, row: ResultRow) -> list[str]:
    fates = row.fates or []
    not_reached = "cancelled" if campaign.status == "cancelled" else "pending"
    return [
        row.user_id,
        row.email or "",
        row.phone or "",
        notification_status([fate.status for fate in fates]) if fates else not_reached,
        public_id("ntf", row.notification_id) if row.notification_id else "",
        "yes" if any(fate.complained for fate in fates) else "",
        *(cell for channel in campaign.channels for cell in _on_channel(fates, channel)),
        *("yes" if action in (row.actions or ()) else "" for action in _ACTIONS),
    ]


def _on_channel(fates: list[Fate], channel: str) -> tuple[str, str]:
    """Of several devices, the one that decides the notification's status."""
    fate = min((each for each in fates if each.channel == channel), key=lambda f: _PRECEDENCE[f.status], default=None)
    return (fate.status, fate.reason or "") if fate else ("", "")
