"""Which fields each channel has, and how much each may hold."""

import re
from collections.abc import Callable
from typing import Any

from msgspec.structs import astuple

from tidings.model.addresses import WHATSAPP
from tidings.model.problems import suggest
from tidings.model.templates import Content
from tidings.rendering.errors import RenderError

MAX_BODY = 1_000_000
MAX_LINE = 8_192
MAX_DATA_STRING = 65_536

# From the name that people write to the attribute of `Content`.
ATTRIBUTES = dict(zip(Content.__struct_encode_fields__, Content.__struct_fields__, strict=True))
ONE_LINE = frozenset({"subject", "title", "subtitle", "from", "reply_to", "thread"})
COPIES = ("cc", "bcc")
# These need not be text. Each string inside them is rendered.
NESTED = ("data", "headers", *COPIES, "badge", "actions", "blocks", "content_variables")

_LIMITS = {"text": MAX_BODY, "html": MAX_BODY}
_GENERAL = ("subject", "title", "text", "html", "url", "from", "reply_to", "data")
_ALLOWED = {
    "email": ("subject", "text", "html", "from", "reply_to", "cc", "bcc", "headers", "thread"),
    "sms": ("text", "from"),
    "chat": ("text", "blocks", "thread"),
    "push": ("title", "text", "url", "data", "subtitle", "image", "sound", "badge", "android_channel", "actions"),
    "inbox": ("title", "text", "url"),
    WHATSAPP: ("content_sid", "content_variables", *_GENERAL),
}
_OF_OTHER_CHANNELS = (*_GENERAL, "blocks", "thread")
# One field of each group must be there. By default, any one of the general ones.
_NEEDED: dict[str, list[tuple[str, ...]]] = {
    "email": [("subject",), ("text", "html")],
    "sms": [("text",)],
    "chat": [("text",)],
    "push": [("title", "text", "data", "badge", "sound")],
    "inbox": [("title", "text")],
    WHATSAPP: [("content_sid", *_GENERAL)],
}
_BREAKS = re.compile(r"[\r\n\v\f\x1c-\x1e\x85\u2028\u2029]")


def fields_of(content: Content) -> dict[str, Any]:
    return {name: value for name, value in zip(ATTRIBUTES, astuple(content), strict=True) if value is not None}


def allowed_in(channel: str) -> tuple[str, ...]:
    return _ALLOWED.get(channel, _OF_OTHER_CHANNELS)


def check_fields(channel: str, content: Content, where: str) -> None:
    given = fields_of(content)
    allowed = allowed_in(channel)
    for name in given:
        if name not in allowed:
            raise RenderError(f"`{where}.{name}` is not a field of {channel}. {suggest(name, allowed)}")
    filled = {
        name for name, value in given.items() if (value.strip() if isinstance(value, str) else value or value == 0)
    }
    for group in _NEEDED.get(channel, [_GENERAL]):
        if filled.isdisjoint(group):
            names = " or ".join(f"`{name}`" for name in group)
            raise RenderError(f"`{where}` has no {names}. Add it.")


def limit_of(field: str) -> int:
    return _LIMITS.get(field) or (MAX_DATA_STRING if field.startswith("data") else MAX_LINE)


def check_length(text: str, limit: int, where: str) -> None:
    if len(text) > limit:
        raise too_long(text, limit, where)


def too_long(text: str, limit: int, where: str) -> RenderError:
    return RenderError(f"{where} has {len(text):,} characters. Shorten it to {limit:,} or fewer.")


def one_line(text: str) -> str:
    if text.isprintable():
        return text
    return " ".join(filter(None, (line.strip() for line in _BREAKS.split(text))))


def strings_of(content: Content) -> list[tuple[str, str]]:
    """Each piece of text with its path, such as `subject` or `data.links[0]`."""
    found: list[tuple[str, str]] = []
    for name, value in fields_of(content).items():
        map_strings(value, name, lambda path, text: found.append((path, text)))
    return found


def map_strings(value: Any, path: str, change: Callable[[str, str], object]) -> Any:
    if isinstance(value, dict):
        return {key: map_strings(item, f"{path}.{key}", change) for key, item in value.items()}
    if isinstance(value, list):
        return [map_strings(item, f"{path}[{index}]", change) for index, item in enumerate(value)]
    return change(path, value) if isinstance(value, str) else value
