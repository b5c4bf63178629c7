"""A file as named columns and rows of text."""

import re
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from tempfile import TemporaryFile
from typing import IO, TypeVar

from tidings.tables.columns import Vocabulary, name_columns, trimmed
from tidings.tables.delimited import Delimited
from tidings.tables.workbook import Workbook, is_workbook
from tidings.tables.writing import FORMULA_STARTS

T = TypeVar("T")

# The line on which it starts, and either one cell for each column or the reason why it cannot be read.
Row = tuple[int, list[str] | str]

_ERRORS = frozenset({"#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!", "#ERROR!"})
_NEEDS_A_LOOK = re.compile("[\0\x1a#'\"\ufeff]").search
_KEPT_AS_TEXT = re.compile(rf"""="([^"]*)"|'([{re.escape(FORMULA_STARTS)}].*)""", re.DOTALL)


class Table:
    def __init__(self, source: Delimited | Workbook, vocabulary: Vocabulary) -> None:
        self._source = source
        self.columns = name_columns(source.header, vocabulary)

    def check(self) -> None:
        """Read to the end, so that what is wrong with the file as a whole is known before any row is used."""
        if not self._source.is_plain:
            deque(_taking_turns(self._source.records(), 250), maxlen=0)

    def rows(self) -> Iterator[Row]:
        """Every data row. Titles, empty rows and repeats of the header are left out."""
        header, width = self._source.header, len(self.columns)
        for line, raw in _taking_turns(self._source.records(), 100):
            cells = [*map(str.strip, raw)]
            text = "".join(cells)
            if not text or line <= header.line:
                continue
            if len(cells) == width and not _NEEDS_A_LOOK(text):
                if cells != header.cells:
                    yield line, cells
            elif (cells := trimmed([_plain(cell) for cell in cells])) and cells != header.cells:
                yield line, self._fault(cells) or cells + [""] * (width - len(cells))

    def _fault(self, cells: list[str]) -> str | None:
        if len(cells) > len(self.columns):
            counts = f"The row has {len(cells)} cells, and the header {len(self.columns)}."
            return f"{counts} Put quotes around a cell that holds the separator, or give the column a name."
        for name, cell in zip(self.columns, cells, strict=False):
            if name and "\0" in cell:
                return f"`{name}` holds a NUL character. Remove it."
            if name and cell in _ERRORS:
                return f"`{name}` holds the spreadsheet error {cell}. Mend its formula, or empty the cell."
        return None


@contextmanager
def open_table(file: IO[bytes], vocabulary: Vocabulary, sheet: str | None = None) -> Iterator[Table]:
    """Raises a Problem if the file as a whole cannot be read with certainty. It blocks while it reads."""
    with TemporaryFile() as scratch:
        source = Workbook(file, scratch, vocabulary, sheet) if is_workbook(file) else Delimited(file, vocabulary)
        table = Table(source, vocabulary)
        table.check()
        yield table


def _plain(cell: str) -> str:
    """Without the marks that joined files carry, or the wrapping that keeps a cell text in a spreadsheet."""
    cell = cell.strip("\ufeff\x1a")
    match = _KEPT_AS_TEXT.fullmatch(cell)
    return match[1] or match[2] or "" if match else cell


def _taking_turns(items: Iterable[T], every: int) -> Iterator[T]:
    """A thread that never blocks makes each other thread wait 5 ms for the GIL, after every call that it makes."""
    rest = iter(items)

    def turns() -> Iterator[Iterable[T]]:
        for first in rest:
            time.sleep(0)
            yield chain((first,), islice(rest, every))

    return chain.from_iterable(turns())
