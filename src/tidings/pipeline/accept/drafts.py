"""From a request to a notification that is fit to store. Nothing here writes, or changes a request."""

from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from math import isfinite
from operator import attrgetter

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from tidings.config import Kind
from tidings.config.settings import INBOX
from tidings.model.addresses import name_before, parse_ids, parse_user_id
from tidings.model.messages import Attachment
from tidings.model.notifications import MAX_ATTACHMENTS, MAX_DATA, Notification, Options, SendRequest
from tidings.model.parsing import MAX_DEPTH, check_depth
from tidings.model.problems import Invalid, Problem, TooLarge
from tidings.model.sizes import SMALL
from tidings.model.statuses import Priority
from tidings.model.templates import Template
from tidings.model.tenants import Tenant
from tidings.model.time import DAY, SECOND, Duration, Instant, to_instant
from tidings.model.traces import parse_traceparent
from tidings.model.users import NamedUser, User
from tidings.pipeline.accept import written
from tidings.pipeline.route.channels import asked_channels, written_for
from tidings.recipients import profiles
from tidings.recipients.tenants import among
from tidings.rendering import RESERVED, Quick, RenderError, literal
from tidings.runtime.kinds import check_kind
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.store.queries import tenants, users
from tidings.templates.authoring import check_copies
from tidings.templates.composing import try_rendering, with_tenant

FURTHEST = 3660 * DAY
ANYONE = User.new("anyone", 0)  # Stands in for recipients who are not known yet.

_MANNER = attrgetter(
    *sorted(
        {*SendRequest.__struct_fields__}
        - {"user", "data", "idempotency_key", "cancel_key", "replace", "tenant", "about"}
    )
)
_encode = msgspec.json.Encoder().encode


class Draft(Struct, gc=False):
    notification: Notification  # Without an id yet.
    channels: list[str]
    user: User | None
    changes: NamedUser | None  # To be saved with it.
    attachments: list[Attachment]
    # For a request that starts an origin: its sort, and what it needs to start. `notification` is then not stored.
    origin: tuple[int, object] | None = None


class _Plan(Struct, gc=False):
    """What follows from a request's `_MANNER`. A batch is mostly many that differ only in their user and their data."""

    manner: tuple[object, ...]
    template: Template | None
    kind: str
    priority: Priority
    options: Options  # Shared by all their notifications.
    channels: list[str]
    quick: Quick | None
    needs_own_provider: bool  # One of its channels is only for the tenants that have one.


class MayBeSlow(Exception):
    """A request must be rendered on trial, and there is no telling how long that will take."""


