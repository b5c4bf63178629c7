"""How fast a campaign may go, and when it must stop itself."""

from math import ceil, floor

from tidings.config import ProviderSettings, Settings
from tidings.config.settings import INBOX_PROVIDER
from tidings.model.campaigns import Campaign, Reputation
from tidings.model.time import SECOND, Instant
from tidings.rules.limits import RESERVE

CALLS_AHEAD = 8  # For each of a provider's slots: enough to keep it busy, and all that other work waits behind.
BULK_SHARE = 1 - RESERVE  # Of a provider's rate.


def window(campaign: Campaign, settings: Settings) -> int:
    """How many of its deliveries may be in the lanes, those in flight included and retries not."""
    if settings.campaigns.window:
        return settings.campaigns.window
    sizes = [sum(_keeps_busy(each, campaign.rate) for each in _carriers(settings, name)) for name in campaign.channels]
    return min(sizes) * len(sizes)


def allowed_by_rate(campaign: Campaign, now: Instant) -> int | None:
    if campaign.rate is None:
        return None
    return max(0, floor((now - _next_at(campaign, campaign.rate, now)) * campaign.rate / SECOND + 1e-3) + 1)


def spend(campaign: Campaign, recipients: int, now: Instant) -> None:
    if campaign.rate is not None:
        campaign.next_at = _next_at(campaign, campaign.rate, now) + recipients * SECOND / campaign.rate


def channel_rate(settings: Settings, channel: str) -> float | None:
    """Bulk messages a second, where its providers state a rate."""
    rates = [each.rate or 0 for each in _carriers(settings, channel)]
    return sum(rates) * BULK_SHARE if all(rates) else None


def danger(now: Reputation, forgiven: Reputation, settings: Settings) -> str | None:
    """Why a campaign should pause itself, if it should."""
    limits, left = settings.campaigns, now.left - forgiven.left
    for count, what, setting in (
        (now.bounced - forgiven.bounced, "bounced", "max_bounce_rate"),
        (now.complained - forgiven.complained, "drew a complaint", "max_complaint_rate"),
    ):
        if count > (limit := getattr(limits, setting)) * max(left, limits.min_sample):
            return f"{count} of {max(left, count)} messages {what}, which is over `campaigns.{setting}` ({limit:g})."
    return None


def _next_at(campaign: Campaign, rate: float, now: Instant) -> float:
    """Time in which nothing could be sent is made up for by one second's worth at most."""
    return max(campaign.next_at, now - max(0, SECOND - SECOND / rate))


def _carriers(settings: Settings, name: str) -> list[ProviderSettings]:
    """The providers that carry a channel while all is well."""
    channel = settings.channels.get(name)
    if channel is None or not channel.providers:
        return [INBOX_PROVIDER]
    side_by_side = channel.spread or name == "push"
    return [settings.providers[each] for each in channel.providers[: None if side_by_side else 1]]


def _keeps_busy(provider: ProviderSettings, campaign_rate: float | None) -> int:
    rates = [rate for rate in (provider.rate, campaign_rate) if rate]
    return min([provider.concurrency * CALLS_AHEAD, *(ceil(rate * (provider.timeout.seconds + 1)) for rate in rates)])
