"""Which encoding a file is in."""

import codecs
import re
from typing import IO

import chardet

from tidings.tables.limits import MAX_ROW, BadFile

BLOCK = 2**18

# Those that spreadsheets and exports are saved in. Among all that the library knows, a short list gets a rare one.
LIKELY = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-32", "mac-roman", "iso8859-1", "iso8859-2", "iso8859-9", "koi8-r"),
    *(f"cp{page}" for page in (874, 932, 949, *range(1250, 1259))),
    *("gb18030", "big5", "euc-jp"),
)
_NOT_FOR_FILES = ("idna", "punycode", "raw-unicode-escape", "undefined", "unicode-escape", "utf-7")


def guess(file: IO[bytes]) -> str:
    found = chardet.detect(_sample(file), include_encodings=LIKELY, prefer_superset=True, no_match_encoding=None)
    if found["encoding"] is None:
        raise BadFile("The file is not text in a common encoding. Save it as CSV in UTF-8, or give its `encoding`.")
    return known(found["encoding"])


def known(name: str) -> str:
    """The one name by which replies call it."""
    try:
        "".encode(name)
        codec = codecs.lookup(name).name
    except (LookupError, ValueError):
        codec = None
    if codec is None or codec in _NOT_FOR_FILES:
        raise BadFile(f"`encoding`: {name[:100]!r} is not known. Write it like utf-8, windows-1250 or shift_jis.")
    return re.sub("^cp(?=125)", "windows-", codec.removesuffix("-sig"))


def _sample(file: IO[bytes]) -> bytes:
    """The first lines that are not ASCII. The library weighs only the start of what it is given, and 3,000 rows
    with a few Polish names were misread 10 times of 10 when whole, and never when sampled like this."""
    file.seek(0)
    sample = b""
    while len(sample) < chardet.DEFAULT_MAX_BYTES and (block := file.read(BLOCK) + file.readline(MAX_ROW)):
        if not block.isascii():
            sample += b"".join(line for line in block.splitlines(keepends=True) if not line.isascii())
    return sample
