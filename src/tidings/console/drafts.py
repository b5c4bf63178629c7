"""A template while it is being edited. Its form carries all of it: the open tab in fields, and the rest in `state`."""

import re
from collections.abc import Mapping
from typing import Any, Self, cast

import msgspec
from msgspec import Struct

from tidings.console.display import pretty_json
from tidings.model.parsing import convert, decode
from tidings.model.problems import Invalid, Problem
from tidings.model.templates import Content, TemplateDocument
from tidings.model.views import TemplateView
from tidings.rendering.fields import allowed_in, fields_of

Fields = dict[str, str]  # As typed, so `data` is JSON text that may not parse yet.

# Of each field that is not plain text.
JSON_EXAMPLES = {
    "data": '{"order": 1042}',
    "cc": '["sam@example.com"]',
    "bcc": '["sam@example.com"]',
    "headers": '{"X-Order": "1042"}',
    "actions": '[{"action": "track", "title": "Track it", "url": "/orders/1042"}]',
    "blocks": '[{"type": "section", "text": {"type": "mrkdwn", "text": "*Shipped*"}}]',
    "content_variables": '{"1": "{{ order }}"}',
}

ANY_KIND = "*"  # The choice that leaves the kind to each send.


class Draft(Struct, kw_only=True):
    name: str = ""
    kind: str = ""  # Empty until one is chosen.
    base: int = 0  # The version that was current when editing began.
    older: int = 0  # The version that it began from, if that was another.
    read_only: bool = False
    texts: dict[str, dict[str, Fields]] = {}  # By locale and channel. The locale "" is the default.
    channel: str
    locale: str = ""
    sample: str = ""
    recipient: str = ""  # Of a test.

    @classmethod
    def of(cls, shown: TemplateView, current: TemplateView) -> Self:
        texts = {
            locale: {channel: _as_typed(content) for channel, content in channels.items()}
            for locale, channels in {"": shown.channels, **shown.locales}.items()
        }
        return cls(
            name=shown.name,
            kind=shown.kind or ANY_KIND,
            base=current.version,
            older=0 if shown.version == current.version else shown.version,
            read_only=current.read_only,
            texts=texts,
            channel=next(iter(shown.channels)),
        )

    @classmethod
    def from_form(cls, form: Mapping[str, str]) -> Self:
        draft = decode(form.get("state", "").encode(), cls)
        draft.write({name: form.get(f"field.{name}", text) for name, text in draft.fields.items()})
        draft.name, draft.kind = form.get("name", draft.name).strip(), form.get("kind", draft.kind)
        draft.sample, draft.recipient = form.get("sample", draft.sample), form.get("recipient", draft.recipient).strip()
        return draft

    @property
    def fields(self) -> Fields:
        """Those of the channel and locale that are open."""
        names = allowed_in(self.channel)
        return dict.fromkeys(names, "") | self.texts.get(self.locale, {}).get(self.channel, {})

    @property
    def state(self) -> str:
        return msgspec.json.encode(self).decode()

    def has(self, locale: str, channel: str) -> bool:
        return bool(self.texts.get(locale, {}).get(channel))

    def write(self, fields: Fields) -> None:
        filled = {name: text for name, text in fields.items() if text.strip()}
        self.texts.setdefault(self.locale, {})[self.channel] = filled

    def document(self) -> TemplateDocument:
        """A channel or a locale whose fields are all empty is left out."""
        written = {
            locale: {channel: _as_meant(fields) for channel, fields in channels.items() if fields}
            for locale, channels in self.texts.items()
            if any(channels.values())
        }
        kind = None if self.kind in ("", ANY_KIND) else self.kind
        return convert({"channels": written.pop("", {}), "kind": kind, "locales": written}, TemplateDocument)

    def differs_from(self, saved: TemplateView | None) -> bool:
        if saved is None:
            return any(fields for channels in self.texts.values() for fields in channels.values())
        try:
            return self.document() != self.of(saved, saved).document()
        except Problem:
            return True


def parse_data(text: str, what: str = "The data") -> dict[str, Any]:
    try:
        return decode((text.strip() or "{}").encode(), dict[str, Any])
    except Problem:
        raise Invalid(f'{what} must be a JSON object, like `{{"order": 1042}}`. Check its quotes and commas.') from None


def _as_typed(content: Content) -> Fields:
    return {
        name: pretty_json(value) if name in JSON_EXAMPLES else str(value) for name, value in fields_of(content).items()
    }


def _as_meant(fields: Fields) -> dict[str, object]:
    return {name: _parse_field(name, text) for name, text in fields.items()}


def _parse_field(name: str, text: str) -> object:
    if name not in JSON_EXAMPLES:
        return int(text) if name == "badge" and re.fullmatch(r"[0-9]{1,9}", text) else text
    try:
        return decode(text.encode(), cast(type[object], Any))
    except Problem:
        raise Invalid(
            f"A message's `{name}` must be JSON, like `{JSON_EXAMPLES[name]}`. Check its quotes and commas."
        ) from None
