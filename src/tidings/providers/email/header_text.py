"""Any text as the value of a mail's header: as it is where it can be, and else in encoded words (RFC 2047)."""

import re
from email import base64mime
from email.utils import quote

from tidings.model.mailboxes import Mailbox

_LONGEST_PLAIN = 900  # A line may hold 998 bytes, the header's name included.
# 39 bytes make an encoded word that fits a line of 76 beside its header's name. It ends between characters.
_WORD = re.compile(rb".{1,39}(?![\x80-\xbf])", re.DOTALL)
_ENDS_IN_AN_ID = re.compile(r"(.+) (<[!-;=?-~]{1,320}>)")


def is_plain(text: str) -> bool:
    # Text that looks like an encoded word is encoded too, or readers would decode it.
    return text.isascii() and len(text) <= _LONGEST_PLAIN and "=?" not in text


def format_text(text: str) -> str:
    return text if is_plain(text) else _encode_words(text)


def format_value(text: str) -> str:
    """For a header of unknown form. In `Nouveautés <news.example.com>`, as List-Id has it, programs read the end."""
    if not is_plain(text) and (named := _ENDS_IN_AN_ID.fullmatch(text)) and is_plain(named[2]):
        return f"{_encode_words(named[1])} {named[2]}"
    return format_text(text)


def format_mailbox(mailbox: Mailbox) -> str:
    if not mailbox.name:
        return mailbox.address
    name = f'"{quote(mailbox.name)}"' if is_plain(mailbox.name) else _encode_words(mailbox.name)
    return f"{name} <{mailbox.address}>"


def quote_mailbox(mailbox: Mailbox) -> str:
    """For an API that encodes the name itself. It may read a list of addresses here, so a name is always quoted."""
    return f'"{quote(mailbox.name)}" <{mailbox.address}>' if mailbox.name else mailbox.address


def fold(value: str) -> str:
    """Gives each encoded word a line. Plain text never needs a second one."""
    return value.replace("?= ", "?=\n ") if value.startswith("=?") else value


def _encode_words(text: str) -> str:
    return " ".join(base64mime.header_encode(word, "utf-8") for word in _WORD.findall(text.encode()))
