"""What a campaign would do: the router's own steps on a reader, a page at a time, with nothing saved."""

import asyncio
import time
from collections import Counter, defaultdict
from functools import partial
from itertools import count

from tidings.config.settings import INBOX
from tidings.features.campaigns import lifecycle, timing
from tidings.features.campaigns.uploads import Checkpoint
from tidings.model.campaigns import Campaign, ChannelForecast, Member, Preflight, RenderProblem, Sample, ZoneForecast
from tidings.model.ids import STEP
from tidings.model.statuses import LIVE, Status, notification_status
from tidings.model.time import Instant, to_datetime
from tidings.pipeline.route.admission import Admission
from tidings.pipeline.route.router import fan_out
from tidings.rendering import RenderError, sms_segments
from tidings.rules import pacing
from tidings.rules.decisions import DeliveryContext
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import audiences, users
from tidings.templates.composing import Composer, try_rendering

PAGE = 200
SAMPLES = 3  # For each channel.
EXAMPLES = 10  # For each problem.
MAX_PROBLEMS = 50


async def preflight(runtime: Runtime, id: str, limit: int | None, checkpoint: Checkpoint) -> Preflight:
    campaign = await runtime.db.read(lambda tx: lifecycle.get(tx, id))
    if campaign.send_at_local and campaign.send_at is None:  # As if it were started now, however long this takes.
        campaign.send_at = timing.start_of(campaign.send_at_local, runtime.clock.now())
    forecast = _Forecast(runtime, campaign)
    while size := PAGE if limit is None else min(PAGE, limit - forecast.checked):
        await checkpoint()
        page = await runtime.db.read(
            partial(_Page, runtime=runtime, campaign=campaign, after=forecast.after, size=size), "bulk"
        )
        if not page.members:
            break
        await asyncio.to_thread(forecast.add, page)
    return forecast.report()


def contexts_for(tx: Transaction, runtime: Runtime, campaign: Campaign, members: list[Member]) -> list[DeliveryContext]:
    made = lifecycle.notifications_for(tx, runtime, campaign, members, range(STEP, STEP * (len(members) + 1), STEP))
    return fan_out(tx, runtime, made, users.by_id(tx, [each.user_id for each in members]))


class _Page:
    def __init__(self, tx: Transaction, runtime: Runtime, campaign: Campaign, after: str, size: int) -> None:
        self.members = {each.user_id: each for each in audiences.members(tx, campaign.audience_id, after, size)}
        self.local_times = timing.local_times(tx, runtime.settings, campaign, list(self.members.values()))
        by_time = defaultdict[Instant, list[Member]](list)
        for id, member in self.members.items():
            at = self.local_times[id].at if self.local_times else campaign.send_at or 0
            by_time[max(tx.now, at)].append(member)
        self.contexts: list[DeliveryContext] = []
        for at, members in sorted(by_time.items()):
            tx.now = at
            contexts = contexts_for(tx, runtime, campaign, members)
            Admission(tx, runtime, contexts, new_id=count(STEP * (size + 1), STEP).__next__)
            self.contexts += contexts
        self.composer = Composer(tx, runtime, self.contexts)
        self.template = runtime.catalog.versions(tx, [campaign.template_id])[campaign.template_id]


class _Forecast:
    def __init__(self, runtime: Runtime, campaign: Campaign) -> None:
        self._runtime, self._campaign = runtime, campaign
        self.checked, self.after = 0, ""
        self._counts: Counter[str] = Counter()
        self._channels = defaultdict(ChannelForecast, {name: ChannelForecast() for name in campaign.channels})
        self._problems: dict[str, RenderProblem] = {}
        self._samples: defaultdict[str, list[Sample]] = defaultdict(list)
        self._zones: Counter[timing.LocalTime] = Counter()
        self._last_counted: dict[str, str] = {}  # By problem, so that a recipient counts once for all channels.

    def add(self, page: _Page) -> None:
        endings: defaultdict[str | None, list[Status]] = defaultdict(list)
        for number, context in enumerate(page.contexts):
            if not number % 10:
                time.sleep(0)  # Lets go of the GIL, for the threads that serve login codes.
            endings[context.notification.user_id].append(self._ending(page, context))
        self._counts.update(notification_status(each) for each in endings.values())
        self._zones.update(page.local_times.values())
        self.checked, self.after = self.checked + len(page.members), list(page.members)[-1]

    def report(self) -> Preflight:
        return Preflight(
            size=self._campaign.size,
            checked=self.checked,
            kind=self._campaign.kind,
            also_leaves_out=self._runtime.settings.bulk_kinds if self._campaign.kind == "default" else [],
            counts=lifecycle.counts_of(self._counts),
            channels=dict(self._channels),
            problems=list(self._problems.values()),
            samples=[sample for each in self._samples.values() for sample in each],
            seconds=self._seconds(),
            zones=[
                ZoneForecast(each.zone, to_datetime(each.at), self._zones[each], each.is_next_day)
                for each in sorted(self._zones, key=lambda each: (each.at, each.zone))
            ],
        )

    def _ending(self, page: _Page, context: DeliveryContext) -> Status:
        delivery, channel = context.delivery, self._channels[context.delivery.channel]
        if delivery.status not in LIVE:
            _add_one(channel.not_reached, delivery.reason or delivery.status)
            return delivery.status
        try:
            self._render(page, context, channel)
        except RenderError as error:
            self._note(error, page.members[delivery.user_id or ""])
            _add_one(channel.not_reached, "template_error")
            return "failed"
        channel.reached += 1
        if delivery.reason:
            _add_one(channel.held, delivery.reason)
        return "delivered" if delivery.channel == INBOX else "sent"

    def _render(self, page: _Page, context: DeliveryContext, forecast: ChannelForecast) -> None:
        settings, delivery = self._runtime.settings, context.delivery
        samples, is_sms = self._samples[delivery.channel], delivery.channel == "sms"
        if len(samples) >= SAMPLES and not is_sms:
            try_rendering(
                settings, context.notification, page.template, context.user, [delivery.channel], context.tenant
            )
            return
        rendered = page.composer.preview(context)
        segments = sms_segments(rendered.content.text or "") if is_sms else None
        if segments:
            forecast.segments = (forecast.segments or 0) + segments
        if len(samples) < SAMPLES:
            user, locale = delivery.user_id or "", rendered.locale or settings.defaults.locale
            samples.append(Sample(user, delivery.channel, delivery.address, locale, rendered.content, segments))

    def _note(self, error: RenderError, member: Member) -> None:
        cause = error.variable or error.detail
        if self._last_counted.get(cause) == member.user_id:
            return
        if cause not in self._problems and len(self._problems) == MAX_PROBLEMS:
            return
        self._last_counted[cause] = member.user_id
        problem = self._problems.setdefault(cause, RenderProblem(error.variable, error.detail))
        problem.count += 1
        if problem.count <= EXAMPLES:
            problem.users.append(member.user_id)
            problem.lines += [member.line] if member.line else []

    def _seconds(self) -> float | None:
        campaign, settings = self._campaign, self._runtime.settings
        loads = [(each.reached, pacing.channel_rate(settings, name)) for name, each in self._channels.items()]
        times = [load / rate for load, rate in [*loads, (self.checked, campaign.rate)] if rate]
        return round(max(times) * campaign.size / max(self.checked, 1), 1) if times else None


def _add_one(counts: dict[str, int], key: str) -> None:
    counts[key] = counts.get(key, 0) + 1
