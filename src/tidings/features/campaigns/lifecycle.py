"""Making a campaign, moving it from one status to the next, and what callers see of it."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Literal

import msgspec

from tidings.config.settings import Rate
from tidings.features.campaigns import engagement, timing
from tidings.features.campaigns.audiences import get as get_audience
from tidings.model.campaigns import Audience, Campaign, CampaignView, Counts, Member, NewCampaign, Reputation
from tidings.model.ids import parse_id, public_id
from tidings.model.notifications import Notification, Options, SendRequest
from tidings.model.problems import Conflict, Invalid, NotFound
from tidings.model.sizes import SMALL
from tidings.model.templates import Template
from tidings.model.tenants import tenant_id
from tidings.model.time import DAY, SECOND, Instant, Timestamp, to_datetime, to_instant
from tidings.model.users import NamedUser
from tidings.pipeline.accept.drafts import Drafter
from tidings.pipeline.accept.intake import KEY_LIFETIME
from tidings.pipeline.route.channels import asked_channels
from tidings.recipients.tenants import known_tenant
from tidings.rendering import WORD, RenderError
from tidings.runtime.kinds import Kinds
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import audiences, campaigns
from tidings.tables import fold
from tidings.templates.authoring import get_template

Action = Literal["start", "pause", "resume", "cancel"]

_SLOWEST, _FASTEST = SECOND / DAY, 1e9
_USER_FIELDS = ("id", "name", "email", "phone", "locale", "timezone")
_TAG = re.compile(r"\{[{%][^{}]*")
_NUMBER = re.compile(r"\s*[0-9]+(\.[0-9]+)?\s*")  # As a form or the command line gives one.
_NAME = re.compile(rf"(?:(?<![\w.\\])|(?<=\\[nrt])){WORD.pattern}")


def create(
    tx: Transaction, runtime: Runtime, request: NewCampaign, idempotency_key: str | None
) -> tuple[Campaign, bool]:
    """Returns the draft, and whether it is new."""
    key = runtime.keyring.hash(idempotency_key) if idempotency_key else None
    fingerprint = runtime.keyring.hash(msgspec.json.encode(request, order="sorted"))
    if key is not None and (first := campaigns.by_key(tx, key, since=tx.now - KEY_LIFETIME)):
        if first.fingerprint == fingerprint:
            return first, False
        detail = "This Idempotency-Key was used for another campaign. Use a new key for a new one."
        raise Conflict(detail, code="idempotency_conflict")
    campaign = _draft(tx, runtime, request, key, fingerprint)
    campaigns.add(tx, campaign)
    return campaign, True


def get(tx: Transaction, text: str, *, to_change: bool = False) -> Campaign:
    if campaign := campaigns.get(tx, parse_id("cmp", text) or 0, to_change=to_change):
        return campaign
    raise NotFound(f"There is no campaign {text[:100]!r}. GET /v1/campaigns lists them.", code="unknown_campaign")


def act(tx: Transaction, text: str, action: Action) -> tuple[Campaign, bool]:
    """Also returns whether it applied. One that does not changes nothing, so any of them may be raced."""
    campaign = get(tx, text, to_change=True)
    match action, campaign.status:
        case "start", "draft" if not campaign.size:
            raise _nobody()
        case "start", "draft" if campaign.send_at_local and timing.has_passed_everywhere(
            campaign.send_at_local, tx.now
        ):
            raise Invalid("Its local time has passed in every time zone. Make a new draft with a later one.")
        case ("start", "draft") | ("resume", "paused"):
            _go(tx, campaign)
        case "pause", "scheduled" | "running":
            campaign.status = "paused"
        case "cancel", "draft" | "scheduled" | "running" | "paused":
            pending = campaigns.totals(tx, campaign.id)["pending"]
            campaigns.count(tx, campaign.id, {"pending": -pending, "cancelled": pending})
            campaign.status = "cancelled"
        case _:
            return campaign, False
    campaigns.save(tx, campaign)
    tx.announce(campaigns.CHANGED)
    return campaign, True


def run(campaign: Campaign, now: Instant) -> None:
    campaign.status, campaign.next_at = "running", max(campaign.next_at, now)
    campaign.started_at = campaign.started_at or now


def notifications_for(
    tx: Transaction, runtime: Runtime, campaign: Campaign, members: Sequence[Member], ids: Sequence[int]
) -> list[Notification]:
    lifetime = Kinds(tx, runtime.settings).rules(campaign.kind).expires_in
    options = Options(channels=campaign.channels, expires_at=None if lifetime is None else tx.now + lifetime)
    options.digest_template_id = campaign.digest_template_id
    if (size := len(msgspec.json.encode(campaign.data))) > SMALL:
        options.size = size
    template, kind, made = campaign.template_id, campaign.kind, []
    notations = audiences.notations(tx, campaign.audience_id) if campaign.variables else []
    local_times = timing.local_times(tx, runtime.settings, campaign, members)
    for id, each in zip(ids, members, strict=False):
        if notations and (cells := campaign.cells_for(each, notations)) != options.cells:
            options = msgspec.structs.replace(options, cells=cells)
        if (time := local_times.get(each.user_id)) and time.at != options.send_at:
            expires_at = None if lifetime is None else time.at + lifetime
            options = msgspec.structs.replace(options, send_at=time.at, expires_at=expires_at)
        data = campaign.data_for(each)
        made.append(
            Notification(id, each.user_id, template, kind, "bulk", data, options, tx.now, campaign.id, campaign.tenant)
        )
    return made


def reputation(totals: Counter[str]) -> Reputation:
    return Reputation(totals["left"], totals["bounced"], totals["complained"])


def counts_of(totals: Counter[str]) -> Counts:
    return Counts(*(totals[status] for status in Counts.__struct_fields__))


def describe(tx: Transaction, runtime: Runtime, found: Sequence[Campaign]) -> list[CampaignView]:
    templates = runtime.catalog.versions(tx, {each.template_id for each in found})
    return [_view(tx, each, templates[each.template_id]) for each in found]


def _go(tx: Transaction, campaign: Campaign) -> None:
    if campaign.paused_because:  # Or it would pause again at once, for what a person has just accepted.
        campaign.forgiven, campaign.paused_because = reputation(campaigns.totals(tx, campaign.id)), None
    if campaign.send_at_local and not campaign.started_at:
        campaign.send_at = timing.start_of(campaign.send_at_local, tx.now)
    if campaign.send_at is not None and campaign.send_at > tx.now:
        campaign.status = "scheduled"
    else:
        run(campaign, tx.now)


def _draft(tx: Transaction, runtime: Runtime, request: NewCampaign, key: int | None, fingerprint: int) -> Campaign:
    try:
        audience = get_audience(tx, request.audience, to_change=True)
    except NotFound as problem:
        raise Invalid(f"`audience`: {problem.detail}", code=problem.code) from None
    if not audience.size:
        raise _nobody()
    send_at_local = timing.checked_local_time(request, tx.now)
    template = runtime.catalog.current(tx, [request.template]).get(request.template)
    variables = _variables(audience, template, request)
    _try_as_a_send(tx, runtime, request, audience, variables)
    assert template
    name = runtime.settings.kind_name(template.document.kind or request.kind or "default")
    if (kind := runtime.settings.kinds[name]).sensitive:
        raise Invalid(f"The kind {name!r} is sensitive, and a campaign keeps its data. Use another kind.")
    sample = Notification(0, None, template.id, name, "bulk", {}, Options(channels=request.channels), tx.now)
    tenant = known_tenant(tx, request.tenant)
    return Campaign(
        tenant=tenant_id(request.tenant),
        id=tx.reserve_ids(1)[0],
        name=request.name,
        audience_id=audience.id,
        template_id=template.id,
        digest_template_id=get_template(tx, runtime.catalog, kind.digest.template).id if kind.digest else None,
        kind=name,
        channels=[
            each
            for each in asked_channels(sample.options, template, kind)
            if runtime.settings.has_channel(each, tenant)
        ],
        data=request.data,
        variables=variables,
        rate=None if request.rate is None else _parse_rate(request.rate),
        send_at=to_instant(request.send_at) if request.send_at else None,
        send_at_local=send_at_local,
        size=audience.size,
        idempotency_key=key,
        fingerprint=fingerprint,
        created_at=tx.now,
        forgiven=Reputation(),
    )


def _nobody() -> Invalid:
    return Invalid("The audience is empty. Choose one that has recipients.", code="empty_audience")


def _variables(audience: Audience, template: Template | None, request: NewCampaign) -> dict[str, int]:
    """A header's case and spacing mean nothing, so a column also answers to the template's spelling of it."""
    source = msgspec.json.encode((template.document, template.partials)).decode() if template else ""
    words = {word for tag in _TAG.findall(source) for word in _NAME.findall(tag)}
    columns = {fold(name): index for index, name in enumerate(audience.variables)}
    names = sorted({*audience.variables, *request.data, *words})
    return {name: columns[fold(name)] for name in names if fold(name) in columns}


def _try_as_a_send(
    tx: Transaction, runtime: Runtime, request: NewCampaign, audience: Audience, variables: dict[str, int]
) -> None:
    """Refuse what a single send would refuse, but not a fault that may be one recipient's alone."""
    cells = next((each.cells for each in audiences.members(tx, audience.id, "", 1)), None)
    send = SendRequest(
        user=NamedUser(id="anyone"),
        template=request.template,
        data=request.data | {name: cells[index] if cells else "" for name, index in variables.items()},
        kind=request.kind,
        channels=request.channels,
        send_at=request.send_at,
        tenant=request.tenant,
    )
    try:
        Drafter(tx, runtime, [send]).draft(send)
    except RenderError as error:
        if error.root != "user" and error.root not in variables:
            raise Invalid(_lacking(error.root, audience, error), code=error.code) from None