class Drafter:
    """Checks a batch of requests against one reading of their users and templates. It needs the store only for that."""

    def __init__(
        self, tx: Transaction, runtime: Runtime, requests: Iterable[SendRequest], *, hurried: bool = False
    ) -> None:
        """When `hurried`, it raises MayBeSlow rather than take its time."""
        self._now, self._runtime, self._hurried = tx.now, runtime, hurried
        self._settings, catalog = runtime.settings, runtime.catalog  # In one step, since a reload replaces both.
        self._requests = list(requests)
        names = self._template_names(tx)
        digests = {kind.digest.template for kind in self._settings.kinds.values() if kind.digest}
        self._templates = catalog.current(tx, names | digests)
        self._unknown = {name: catalog.unknown(tx, name) for name in names - self._templates.keys()}
        self.stored_users = users.by_id(tx, set(filter(None, map(user_id_of, self._requests))))
        self._users = dict(self.stored_users)
        self._tenants = tenants.by_id(tx, {str(each.tenant) for each in self._requests if each.tenant is not None})
        self._plans: dict[str | None, _Plan] = {}  # The last for each template.
        self.no_trial: Container[str | None] = ()  # The idempotency keys of those that need none, as repeats do not.

    def attempts(self) -> list[Draft | Problem]:
        return [self.attempt(request) for request in self._requests]

    def attempt(self, request: SendRequest) -> Draft | Problem:
        try:
            return self.draft(request)
        except Problem as problem:
            return problem

    def draft(self, request: SendRequest) -> Draft:
        if request.mime_base64 is not None:
            return self._draft_written(request)
        user, changes = self._user(request)
        draft = self.draft_for(request, user)
        if user and changes:
            draft.changes = changes
            self._users[user.id] = user  # A later request in the batch may name the user that this one makes.
        return draft

    def draft_for(self, request: SendRequest, user: User | None) -> Draft:
        plan = self._plans.get(request.template)
        if plan is None or plan.manner != _MANNER(request):
            plan = self._plan(request)
        template, options, channels, tenant = plan.template, plan.options, plan.channels, self.tenant_of(request)
        if plan.needs_own_provider:
            channels = self._served(channels, tenant)
        if request.about:
            options = replace(options, about=parse_topics(request.about, "about"))
        size = _checked_size(request.data) + (len(_encode(options.content)) if options.content else 0)
        if size > SMALL:
            options = replace(options, size=size)
        notification = Notification(
            0,
            user.id if user else None,
            template.id if template else None,
            plan.kind,
            plan.priority,
            request.data,
            options,
            self._now,
            None,
            tenant.id if tenant else "",
        )
        if template:
            is_quick = plan.quick and plan.quick.surely_renders(
                with_tenant(request.data, tenant), user and user.profile
            )
            if self._hurried and not is_quick:
                raise MayBeSlow
            needs_trial = not is_quick or "push" in channels  # Push has a limit of its own.
            if needs_trial and request.idempotency_key not in self.no_trial:
                with forgiving(user):
                    try_rendering(self._settings, notification, template, user, channels, tenant)
        return Draft(notification, channels, user, None, request.attachments)

    def tenant_of(self, request: SendRequest) -> Tenant | None:
        return None if request.tenant is None else among(self._tenants, request.tenant)

    def has_channel(self, name: str) -> bool:
        return name in self._settings.channels

    def _served(self, channels: list[str], tenant: Tenant | None) -> list[str]:
        if served := [each for each in channels if self._settings.has_channel(each, tenant)]:
            return served
        detail = f"Only tenants' own providers carry {' and '.join(channels)}. Give a `tenant` that has one."
        raise Invalid(detail, code="no_channels")

    def _template_names(self, tx: Transaction) -> set[str]:
        return {request.template for request in self._requests if request.template is not None}

    def _draft_written(self, request: SendRequest) -> Draft:
        draft = self.draft(written.as_literal(request))
        written.check_no_digest(self._settings, draft.notification.kind)
        draft.notification.options.mime = True
        return draft

    def _plan(self, request: SendRequest) -> _Plan:
        template = self._template(request)
        name = self._kind(request, template)
        kind = self._settings.kinds[name]
        options = self._options(request, kind)
        has_copies = (
            template.document.has_copies if template else any(c.copies for c in (options.content or {}).values())
        )
        check_copies(self._settings, name, has_copies)
        channels = self._channels(options, template, kind)
        quick = self._runtime.catalog.quick(template) if template else None
        needs_own = not all(self._settings.has_channel(each, None) for each in channels)
        plan = _Plan(
            _MANNER(request), template, name, request.priority or kind.priority, options, channels, quick, needs_own
        )
        if template:  # Literal contents may be equal and yet differ, as 1 does from true.
            self._plans[request.template] = plan
        return plan

    def _user(self, request: SendRequest) -> tuple[User | None, NamedUser | None]:
        """The user as they will be, and the changes that make them so."""
        given = request.user
        if given is None:
            if not request.to:
                raise Invalid("Give a `user`, or addresses in `to`. Or give `topics`.")
            return None, None
        if isinstance(given, NamedUser):
            changes = copy(given)  # A request may be drafted again, and its fingerprint must be of it as it came.
            changes.id = user_id = parse_user_id(given.id, "user.id")
            profiles.parse_changes(self._settings, changes, "user.")
            return profiles.changed(self._users.get(user_id) or User.new(user_id, self._now), changes), changes
        if user := self._users.get(str(given)):
            return user, None
        detail = profiles.no_such_user(parse_user_id(given))
        raise Invalid(f"`user`: {detail} Or give `user` as an object with an `id`.", code="unknown_user")

    def _template(self, request: SendRequest) -> Template | None:
        if (request.template is None) == (request.content is None):
            raise Invalid("Give either a `template` or literal `content`, and not both. Or give a `workflow`.")
        return None if request.template is None else self._named_template(request.template)

    def _named_template(self, name: str) -> Template:
        if name not in self._templates:
            raise copy(self._unknown[name])
        return self._templates[name]

    def _kind(self, request: SendRequest, template: Template | None) -> str:
        fixed = template.document.kind if template else None
        name = self._settings.kind_name(fixed or request.kind or "default")
        if request.kind and self._settings.kind_name(request.kind) != name:
            raise Invalid(f"`kind` is {request.kind!r}, but the template's kind is {fixed!r}. Leave `kind` out.")
        check_kind(self._settings, name)
        if (digest := self._settings.kinds[name].digest) and digest.template not in self._templates:
            detail = f"The kind {name!r} is gathered into the template {digest.template!r}. Create that first."
            raise Invalid(detail, code="unknown_template")
        return name

    def _options(self, request: SendRequest, kind: Kind) -> Options:
        options = Options(channels=request.channels, collapse_key=request.collapse_key)
        if kind.digest:
            options.digest_template_id = self._templates[kind.digest.template].id
        if request.traceparent:
            options.traceparent = parse_traceparent(request.traceparent)
        if request.to:
            options.to = {channel: self._address(channel, text) for channel, text in request.to.items()}
            options.name = name_before(request.to.get("email", ""))
        if request.content is not None:
            for channel in request.content:
                profiles.check_channel(self._settings, channel, "content")
            removed: dict[str, list[str]] = {}
            options.content = {channel: literal(channel, each, removed) for channel, each in request.content.items()}
            options.removed = removed or None
        if request.attachments:
            options.attachments = _size_of(request.attachments)
        if request.send_at:
            options.send_at = _within_reach(to_instant(request.send_at), self._now)
        if (lifetime := kind.expires_in if request.expires_in is None else _lifetime(request.expires_in)) is not None:
            options.expires_at = (self._now if options.send_at is None else options.send_at) + lifetime
        return options

    def _address(self, channel: str, text: str) -> str:
        profiles.check_channel(self._settings, channel, "to", configured=True)
        if channel == INBOX:
            raise Invalid('`to.inbox`: an inbox has no address. Give a `user`, and `"channels": ["inbox"]`.')
        if channel == "push" and (channel, "") not in self._runtime.routes:
            raise Invalid("`to.push`: no provider takes a token of unknown platform. Register it as a device.")
        return profiles.parse_address(self._settings, channel, text, f"to.{channel}")

    def _channels(self, options: Options, template: Template | None, kind: Kind) -> list[str]:
        for channel in options.channels or ():
            profiles.check_channel(self._settings, channel, "channels", configured=True)
        channels = [each for each in asked_channels(options, template, kind) if each in self._settings.channels]
        if not channels:
            raise Invalid(_no_channels(options, template, kind, self._settings.channels), code="no_channels")
        if options.attachments and "email" not in channels:
            raise Invalid("`attachments` go by email, which this send does not use. Remove them.")
        return channels


