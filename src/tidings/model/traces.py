"""W3C Trace Context, as far as keeping a caller's place in a trace needs it."""

import re

_TRACEPARENT = re.compile(r"(?!ff)[0-9a-f]{2}-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}(?=-|\Z)")


def parse_traceparent(text: str) -> str | None:
    """A malformed one is ignored, as the standard asks: tracing must never cost a message."""
    match = _TRACEPARENT.match(text)
    return match[0] if match else None
