"""The rows of the one sheet of a workbook that holds the table."""

import io
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from functools import partial
from typing import IO

import msgspec

from tidings.model.problems import TooLarge, suggest
from tidings.tables import unpacking
from tidings.tables.columns import Header, Record, Vocabulary, find_header, no_header
from tidings.tables.limits import MAX_PACKING, MAX_ROW, MAX_UNPACKED, MAX_WORKBOOK, MB, BadFile, check_size

UNPACK_SECONDS = 300

_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_AS_CSV = "Save the sheet as CSV, and upload that."
_LONGEST_LINE = 8 * MAX_ROW  # JSON spells a character in up to six bytes.
_decode = msgspec.json.Decoder(tuple[int, list[str], bool]).decode


def is_workbook(file: IO[bytes]) -> bool:
    file.seek(0)
    return file.read(4) in (_ZIP, _OLD_EXCEL)


class Workbook:
    is_plain = False
    encoding = separator = None

    def __init__(self, file: IO[bytes], scratch: IO[bytes], vocabulary: Vocabulary, sheet: str | None) -> None:
        _check_packing(file)
        _unpack(file, scratch)
        self._scratch = scratch
        self.hidden: set[int] = set()  # Of the rows read so far.
        starts = self._sheets()
        if sheet is not None:
            if not (named := {name: at for name, at in starts.items() if name.lower() == sheet.lower()}):
                raise BadFile(f"`sheet`: the workbook has no sheet {sheet[:100]!r}. {suggest(sheet, starts)}")
            starts = named
        found = {name: header for name, at in starts.items() if (header := self._header(at, vocabulary))}
        if not found:
            raise no_header(vocabulary)
        if len(found) > 1:
            names = ", ".join(map(repr, list(found)[:10]))
            raise BadFile(f"Several sheets could be meant: {names}. Name one with `sheet`, or remove the others.")
        [(name, self.header)] = found.items()
        self._start = starts[name]

    def records(self) -> Iterator[Record]:
        for line, cells, is_hidden in self._from(self._start):
            check_size(line, cells)
            if is_hidden:
                self.hidden.add(line)
            yield line, cells

    def _header(self, start: int, vocabulary: Vocabulary) -> Header | None:
        return find_header(((line, cells) for line, cells, _ in self._from(start)), vocabulary)

    def _sheets(self) -> dict[str, int]:
        """Where the rows of each begin."""
        return {msgspec.json.decode(text): self._scratch.tell() for text in self._lines(0) if text.startswith(b'"')}

    def _from(self, start: int) -> Iterator[tuple[int, list[str], bool]]:
        for text in self._lines(start):
            if text.startswith(b'"'):
                return
            yield _decode(text)

    def _lines(self, start: int) -> Iterator[bytes]:
        self._scratch.seek(start)
        for text in iter(partial(self._scratch.readline, _LONGEST_LINE), b""):
            if not text.endswith(b"\n"):
                raise BadFile(f"The workbook has a row of over {MAX_ROW:,} characters. Shorten it.")
            yield text


def _check_packing(file: IO[bytes]) -> None:
    size = file.seek(0, io.SEEK_END)
    if size > MAX_WORKBOOK:
        raise TooLarge(f"The workbook is over {MAX_WORKBOOK // MB} MB. {_AS_CSV}")
    try:
        with zipfile.ZipFile(file) as archive:
            unpacked = sum(part.file_size for part in archive.infolist())
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        return  # The older format is not packed, and a damaged file is refused by the library.
    if unpacked > min(MAX_UNPACKED, max(10 * MB, size * MAX_PACKING)):
        limit = f"{MAX_PACKING} times its size, or {MAX_UNPACKED // MB} MB"
        raise TooLarge(f"The workbook unpacks to {unpacked // MB} MB, and the limit is {limit}. {_AS_CSV}")


def _unpack(file: IO[bytes], scratch: IO[bytes]) -> None:
    file.flush()
    command = [sys.executable, "-P", unpacking.__file__]
    try:
        done = subprocess.run(command, stdin=file, stdout=scratch, stderr=subprocess.DEVNULL, timeout=UNPACK_SECONDS)
    except subprocess.TimeoutExpired:
        raise TooLarge(f"The workbook takes too long to unpack. {_AS_CSV}") from None
    if done.returncode == unpacking.LOCKED:
        raise BadFile("The workbook has a password. Save it without one.")
    if done.returncode:
        raise BadFile(f"The file is not a workbook, is damaged, or has a sheet too large to unpack. {_AS_CSV}")