@contextmanager
def forgiving(user: User | None) -> Iterator[None]:
    """A trial for `ANYONE` refuses only what would fail for everyone."""
    try:
        yield
    except RenderError as error:
        if user is not ANYONE or error.root != "user":
            raise


def parse_topics(names: Iterable[str], field: str) -> list[str]:
    return list(dict.fromkeys(parse_ids(names, field)))


def user_id_of(request: SendRequest) -> str | None:
    given = request.user
    return None if given is None else str(given.id if isinstance(given, NamedUser) else given)


def _no_channels(options: Options, template: Template | None, kind: Kind, configured: Mapping[str, object]) -> str:
    written = ", ".join(written_for(options, template)) or "nothing"
    sensitive = " A sensitive kind never goes to the inbox." if kind.sensitive else ""
    return (
        f"No channel is left to send on. The message is written for {written}; the configuration has "
        f"{', '.join(configured) or 'no channels'}; `channels` and `to` narrow those.{sensitive}"
    )


def _checked_size(data: dict[str, object]) -> int:
    if not RESERVED.isdisjoint(data):
        name = min(RESERVED.intersection(data))
        raise Invalid(f"`data.{name}` is a name that every template has already. Call it something else.")
    encoded = _encode(data)
    if len(encoded) > MAX_DATA:
        raise TooLarge(f"`data` is over {MAX_DATA // 1024} KB. Send only what the template prints.")
    if encoded.count(b"{") + encoded.count(b"[") > MAX_DEPTH:
        check_depth(data, "data")
    return len(encoded)


def _size_of(attachments: list[Attachment]) -> int:
    size = sum(len(each.content_base64) for each in attachments)
    if size > MAX_ATTACHMENTS:
        raise TooLarge(f"`attachments` are over {MAX_ATTACHMENTS // 2**20} MB in all. Send a link instead.")
    return max(1, size)


def _within_reach(send_at: Instant, now: Instant) -> Instant:
    if not 0 < send_at <= now + FURTHEST:
        raise Invalid("`send_at` must lie between 1970 and ten years from now.")
    return send_at


def _lifetime(given: str | float) -> int:
    try:
        lifetime = Duration.parse(given) if isinstance(given, str) and not given.isdecimal() else float(given) * SECOND
    except ValueError as error:
        raise Invalid(f"`expires_in`: {error}, or give a number of seconds.") from None
    if not (isfinite(lifetime) and 1 <= lifetime <= FURTHEST):
        raise Invalid("`expires_in` must be longer than zero, and at most ten years.")
    return round(lifetime)
