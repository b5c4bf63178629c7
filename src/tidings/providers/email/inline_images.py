"""Finds the attachments that a mail's HTML shows by `cid:` (RFC 2392)."""

import re
from html import unescape
from urllib.parse import unquote

from msgspec import UNSET
from msgspec.structs import replace

from tidings.model.messages import Attachment

# In quotes, where a file's name may have spaces; or bare, as an attribute's value or inside url().
_REFERENCE = re.compile(r"""(?<=["'])cid:([^"'<>]{1,2000})|(?<=[=(;])cid:([^\s"'<>)&]{1,2000})""", re.IGNORECASE)
_FIT_FOR_AN_ID = re.compile(r"[A-Za-z0-9_.@-]{1,200}")


def link(html: str | None, attachments: list[Attachment]) -> tuple[str | None, list[Attachment]]:
    """Afterwards those that are shown have a `content_id`, and the HTML goes by it.

    The others have none, even if they were given one: mail programs would hide them altogether.
    """
    numbered = list(enumerate(attachments))[::-1]  # The first of a name wins.
    by_id = {each.content_id.strip("<>"): number for number, each in numbered if each.content_id}
    by_name = {each.filename: number for number, each in numbered} | by_id
    ids: dict[int, str] = {}

    def to_id(reference: re.Match[str]) -> str:
        written = unescape(reference[1] or reference[2]).strip()
        name = written if written in by_name else unquote(written)
        if (number := by_name.get(name)) is None:
            return reference[0]
        return "cid:" + ids.setdefault(number, name if _FIT_FOR_AN_ID.fullmatch(name) else f"part{number}@tidings")

    html = html and _REFERENCE.sub(to_id, html)
    return html, [replace(each, content_id=ids.get(number, UNSET)) for number, each in enumerate(attachments)]
