"""A template while it is being edited. The form carries all of it, so the server keeps nothing until it is saved."""

from typing import Any, Self

import msgspec
from msgspec import Struct

from tidings.console.display import pretty_json
from tidings.model.parsing import convert, decode
from tidings.model.problems import Invalid, Problem
from tidings.model.templates import Content, TemplateDocument
from tidings.model.views import TemplateView
from tidings.rendering.fields import fields_of

Fields = dict[str, str]  # As typed, so `data` is JSON text that may not parse yet.

_EDITED = {
    "email": ("subject", "text", "html", "from", "reply_to"),
    "sms": ("text",),
    "chat": ("text",),
    "push": ("title", "text", "data"),
    "inbox": ("title", "text", "url"),
}


class Draft(Struct, kw_only=True):
    name: str = ""
    kind: str = ""
    base: int = 0  # The version that was current when editing began.
    read_only: bool = False
    texts: dict[str, dict[str, Fields]] = {}  # By locale and channel. The locale "" is the default.
    channel: str
    locale: str = ""

    @classmethod
    def of(cls, shown: TemplateView, current: TemplateView) -> Self:
        texts = {
            locale: {channel: _as_typed(content) for channel, content in channels.items()}
            for locale, channels in {"": shown.channels, **shown.locales}.items()
        }
        return cls(
            name=shown.name,
            kind=shown.kind or "",
            base=current.version,
            read_only=current.read_only,
            texts=texts,
            channel=next(iter(shown.channels)),
        )

    @property
    def fields(self) -> Fields:
        """Those of the channel and locale that are open."""
        names = _EDITED.get(self.channel, Content.__struct_encode_fields__)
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
        return convert(
            {"channels": written.pop("", {}), "kind": self.kind or None, "locales": written}, TemplateDocument
        )


def parse_data(text: str, what: str = "The data") -> dict[str, Any]:
    try:
        return decode((text.strip() or "{}").encode(), dict[str, Any])
    except Problem:
        raise Invalid(f'{what} must be a JSON object, like `{{"order": 1042}}`. Check its quotes and commas.') from None


def _as_typed(content: Content) -> Fields:
    return {name: pretty_json(value) if name == "data" else value for name, value in fields_of(content).items()}


def _as_meant(fields: Fields) -> dict[str, object]:
    return {name: parse_data(text, "A message's data") if name == "data" else text for name, text in fields.items()}
