"""Reads a mail that came back to the return path: a bounce, a complaint, or neither, as an auto-reply is.

The standard reports are read with the stdlib's parser, since their codes say whether the address is at fault.
flufl.bounce knows the layouts of servers that write prose instead.
"""

import logging
import re
from collections.abc import Iterator
from email import message_from_string
from email.message import Message
from email.utils import parseaddr

from tidings.model.messages import Receipt
from tidings.providers.email.smtp_replies import sort_bounce

READ = 256 * 1024  # A report comes first. What follows is our own mail, sent back.
MAX_RECIPIENTS = 100

_COMPLAINTS = ("abuse", "fraud", "virus", "other")  # Not `not-spam` or `auth-failure`, where nobody objects.
_FROM_A_SERVER = re.compile(r"mailer.?daemon|postmaster|mail delivery|^\s*(<>)?\s*$", re.IGNORECASE)
_ABOUT_A_DELAY = re.compile(r"\b(delay|warning|still being retried)", re.IGNORECASE)
_LONGEST_WORDS = 600

# Its log lines can quote the mail.
logging.getLogger("flufl.bounce").propagate = False
logging.getLogger("flufl.bounce").addHandler(logging.NullHandler())


def read_report(raw: bytes) -> list[Receipt]:
    """What it says of each recipient. The receipts name no delivery yet."""
    # The parser knows the first type's blocks of fields, but not those of its international twin (RFC 6533).
    text = raw.decode(errors="replace").replace("message/global-delivery-status", "message/delivery-status")
    try:
        return _receipts(message_from_string(text.replace("\r\n", "\n")))[:MAX_RECIPIENTS]
    except RecursionError:  # Parts within parts, deeper than any mail server makes them.
        return []


def _receipts(mail: Message) -> list[Receipt]:
    parts = list(_own_parts(mail))
    if statuses := _blocks(parts, "message/delivery-status"):
        return [_failure(each) for each in statuses if _field(each, "Action").lower().startswith(("fail", "error"))]
    if feedback := _blocks(parts, "message/feedback-report"):
        kind = _field(feedback[0], "Feedback-Type").lower()
        address = _address(feedback[0], "Original-Rcpt-To")
        return [Receipt(event="complained", address=address, detail=kind)] if kind in _COMPLAINTS else []
    is_from_a_server = "X-Failed-Recipients" in mail or _FROM_A_SERVER.search(_field(mail, "From"))
    is_delay = "X-Failed-Recipients" not in mail and _ABOUT_A_DELAY.search(_field(mail, "Subject"))
    return _failures_in_prose(mail, parts) if is_from_a_server and not is_delay else []


def _own_parts(mail: Message) -> Iterator[Message]:
    """Not those of a mail that it encloses, which may be an old bounce that someone forwards."""
    if mail.get_content_maintype() == "multipart":
        for part in _children(mail):
            yield from _own_parts(part)
    else:
        yield mail


def _blocks(parts: list[Message], content_type: str) -> list[Message]:
    return [block for part in parts if part.get_content_type() == content_type for block in _children(part)]


def _children(part: Message) -> list[Message]:
    payload = part.get_payload()
    return [each for each in payload if isinstance(each, Message)] if isinstance(payload, list) else []


def _failure(block: Message) -> Receipt:
    """RFC 3464. The final recipient may be an address that the original one forwards to."""
    status, words = _field(block, "Status"), _field(block, "Diagnostic-Code")
    address = _address(block, "Original-Recipient") or _address(block, "Final-Recipient")
    return Receipt(event=sort_bounce(status, words), address=address, detail=words or status)


def _failures_in_prose(mail: Message, parts: list[Message]) -> list[Receipt]:
    from flufl.bounce import all_failures  # Few services ever need it.

    try:
        _, failed = all_failures(mail)
    except Exception:  # Each of its layouts assumes much, and it lets their faults through.
        return []
    addresses = sorted(each.decode(errors="replace") for each in failed if b"@" in each)[:MAX_RECIPIENTS]
    prose = next((_text(part) for part in parts if part.get_content_type() == "text/plain"), "")
    explained = {address: _words_about(address, addresses, prose) for address in addresses}
    return [Receipt(event=sort_bounce("", words), address=to, detail=words or None) for to, words in explained.items()]


def _words_about(address: str, addresses: list[str], prose: str) -> str:
    """The rest of the paragraph that names it, up to the next address that failed."""
    words = prose.partition(address)[2][:_LONGEST_WORDS].partition("\n\n")[0]
    for other in set(addresses) - {address}:
        words = words.partition(other)[0]
    return " ".join(words.split()).strip("<>: ")


def _text(part: Message) -> str:
    payload = part.get_payload(decode=True)
    return payload.decode(errors="replace") if isinstance(payload, bytes) else ""


def _address(block: Message, name: str) -> str | None:
    """It may stand after its type, as in `rfc822; ada@example.com`."""
    address = parseaddr(_field(block, name).rpartition(";")[2])[1]
    return address if "@" in address else None


def _field(block: Message, name: str) -> str:
    return " ".join(str(block.get(name, "")).split())[:_LONGEST_WORDS]
