"""From a provider's table in the configuration to a provider that is safe to call."""

from collections.abc import Sequence
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any
from urllib.parse import urlsplit

from msgspec.structs import fields, replace

from tidings.config import ConfigError, ProviderSettings
from tidings.model.messages import Message, Outcome, Receipt
from tidings.model.parsing import convert
from tidings.model.problems import Invalid, suggest
from tidings.providers.base import MAIL_FEATURES, Callback, Context, Provider
from tidings.providers.email import inline_images
from tidings.providers.redaction import printable, redact

GROUP = "tidings.providers"

# Each lives in the module of its type's name, which is imported only if it is used.
OURS = {
    "apns": "push.apns:Apns",
    "apprise": "chat.apprise:Apprise",
    "capture": "capture:Capture",
    "expo": "push.expo:Expo",
    "fcm": "push.fcm:Fcm",
    "http": "http.gateway:Http",
    "mailgun": "email.mailgun:Mailgun",
    "postmark": "email.postmark:Postmark",
    "resend": "email.resend:Resend",
    "sendgrid": "email.sendgrid:SendGrid",
    "ses": "email.ses:Ses",
    "slack": "chat.slack:Slack",
    "smtp": "email.smtp:Smtp",
    "sns": "sms.sns:Sns",
    "twilio": "sms.twilio:Twilio",
    "vonage": "sms.vonage:Vonage",
    "webpush": "push.webpush:WebPush",
}
_EXTRAS = {"apprise": "apprise", "botocore": "aws"}  # By the package that each brings.
_COMMON = set(ProviderSettings.__struct_fields__) - {"options"}
_MAX_REFERENCE = 255


def build_provider(context: Context) -> Provider[Any]:
    """Raises ConfigError. What the provider then reports holds no credentials, and `send` never raises."""
    where, kind = f"providers.{context.name}", context.settings.type
    try:
        adapter = _find(kind, where)
        options = _options(context.settings.options, adapter.options_type, where)
        provider = adapter(options, context)
    except ModuleNotFoundError as error:
        raise ConfigError(f"`{where}` is of type {kind}, which {_needs(error.name or '')}") from None
    except Invalid as problem:
        named = f"`{where}" in problem.detail
        raise ConfigError(problem.detail if named else f"`{where}`: {problem.detail}") from None
    _make_safe(provider)
    return provider


@cache
def poll_after(kind: str) -> int | None:
    """That of a type of provider which has been built before."""
    return _find(kind, "provider").poll_after


def _find(kind: str, where: str) -> type[Provider[Any]]:
    if kind in OURS:
        entry = EntryPoint(kind, f"tidings.providers.{OURS[kind]}", GROUP)
    elif kind in (installed := entry_points(group=GROUP)).names:
        entry = installed[kind]
    else:
        raise Invalid(f"`{where}.type` cannot be {kind!r}. {suggest(kind, {*OURS, *installed.names})}")
    adapter = entry.load()
    if not (isinstance(adapter, type) and issubclass(adapter, Provider)):
        raise Invalid(f"`{where}.type`: {entry.value} is not a subclass of tidings.providers.Provider.")
    return adapter


def _options(given: dict[str, Any], shape: Any, where: str) -> Any:
    # A misspelt common key lands among the options, whose type could not suggest the right one.
    known = {field.encode_name for field in fields(shape)}
    for key, value in given.items():
        if key not in known:
            raise Invalid(f"Unknown field `{where}.{key[:100]}`. {suggest(key, known | _COMMON)}")
        _check_urls(value, f"{where}.{key}")
    return convert(given, shape, where)


def _check_urls(value: object, field: str) -> None:
    if isinstance(value, dict):
        for key, item in value.items():
            _check_urls(item, f"{field}.{key}")
    elif isinstance(value, str) and value.startswith(("http://", "https://")):
        try:
            urlsplit(value).port  # noqa: B018 (reading it parses it)
        except ValueError:
            raise Invalid(
                f"`{field}` has a bad host or port. In a password, write / # ? and [ as %2F %23 %3F and %5B."
            ) from None


def _needs(module: str) -> str:
    if extra := _EXTRAS.get(module.partition(".")[0]):
        return f"needs an extra. Run: pip install 'tidings[{extra}]'"
    return f"needs the module {module}. Install it."


def _make_safe(provider: Provider[Any]) -> None:
    """Put one filter behind every adapter, ours or not, and leave it its own type and attributes."""
    send, receipts, poll = provider.send, provider.receipts, provider.poll
    lacking = MAIL_FEATURES - provider.mail_features

    def detail(text: str | None) -> str | None:
        return redact(text, provider.credentials()) if text else None

    async def safe_send(message: Message) -> Outcome:
        if lacking and message.channel == "email" and (lost := lacking & _features_of(message)):
            what = f"Provider {provider.context.name!r} cannot carry `{min(lost)}`"
            return Outcome("rejected", f"{what}. Remove it, or send email through a provider that can.")
        try:
            outcome = await send(message)
        except Exception as error:  # It may have sent before it failed.
            outcome = Outcome("unsure", f"The adapter failed with {type(error).__name__}: {error}")
        if outcome.detail is None and outcome.reference is None:
            return outcome
        return replace(outcome, detail=detail(outcome.detail), reference=_key(outcome.reference))

    def safe(receipt: Receipt) -> Receipt:
        receipt.detail, receipt.reference = detail(receipt.detail), _key(receipt.reference)
        receipt.delivery, receipt.address = _key(receipt.delivery), receipt.address and printable(receipt.address)
        return receipt

    async def safe_receipts(callback: Callback) -> list[Receipt]:
        return [safe(each) for each in await receipts(callback)]

    async def safe_poll(references: Sequence[str]) -> dict[str, Receipt | None] | Outcome:
        if isinstance(found := await poll(references), Outcome):
            return replace(found, detail=detail(found.detail))
        return {reference: each and safe(each) for reference, each in found.items()}

    provider.poll = safe_poll  # type: ignore[method-assign]
    provider.send = safe_send  # type: ignore[method-assign]
    provider.receipts = safe_receipts  # type: ignore[method-assign]


def _features_of(message: Message) -> set[str]:
    used = {name for name in MAIL_FEATURES - {"content_id"} if getattr(message.content, name)}
    _, attachments = inline_images.link(message.content.html, message.attachments)
    return used | {"content_id" for each in attachments if each.content_id}


def _key(text: str | None) -> str | None:
    return text and printable(text[:_MAX_REFERENCE])
