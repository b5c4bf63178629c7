"""Groups failures by cause: their error, without what differs from one message to the next.

Times, addresses and request ids are left out. Error codes stay, and are told from ids by their look and their label.
"""

import re
from typing import NamedTuple

from tidings.model.ids import digest

MAX_ERROR = 2000

_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}"
_DAY = rf"\d\d?[ /-]{_MONTH}[ /-]\d{{4}}|{_MONTH}\ {{1,2}}\d\d?(?:,\ \d{{4}})?\b"
_TIME = re.compile(
    rf"""\b(?:
        (?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),?\ )?(?:{_DAY})
        | \d{{4}}[-/]\d\d[-/]\d\d(?:T(?=\d))? | \d\d?/\d\d?/\d{{4}}
        | \d{{1,9}}(?:\.\d{{1,9}})?\ ?(?:ms|s|secs?|(?:milli)?seconds?|mins?|minutes?)\b
    ) | (?<![\d:])\d\d?:\d\d(?::\d\d)?(?:[.,]\d{{1,9}})?(?:Z|\ ?[+-]\d\d:?\d\d|\ [AP]M)?(?!\d)""",
    re.VERBOSE,
)
_WORD = re.compile(r"[\w+](?:[\w.+@-]*\w)?")
_IP_ADDRESS = re.compile(r"\b\d{1,3}(?:\.\d{1,3}){3}(?::\d{1,5})?\b")
_ID_LABEL = re.compile(r"(?i:id|ref|reference|request|trace|.*[_-]id)|.*[a-z]I[dD]")
_CODE_LABEL = re.compile(r".*(code|errno|error|status)", re.IGNORECASE)
_CODE = re.compile(r"0x[0-9A-Fa-f]{1,8}|[A-Z]{0,12}\d{1,9}")
_HEX = re.compile(r"[0-9A-Fa-f]+")
_GAPS = re.compile(r"…(?:[\s,:]*…)+")


class Cause(NamedTuple):
    channel: str
    provider: str
    error: str

    @property
    def id(self) -> str:
        return f"{digest(repr(tuple(self))):x}"


def cause_of(channel: str, provider: str | None, address: str | None, error: str | None) -> Cause:
    text = (error or "")[:MAX_ERROR]
    if address and len(address) > 4:  # A shorter one, such as an inbox's, may be part of any word.
        text = text.replace(address, "…")
    label = ""

    def shown(match: re.Match[str]) -> str:
        nonlocal label
        is_particular, label = _is_particular(match[0], label), match[0]
        return "…" if is_particular else match[0]

    text = _WORD.sub(shown, _TIME.sub("…", _IP_ADDRESS.sub("…", text)))
    return Cause(channel, provider or "", _GAPS.sub("…", " ".join(text.split())))


def _is_particular(word: str, label: str) -> bool:
    if "@" in word or (_ID_LABEL.fullmatch(label) and any(map(str.isdigit, word))):
        return True
    if _CODE_LABEL.fullmatch(label) and len(word) < 16:
        return False
    return any(map(_looks_random, re.split(r"[\W_]", word)))


def _looks_random(part: str) -> bool:
    if len(part) < 8 or _CODE.fullmatch(part) or not (runs := re.findall(r"\d+", part)):
        return False
    return bool(_HEX.fullmatch(part)) or len(runs) > 1 or len(part) >= 20
