"""What goes into a mail's head: mailboxes as people type them, and the names of headers."""

import re
from contextlib import suppress
from email.utils import quote, unquote
from functools import lru_cache
from typing import NamedTuple

from emval import EmailValidator

from tidings.model.mime import Header
from tidings.model.problems import Invalid

MAX_NAME = 255
MAX_HEADER_NAME = 76

_LONGEST_MAILBOX = 600
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+")
_NAMED = re.compile(r"(?P<name>.*)<(?P<address>[^<>]*)>")
_SEVERAL = re.compile(r'[^"]*@[^\s,;]*\s*[,;]')
# Looser than `parse_email`, since a sender may well be tidings@localhost.
_ADDRESS = re.compile(r'[^\s<>()\[\]\\,;:@"]{1,64}@[^\s<>()\[\]\\,;:@"]{1,255}')
_DOMAINS = EmailValidator(deliverable_address=False, allowed_special_domains=["test", "local", "invalid"])

_HEADER_NAME = re.compile(rf"[A-Za-z0-9][A-Za-z0-9_.-]{{0,{MAX_HEADER_NAME - 1}}}")
# The headers that are not a template's to set, each with what to do instead.
_OUR_HEADERS = {
    **{name: f"Use `{name.replace('-', '_')}`." for name in ("from", "to", "cc", "bcc", "reply-to", "subject")},
    **dict.fromkeys(("references", "in-reply-to"), "Use `thread`."),
    **dict.fromkeys(("list-unsubscribe", "list-unsubscribe-post"), "It is added wherever the kind can be turned off."),
    **dict.fromkeys(("date", "message-id", "auto-submitted", "mime-version"), "Remove it."),
    **dict.fromkeys(("content-type", "content-transfer-encoding", "content-disposition", "content-id"), "Remove it."),
    **dict.fromkeys(("return-path", "dkim-signature"), "It comes from the provider's settings."),
}


class Mailbox(NamedTuple):
    address: str  # ASCII, unless its local part is not.
    name: str = ""

    @property
    def domain(self) -> str:
        return _ascii_domain(self.address.rpartition("@")[2])


def one_line(text: str | None) -> str:
    return _CONTROLS.sub(" ", text).strip() if text else ""


@lru_cache(maxsize=256)
def parse_mailbox(text: str, field: str) -> Mailbox:
    """Reads a mailbox as people type it: `Tea, Inc. <hello@example.com>` needs no quotes."""
    return make_mailbox(*split_mailbox(one_line(text), field), field)


def split_mailbox(line: str, field: str) -> tuple[str, str]:
    """The address, which is not checked yet, and the name."""
    if len(line) > _LONGEST_MAILBOX:
        raise Invalid(f"`{field}` is too long. Use at most {_LONGEST_MAILBOX} characters.")
    named = _NAMED.fullmatch(line)
    if named is None:
        return line, ""
    name = named["name"].strip()
    if _SEVERAL.match(name):
        raise Invalid(f"`{field}` holds several addresses. Give one.")
    return named["address"].strip(), unquote(name) if name.startswith('"') else name


def make_mailbox(address: str, name: str, field: str) -> Mailbox:
    if _ADDRESS.fullmatch(address) and address.isprintable():
        local, _, domain = address.rpartition("@")
        if ascii_domain := _ascii_domain(domain):
            return Mailbox(f"{local}@{ascii_domain}" if local.isascii() else address, name[:MAX_NAME].strip())
    raise Invalid(f"`{field}` is not an email address. Write it like ada@example.com or Ada <ada@example.com>.")


@lru_cache(maxsize=64)
def first_mailbox(header: Header | None) -> str | None:
    """Of a written mail's header, in the form that `parse_mailbox` reads. None unless it names a true address."""
    for address, name in header.mailboxes if header else ():
        with suppress(Invalid):
            mailbox = make_mailbox(address, one_line(name), "from")
            text = f'"{quote(mailbox.name)}" <{mailbox.address}>' if mailbox.name else mailbox.address
            parse_mailbox(text, "from")
            return text
    return None


def check_header(name: str, field: str) -> None:
    """`field` is where the headers were given, such as `email.headers`."""
    if not _HEADER_NAME.fullmatch(name):
        fix = f"Use up to {MAX_HEADER_NAME} letters, digits and hyphens, like X-Order-Id."
        raise Invalid(f"`{field}`: {name[:100]!r} is not a header's name. {fix}")
    if instead := _OUR_HEADERS.get(name.lower()):
        raise Invalid(f"`{field}` cannot hold {name}, which Tidings sets itself. {instead}")


def _ascii_domain(domain: str) -> str:
    """Empty where there is no such form. The stdlib's codec would turn straße.de into another's domain."""
    if domain.isascii():
        return domain
    try:
        return str(_DOMAINS.validate_email(f"a@{domain}").ascii_domain)
    except (SyntaxError, ValueError):
        return ""
