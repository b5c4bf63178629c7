"""The rows of a CSV file, whatever its encoding, separator and line ends."""

import csv
import re
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from functools import partial
from itertools import islice
from typing import IO

from tidings.tables import encodings
from tidings.tables.columns import Header, Record, Vocabulary, find_header, no_header
from tidings.tables.limits import MAX_CELL, MAX_ROW, BadFile, check_size, row_too_long

SEPARATORS = ",;\t|"
HEAD_LINES = 1000

_SAVE_AGAIN = "Give its `encoding`, or save it again as CSV in UTF-8."
_SPACE_AFTER_QUOTE = re.compile(r'" +')


class Delimited:
    hidden: frozenset[int] = frozenset()

    def __init__(self, file: IO[bytes], vocabulary: Vocabulary, encoding: str | None) -> None:
        self._file = file
        self.encoding = encodings.known(encoding) if encoding else encodings.guess(file)
        self.separator, self.header = self._find_header(vocabulary)
        self.is_plain = self._look_plain()  # Then nothing can be wrong with it as a whole.

    def _look_plain(self) -> bool:
        """Whether it decodes, and has no quote and no long line. This costs next to nothing for each row."""
        size = MAX_CELL // 2
        with self._text() as text, suppress(UnicodeError):
            blocks = iter(partial(text.read, size), "")
            return all('"' not in block and ("\n" in block or len(block) < size) for block in blocks)
        return False

    def records(self) -> Iterator[Record]:
        if self.is_plain:
            with self._text() as text:
                yield from enumerate(csv.reader(text, delimiter=self.separator), start=1)
            return
        with closing(self._lines()) as lines:
            yield from _split(lines, self.separator)

    def _find_header(self, vocabulary: Vocabulary) -> tuple[str, Header]:
        with closing(self._lines()) as lines:
            head = list(_head(lines))
        found: dict[str, Header] = {}
        for separator in SEPARATORS:
            if header := find_header(_leniently(head, separator), vocabulary):
                found[separator] = header
        if not found:
            if any("\0" in line for line in head):
                raise BadFile(f"The file is not text, or is UTF-16 without a byte-order mark. {_SAVE_AGAIN}")
            raise no_header(vocabulary)
        return max(found.items(), key=lambda pair: pair[1].likelihood)

    def _lines(self) -> Generator[str, None, None]:
        number = 0
        try:
            with self._text() as text:
                for number, line in enumerate(iter(partial(text.readline, MAX_ROW + 1), ""), start=1):
                    if len(line) > MAX_ROW:
                        raise row_too_long(number)
                    yield line
        except UnicodeError:
            cause = f"is not in {self.encoding}, or changes its encoding somewhere after line {number}"
            raise BadFile(f"The file {cause}. {_SAVE_AGAIN}") from None

    def _text(self) -> IO[str]:
        self._file.flush()
        codec = "utf-8-sig" if self.encoding == "utf-8" else self.encoding
        text = open(self._file.fileno(), encoding=codec, closefd=False)  # noqa: SIM115
        text.seek(0)
        return text


def _head(lines: Iterator[str]) -> Iterator[str]:
    size = 0
    for line in islice(lines, HEAD_LINES):
        yield line
        if (size := size + len(line)) > 5 * MAX_ROW:
            return


def _leniently(lines: list[str], separator: str) -> Iterator[Record]:
    """A wrong separator, or a fault further down, only ends the search for the header."""
    reader, line = csv.reader(lines, delimiter=separator, skipinitialspace=True), 1
    with suppress(csv.Error):
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1


def _split(lines: Iterator[str], separator: str) -> Iterator[Record]:
    raw: list[str] = []  # The lines of the row being read.
    line = 1

    def remembering() -> Iterator[str]:
        size = 0
        for text in lines:
            size = size + len(text) if raw else len(text)
            if size > MAX_ROW:
                raise csv.Error
            raw.append(text)
            yield text

    try:
        for cells in csv.reader(remembering(), delimiter=separator, skipinitialspace=True):
            if len(raw) > 1:
                _check_quotes(raw, separator)
            if len(raw) > 1 or len(raw[0]) > MAX_CELL:
                check_size(line, cells)
            yield line, cells
            line += len(raw)
            raw.clear()
    except csv.Error:
        if len(raw) == 1:
            raise BadFile(f"Line {line} has a cell of over {MAX_CELL:,} characters. Shorten it.") from None
        detail = f'Line {line} opens a quote (") that is not closed, so the rows after it cannot be told apart.'
        raise BadFile(f"{detail} Close it, and double any quote inside a cell.") from None


def _check_quotes(raw: list[str], separator: str) -> None:
    """A stray quote swallows every row up to the next one. A real cell of several lines ends at a separator."""
    lines = (_SPACE_AFTER_QUOTE.sub('"', text) for text in raw)
    list(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))
