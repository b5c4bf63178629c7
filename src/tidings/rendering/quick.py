"""Short templates that only fill in blanks. Compiling and rendering one take next to no time, and can hardly fail."""

from collections.abc import Mapping
from typing import Any, Self

from tidings.model.templates import Content, Template
from tidings.rendering import fields
from tidings.rendering.options import has_options
from tidings.rendering.simple_template import LONGEST_NUMBER, MAX_BLANKS, Path, SimpleTemplate

LENGTH = 4096
SHORT_VALUE = (fields.MAX_LINE - LENGTH) // MAX_BLANKS  # So many fit the smallest field.

_ALWAYS_THERE = {("unsubscribe_url", None), ("count", None)}


class Quick:
    def __init__(self, template: Template, paths: set[Path]) -> None:
        self.template_id = template.id
        paths = paths - _ALWAYS_THERE
        self._names = [name for name, key in paths if key is None]
        self._paths = [(name, key) for name, key in paths if key is not None]

    @classmethod
    def of(cls, template: Template) -> Self | None:
        versions = (template.document.channels, *template.document.locales.values())
        contents = [each for channels in versions for each in channels.values()]
        if any(each.html is not None or each.data is not None or _has_varying_envelope(each) for each in contents):
            return None
        if any(has_options(*each) for channels in versions for each in channels.items()):
            return None
        sources = [text for each in contents for _, text in fields.strings_of(each)]
        if sum(map(len, sources)) > LENGTH:
            return None
        parsed = [simple for source in sources if (simple := SimpleTemplate.of(source))]
        return cls(template, {path for each in parsed for path in each.paths}) if len(parsed) == len(sources) else None

    def surely_renders(self, data: Mapping[str, Any], profile: object) -> bool:
        """In every language. If not, only rendering it can tell."""
        values = list(map(data.get, self._names))
        for name, key in self._paths:
            if name == "user":
                values.append(getattr(profile, key, None))
            else:
                values.append(owner.get(key) if type(owner := data.get(name)) is dict else None)
        for value in values:
            if type(value) is str:
                if len(value) > SHORT_VALUE:
                    return False
            elif not isinstance(value, int | float) or abs(value) > LONGEST_NUMBER:
                return False
        return True


def _has_varying_envelope(content: Content) -> bool:
    """Not every short value is an address."""
    return bool(content.copies) or "{" in f"{content.sender}{content.reply_to}"