def _lacking(name: str, audience: Audience, error: RenderError) -> str:
    """A column such as Name makes no variable of its own, since it sets a field of the user."""
    fields = {fold(heading): meaning for heading, meaning in audience.columns.items() if meaning in _USER_FIELDS}
    if field := fields.get(fold(name)) or (name if name in _USER_FIELDS else None):
        return f"The template needs `{name}`, but a recipient's own {field} is `user.{field}`. Write that instead."
    known = [*audience.variables[:30], *(f"user.{field}" for field in fields.values())]
    return f"{error.detail} The audience's variables are: {', '.join(known) or 'none'}."


def _parse_rate(given: str | float) -> float:
    try:
        rate = float(Rate.parse(given) if isinstance(given, str) and not _NUMBER.fullmatch(given) else given)
    except ValueError as error:
        raise Invalid(f"`rate`: {error}, or give a number a second.") from None
    if not _SLOWEST <= rate <= _FASTEST:
        raise Invalid("`rate` must lie between one a day and a billion a second. Leave it out for no limit.")
    return rate


def _view(tx: Transaction, campaign: Campaign, template: Template) -> CampaignView:
    totals = campaigns.totals(tx, campaign.id)
    return CampaignView(
        id=public_id("cmp", campaign.id),
        name=campaign.name,
        status=campaign.status,
        size=campaign.size,
        counts=counts_of(totals),
        bounced=totals["bounced"],
        complained=totals["complained"],
        read=totals["read"],
        clicked=totals["clicked"],
        unsubscribed=totals["unsubscribed"],
        links=engagement.links(tx, campaign.id) if totals["clicked"] else [],
        tenant=campaign.tenant or None,
        paused_because=campaign.paused_because,
        audience=public_id("aud", campaign.audience_id),
        template=template.name,
        template_version=template.version,
        kind=campaign.kind,
        channels=campaign.channels,
        data=campaign.data,
        rate=campaign.rate,
        send_at=_shown(campaign.send_at),
        send_at_local=campaign.send_at_local,
        created_at=to_datetime(campaign.created_at),
        started_at=_shown(campaign.started_at),
        ended_at=_shown(campaign.ended_at),
    )


def _shown(instant: Instant | None) -> Timestamp | None:
    return None if instant is None else to_datetime(instant)
