"""A program that turns the workbook on its input into lines of JSON: each sheet's name, and then its rows.

The library holds a whole sheet in memory, empty cells included, and aborts where it cannot. So it runs in a
process of its own, under a limit.
"""

import resource
import sys
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from tidings.tables.marks import Marks, read_marks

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
    book, write = _open(), sys.stdout.buffer.write
    for sheet in book.sheets_metadata:
        if sheet.typ != SheetTypeEnum.WorkSheet or sheet.visible != SheetVisibleEnum.Visible:
            continue
        write(msgspec.json.encode(sheet.name) + b"\n")
        for row in _rows(book.get_sheet_by_name(sheet.name), read_marks(sys.stdin.buffer, sheet.name)):
            write(msgspec.json.encode(row) + b"\n")


def _open() -> CalamineWorkbook:
    sys.stdin.buffer.seek(0)
    try:
        return CalamineWorkbook.from_filelike(sys.stdin.buffer)
    except CalamineError:
        _look_for_password()
        raise


def _look_for_password() -> None:
    """The library tells a password from damage only where a file's name gives the format."""
    with TemporaryDirectory() as folder:
        for suffix in ("xlsx", "xls", "ods"):
            (link := Path(folder, f"book.{suffix}")).symlink_to("/dev/stdin")
            try:
                CalamineWorkbook.from_path(link)
            except PasswordError:
                raise
            except CalamineError:
                continue


def _rows(sheet: CalamineSheet, marks: Marks) -> Iterator[tuple[int, list[str], bool]]:
    if not sheet.start:
        return
    for line, row in enumerate(sheet.iter_rows(), start=1):
        if row.count("") == len(row):
            continue
        cells = [as_text(value) for value in row]
        for column, error in marks.errors.get(line, {}).items():
            if 0 <= (index := column - sheet.start[1]) < len(cells):
                cells[index] = error
        yield line, cells, line in marks.hidden


if __name__ == "__main__":
    for limit, size in (resource.RLIMIT_CORE, 0), (resource.RLIMIT_FSIZE, MAX_OUTPUT), (resource.RLIMIT_AS, MAX_MEMORY):
        with suppress(ValueError, OSError):  # A lower limit is in force, or the system has no such limit.
            resource.setrlimit(limit, (size, size))
    try:
        unpack()
    except PasswordError:
        sys.exit(LOCKED)
