"""A file as named columns and rows of text."""

import re
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from tempfile import TemporaryFile
from typing import IO, NamedTuple, TypeVar

from tidings.model.cells import Survey
from tidings.tables.columns import Column, Vocabulary, name_columns, trimmed
from tidings.tables.delimited import Delimited
from tidings.tables.marks import NOT_CALCULATED
from tidings.tables.workbook import Workbook, is_workbook
from tidings.tables.writing import FORMULA_STARTS

T = TypeVar("T")

EXAMPLES = 5
SURVEY_ROWS = 100

_ERRORS = frozenset(
    {"#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#ERROR!", NOT_CALCULATED}
    # As German, French and Spanish spreadsheets save the most common ones.
    | {"#NV", "#BEZUG!", "#WERT!", "#VALEUR!", "#NOM?", "#N/D", "#¡REF!", "#¡VALOR!", "#¡DIV/0!"}
)
_NEEDS_A_LOOK = re.compile("[\0\x1a#'\"\ufeff]").search
_KEPT_AS_TEXT = re.compile(rf"""="([^"]*)"|'([{re.escape(FORMULA_STARTS)}].*|\d{{3,}})""", re.DOTALL)


class Flaws(NamedTuple):
    is_hidden: bool
    unreadable: dict[int, str]  # By column, the cause. These cells have been emptied.


# The line on which it starts, its cells, and what is amiss with it. It has a cell for each column, and may have more.
Row = tuple[int, list[str], Flaws | None]


class Table:
    def __init__(self, source: Delimited | Workbook, vocabulary: Vocabulary) -> None:
        self._source, self._vocabulary = source, vocabulary
        self.encoding = source.encoding
        self.columns = name_columns(source.header, vocabulary)
        self.non_ascii: list[str] = []  # From the rows read so far, for a person to judge the encoding by.
        self._names_first = sorted(range(len(self.columns)), key=lambda index: "name" not in self.columns[index].name)

    def survey(self) -> None:
        """Read to the end, so that all about the file as a whole is known before any row is used."""
        open_columns = [each for each in self.columns if each.is_open]
        if open_columns:
            self._survey(open_columns)
        elif not self._source.is_plain:
            deque(_taking_turns(self._source.records(), 250), maxlen=0)

    def rows(self) -> Iterator[Row]:
        """Every data row. Titles, empty rows and repeats of the header are left out."""
        header, width, hidden = self._source.header, len(self.columns), self._source.hidden
        for line, raw in _taking_turns(self._source.records(), 100):
            cells, flaws = [*map(str.strip, raw)], None
            text = "".join(cells)
            if not text or line <= header.line:
                continue
            if len(cells) != width or _NEEDS_A_LOOK(text) or line in hidden:
                if not (cells := trimmed([_plain(cell) for cell in cells])):
                    continue
                cells += [""] * (width - len(cells))
                flaws = self._flaws(line in hidden, cells)
            if cells != header.cells:
                if not text.isascii() and len(self.non_ascii) < EXAMPLES:
                    self._keep_example(cells)
                yield line, cells, flaws

    def _survey(self, columns: list[Column]) -> None:
        surveys = [Survey(commas_likely=self._source.separator == ";") for _ in columns]
        rows = (cells for _, cells, _ in self.rows())
        while batch := list(islice(rows, SURVEY_ROWS)):
            for column, survey in zip(columns, surveys, strict=True):
                distinct = {cells[column.index] for cells in batch} - {""}
                survey.add(distinct)
                words = {*map(str.lower, distinct)}
                column.words |= words & self._vocabulary.watched
                column.has_other_words |= not words <= self._vocabulary.watched
        for column, survey in zip(columns, surveys, strict=True):
            column.notation, column.confuses_day_and_month = survey.notation, survey.confuses_day_and_month

    def _flaws(self, is_hidden: bool, cells: list[str]) -> Flaws | None:
        unreadable = {}
        for column, cell in zip(self.columns, cells, strict=False):
            if cause := _why_unreadable(cell):
                cells[column.index] = ""
                if column.meaning != "ignore":
                    unreadable[column.index] = f"`{column.label}` {cause}"
        return Flaws(is_hidden, unreadable) if is_hidden or unreadable or len(cells) > len(self.columns) else None

    def _keep_example(self, cells: list[str]) -> None:
        used = (cells[index] for index in self._names_first if self.columns[index].meaning != "ignore")
        example = next((cell[:60] for cell in used if not cell.isascii()), None)
        if example and example not in self.non_ascii:
            self.non_ascii.append(example)


@contextmanager
def open_table(
    file: IO[bytes], vocabulary: Vocabulary, sheet: str | None = None, encoding: str | None = None
) -> Iterator[Table]:
    """Raises a Problem if the file as a whole cannot be read with certainty. It blocks while it reads."""
    with TemporaryFile() as scratch:
        source: Delimited | Workbook = (
            Workbook(file, scratch, vocabulary, sheet) if is_workbook(file) else Delimited(file, vocabulary, encoding)
        )
        table = Table(source, vocabulary)
        table.survey()
        yield table


def _why_unreadable(cell: str) -> str | None:
    if "\0" in cell:
        return "holds a NUL character. Remove it."
    if cell == NOT_CALCULATED:
        return "holds a formula without its result. Open the workbook in a spreadsheet, and save it."
    return f"holds the spreadsheet error {cell}. Mend its formula, or empty the cell." if cell in _ERRORS else None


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
