"""A program that turns the workbook on its input into lines of JSON: each sheet's name, and then its rows.

The library holds a whole sheet in memory, empty cells included, and aborts where it cannot. So it runs in a
process of its own, under a limit, and imports nothing of ours so as to start quickly.
"""

import resource
import sys
from contextlib import suppress
from datetime import datetime

import msgspec
from python_calamine import CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

MAX_MEMORY = 2 * 2**30
MAX_OUTPUT = 2 * 2**30
LOCKED = 3  # The exit status for a workbook with a password.
EXACT = 1e15  # A spreadsheet keeps 15 digits of a number.


def as_text(value: object) -> str:
    if isinstance(value, str):
        return value.replace("\r\n", "\n")
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return f"{value:.15G}" if abs(value) >= EXACT else f"{value:.15g}"
    return value.isoformat(" ") if isinstance(value, datetime) else str(value)


def unpack() -> None:
    sys.stdin.buffer.seek(0)
    book, write = CalamineWorkbook.from_filelike(sys.stdin.buffer), sys.stdout.buffer.write
    for sheet in book.sheets_metadata:
        if sheet.typ != SheetTypeEnum.WorkSheet or sheet.visible != SheetVisibleEnum.Visible:
            continue
        write(msgspec.json.encode(sheet.name) + b"\n")
        found = book.get_sheet_by_name(sheet.name)
        for line, row in enumerate(found.iter_rows() if found.start else (), start=1):
            if row.count("") < len(row):
                write(msgspec.json.encode((line, [as_text(value) for value in row])) + b"\n")


if __name__ == "__main__":
    for limit, size in (resource.RLIMIT_CORE, 0), (resource.RLIMIT_FSIZE, MAX_OUTPUT), (resource.RLIMIT_AS, MAX_MEMORY):
        with suppress(ValueError, OSError):  # A lower limit is in force, or the system has no such limit.
            resource.setrlimit(limit, (size, size))
    try:
        unpack()
    except PasswordError:
        sys.exit(LOCKED)
