"""Whose fault an SMTP refusal is, by the step that it answered and its enhanced code (RFC 3463)."""

import re
from typing import Literal

from tidings.model.messages import ReceiptEvent, Verdict

# "connect" runs from the greeting to the end of AUTH; "message" is the answer to the final dot.
Step = Literal["connect", "MAIL", "RCPT", "DATA", "message"]

_ENHANCED = re.compile(r"#?[245]\.(\d{1,3}\.\d{1,3})\b")
_ENHANCED_INSIDE = re.compile(r"(?<![\d.])[45]\.\d{1,3}\.\d{1,3}(?!\.?\d)")  # And not a part of an IP address.
_NO_SUCH_RECIPIENT = {"1.1", "1.2", "1.3", "1.6", "1.10"}
_TOO_BIG_OR_UNFIT = {"2.3", "3.4", "6.7"}
# The sender's address, the server's set-up, a daily quota, and failed SPF, DKIM, DMARC or send-as checks.
_OURS = {"1.7", "1.8", "3.5", "4.5", "7.8", "7.23", "7.25", "7.26", "7.27", "7.60"}
# Microsoft 365 has stopped our mailbox or our tenant from sending.
_OURS |= {"1.90", "2.251", "2.252", "2.253", "2.254", "2.255", "7.232", "7.233", "7.705", "7.708", "7.750"}
_CLOSED_TO_OUTSIDERS = {"7.133", "7.134", "7.135", "7.136"}  # Exchange words these as if we had not logged in.

# Some causes have no code of their own. Postfix and Exim also hold back their word on the sender until RCPT.
_SAYS_OURS = re.compile(
    r"sender (address rejected|blocked|denied|verify failed|identity)|address is not verified|credits exceeded"
    r"|relay(ing| access)? (denied|not permitted)|authentication (failed|required)|client host|helo command"
    r"|sending (quota|limit)|exceeded your [\w ]{0,30}(quota|limit)"
    # Microsoft 365 keeps a copy of what we send, so the mailbox that is full may be our own.
    r"|SubmissionQuotaExceeded|OutboundSpam|SendAsDenied|^5\.2\.2 .{0,200}STOREDRV(?!\.Deliver)",
    re.IGNORECASE,
)
_SAYS_SLOW_DOWN = re.compile(
    r"throttl|rate.?limit|too (many|much) (conn|concurrent|mess|mail)|concurrent conn", re.IGNORECASE
)
# For bounces from servers that give no enhanced code.
_SAYS_NO_SUCH_RECIPIENT = re.compile(
    r"(user|recipient) unknown|unknown (user|recipient)|no such (user|mailbox|recipient)|no mailbox here", re.IGNORECASE
)
_SAYS_MAILBOX_UNFIT = re.compile(
    r"mailbox (is )?(full|unavailable|disabled)|over quota|unrouteable address|retry timeout exceeded", re.IGNORECASE
)
_SAYS_SPENT = re.compile(r"(this|per|one|single) (session|connection)", re.IGNORECASE)


def sort_reply(step: Step, code: int, text: str, blames_recipient: bool = False) -> Verdict:
    if blames_recipient and "address is not verified" in text:  # The sandbox of Amazon SES.
        return "restricted"
    text = _without_addresses(text)
    enhanced = match[1] if (match := _ENHANCED.match(text)) else ""
    if 500 <= code < 600:
        return _permanent(step, code, enhanced, text)
    if 400 <= code < 500:
        return _transient(step, code, enhanced, text)
    return "unsure" if step == "message" else "unreachable"


def spends_connection(code: int, text: str) -> bool:
    """Whether the server wants no more mail on this connection, though it may on another."""
    return code == 421 or bool(_SAYS_SPENT.search(text))


def sort_soft_bounce(status: str) -> ReceiptEvent:
    """For a bounce that a provider does not call permanent, by its enhanced code.

    Soft bounces add up to a suppression, so a refusal of our content or of us must not be one.
    """
    return "soft_bounced" if status.startswith(("4.2.", "4.4.", "5.1.1", "5.2.1", "5.2.2", "5.4.4")) else "failed"


def sort_bounce(status: str, words: str) -> ReceiptEvent:
    """For a final failure that comes back by mail. A code in the far server's own words is more exact than `status`."""
    codes = [code for code in _ENHANCED_INSIDE.findall(f"{words} {status}") if code[2:] not in ("0.0", "5.0")]
    words = _without_addresses(words)
    if _SAYS_OURS.search(words):
        return "failed"
    if codes:
        return "bounced" if codes[0][0] == "5" and codes[0][2:] in _NO_SUCH_RECIPIENT else sort_soft_bounce(codes[0])
    if _SAYS_NO_SUCH_RECIPIENT.search(words) and not status.startswith("4"):
        return "bounced"
    return "soft_bounced" if _SAYS_MAILBOX_UNFIT.search(words) else "failed"


def _without_addresses(text: str) -> str:
    """An address may hold any of the words that we look for."""
    return " ".join(word for word in text.split() if "@" not in word)


def _permanent(step: Step, code: int, enhanced: str, text: str) -> Verdict:
    if enhanced in _CLOSED_TO_OUTSIDERS:
        return "restricted"
    if step == "connect" or code in (530, 535) or enhanced in _OURS or _SAYS_OURS.search(text):
        return "misconfigured"
    if step == "RCPT" and enhanced in _NO_SUCH_RECIPIENT:
        return "gone"
    if _SAYS_SLOW_DOWN.search(text) and not enhanced.startswith("2."):  # 5.2.x is about the recipient's mailbox.
        return "throttled"
    if enhanced in _TOO_BIG_OR_UNFIT or (code == 552 and not enhanced):
        return "rejected"
    # What a policy refuses is whatever the server was told last: the sender, the recipient or the content.
    if step == "MAIL" or (step == "DATA" and enhanced.startswith("7.")):
        return "misconfigured"
    return "restricted" if step == "RCPT" and enhanced.startswith("7.") else "rejected"


def _transient(step: Step, code: int, enhanced: str, text: str) -> Verdict:
    if step in ("RCPT", "message") and code != 421 and enhanced.startswith("2."):
        return "deferred"
    if (code == 421 and enhanced.startswith("7.")) or _SAYS_SLOW_DOWN.search(text):
        return "throttled"
    if code != 454 and _SAYS_OURS.search(text):  # 454 is a passing fault in checking our password.
        return "misconfigured"
    if step == "connect":
        return "unreachable"
    about_the_server = code == 421 or (code != 450 and enhanced.startswith("3."))
    return "deferred" if step == "RCPT" and not about_the_server else "temporary"
