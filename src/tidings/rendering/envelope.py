"""The fields of a mail that are not its words: who it is from, who gets a copy, and its headers."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from tidings.model.addresses import address_key, parse_email
from tidings.model.mailboxes import check_header, parse_mailbox
from tidings.model.problems import Invalid
from tidings.model.templates import Content
from tidings.rendering.errors import RenderError
from tidings.rendering.fields import one_line

MAX_COPIES = 49  # With the recipient, as many as SES and Postmark take.
MAX_HEADERS = 50


def check_envelope(content: Content, path: str, is_final: Callable[[str], bool] = bool) -> None:
    """Refuses what no provider could send. In a template's source, text with Jinja in it is not final."""
    copies, headers = content.copies, content.headers or {}
    if len(copies) > MAX_COPIES or len(headers) > MAX_HEADERS:
        raise RenderError(f"`{path}` may have {MAX_COPIES} copies and {MAX_HEADERS} headers. Remove some.")
    mailboxes = {"from": [content.sender], "reply_to": [content.reply_to], "cc": content.cc, "bcc": content.bcc}
    with _as_render_error():
        for name in headers:
            check_header(name, f"{path}.headers")
        for field, texts in mailboxes.items():
            for text in texts or ():
                if text and text.strip() and is_final(text):
                    parse_mailbox(text, f"{path}.{field}")


def settle_envelope(content: Content, path: str) -> None:
    """Once it is rendered: checks it, and leaves out copies and headers that are empty, and copies that repeat."""
    check_envelope(content, path)
    seen: set[str] = set()
    content.cc, content.bcc = _new_copies(content.cc, seen), _new_copies(content.bcc, seen)
    values = {name: one_line(value).strip() for name, value in (content.headers or {}).items()}
    content.headers = {name: value for name, value in values.items() if value} or None


def has_envelope(content: Content) -> bool:
    return bool(content.sender or content.reply_to or content.cc or content.bcc or content.headers)


def address_of(copy: str) -> str:
    """Of a copy that has been checked, in the form in which addresses are compared."""
    address = parse_mailbox(copy, "cc").address
    with suppress(Invalid):  # A mail server may take what the API would not, such as root@localhost.
        address = parse_email(address)
    return address_key("email", address)


def _new_copies(copies: list[str] | None, seen: set[str]) -> list[str] | None:
    new = []
    for copy in filter(None, (one_line(each).strip() for each in copies or ())):
        if (address := address_of(copy)) not in seen:
            seen.add(address)
            new.append(copy)
    return new or None


@contextmanager
def _as_render_error() -> Iterator[None]:
    try:
        yield
    except Invalid as problem:
        raise RenderError(problem.detail) from None
