"""The fields of a push, a text or a chat message that are not its words, such as a badge or a sender."""

import re
from typing import Any

from msgspec.structs import replace

from tidings.model.addresses import WHATSAPP, parse_phone
from tidings.model.problems import Invalid, suggest
from tidings.model.templates import Content
from tidings.rendering import blocks, fields
from tidings.rendering.errors import RenderError

MAX_BADGE = 999_999
MAX_ACTIONS = 10
FROM_A_PHONE = ("sms", WHATSAPP)  # The channels whose `from` is no email address.

_OPTIONS = {
    "push": ("url", "subtitle", "image", "sound", "badge", "android_channel", "actions"),
    "sms": ("from",),
    WHATSAPP: ("content_sid", "content_variables"),
}
_OF_ACTIONS = ("action", "title", "url", "icon")
_SENDER_ID = re.compile(r"[0-9]{3,8}|(?=.*[A-Za-z])[A-Za-z0-9 &+._-]{1,11}")  # A short code, or a name.
_CONTENT_SID = re.compile(r"HX[0-9a-fA-F]{32}")


def has_options(channel: str, content: Content) -> bool:
    return bool(content.blocks) or any(
        getattr(content, fields.ATTRIBUTES[name]) is not None for name in _OPTIONS.get(channel, ())
    )


def check_options(channel: str, source: Content, path: str) -> None:
    """Refuses what a template gets wrong whatever its data. Text with Jinja in it waits until it is rendered."""
    blocks.check_blocks(source.blocks or [], f"{path}.blocks")
    _check_actions(source.actions or [], f"{path}.actions")
    if source.content_variables and not source.content_sid:
        raise RenderError(f"`{path}.content_variables` fills in an approved template. Name that in `content_sid`.")
    given = fields.fields_of(source)
    varying = [name for name, value in given.items() if isinstance(value, str) and "{" in value]
    unset: dict[str, Any] = {fields.ATTRIBUTES[name]: None for name in (*varying, "blocks")}
    settle_options(channel, replace(source, **unset), path)


def settle_options(channel: str, content: Content, path: str) -> None:
    """Once it is rendered: checks them, and leaves out those that came out empty."""
    for name in _OPTIONS.get(channel, ()):
        if isinstance(value := getattr(content, fields.ATTRIBUTES[name]), str):
            setattr(content, fields.ATTRIBUTES[name], fields.one_line(value).strip() or None)
    blocks.stop_guessing(content.blocks or [])
    if content.badge is not None:
        content.badge = _badge(str(content.badge), f"{path}.badge")
    if content.image and not content.image.lower().startswith(("https://", "http://")):
        raise RenderError(f"`{path}.image` must be a URL that devices can fetch, like https://example.com/a.jpg.")
    if content.actions:
        filled = [{name: text.strip() for name, text in each.items() if text.strip()} for each in content.actions]
        content.actions = [each for each in filled if "action" in each and "title" in each] or None
    if channel == "sms" and content.sender:
        content.sender = _sender(content.sender, f"{path}.from")
    if content.content_sid and not _CONTENT_SID.fullmatch(content.content_sid):
        raise RenderError(f"`{path}.content_sid` must be HX and 32 more characters. Copy it from Twilio's console.")


def _check_actions(actions: list[dict[str, str]], path: str) -> None:
    if len(actions) > MAX_ACTIONS:
        raise RenderError(f"`{path}` may have {MAX_ACTIONS} actions, and most browsers show two. Remove some.")
    for index, action in enumerate(actions):
        for name in sorted(action.keys() - _OF_ACTIONS):
            raise RenderError(f"Unknown field `{path}[{index}].{name[:100]}`. {suggest(name, _OF_ACTIONS)}")
        for name in sorted({"action", "title"} - action.keys()):
            raise RenderError(f"`{path}[{index}].{name}` is missing. Add it.")


def _badge(text: str, field: str) -> int:
    if text.isascii() and text.isdigit() and len(text) <= len(str(MAX_BADGE)):
        return int(text)
    raise RenderError(f"`{field}` must be a whole number from 0 to {MAX_BADGE:,}.")


def _sender(text: str, field: str) -> str:
    if _SENDER_ID.fullmatch(text):
        return text
    try:
        return parse_phone(text, None, field)
    except Invalid:
        raise RenderError(
            f"`{field}` must be a number like +12025550100, a short code, or a name of up to 11 letters and digits."
        ) from None
