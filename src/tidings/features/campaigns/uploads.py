"""Takes an uploaded table into the store a chunk at a time, parsing the next while the last is written."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter
from typing import IO, TypeVar

from msgspec import Struct

from tidings.model.campaigns import FileWarning, ImportReport, RowProblem
from tidings.runtime.runtime import Runtime
from tidings.store import Transaction
from tidings.tables import Flaws, Row, Table, Vocabulary, open_table

T = TypeVar("T")

MAX_LISTED = 100
CHUNK_CHARACTERS = 250_000

Checkpoint = Callable[[], Awaitable[None]]  # Raises if long work should stop, as when its caller has gone.
Parse = Callable[[int, list[str], Flaws | None], T]

_DAY_OR_MONTH = "In `{}` day and month cannot be told apart, so it cannot be used as a date. Write it like 2030-01-31."


@dataclass(frozen=True, slots=True)
class Upload:
    file: IO[bytes]
    sheet: str | None
    encoding: str | None
    columns: Mapping[str, str]
    checkpoint: Checkpoint


class Written(Struct):
    """What became of a chunk. Each of its rows is in one of the first three."""

    imported: int = 0
    duplicates: int = 0
    invalid: list[RowProblem] = []
    bad_cells: list[RowProblem] = []
    warnings: list[RowProblem] = []
    differing: int = 0


@dataclass(frozen=True, slots=True)
class Reading:
    table: Table
    thread: ThreadPoolExecutor
    checkpoint: Checkpoint

    async def load(
        self, runtime: Runtime, parse: Parse[T], write: Callable[[Transaction, list[T]], Written], chunk_rows: int
    ) -> ImportReport:
        report, loop = self._begin_report(), asyncio.get_running_loop()
        take = partial(_parse_chunk, self.table.rows(), parse, chunk_rows)
        ahead = loop.run_in_executor(self.thread, take)
        while chunk := await ahead:
            ahead = loop.run_in_executor(self.thread, take)
            await self.checkpoint()
            _add(report, await runtime.db.write(partial(_flipped, write, chunk), "bulk"))
        report.non_ascii = self.table.non_ascii
        return report

    def _begin_report(self) -> ImportReport:
        columns = self.table.columns
        unclear = [each for each in columns if each.confuses_day_and_month and each.meaning != "ignore"]
        report = ImportReport.of_nothing(imported=0)
        report.encoding = self.table.encoding
        report.columns = {each.heading: each.meaning or "ignore" for each in columns if each.heading}
        report.warnings = [FileWarning(_DAY_OR_MONTH.format(each.label), each.heading) for each in unclear]
        return report


@asynccontextmanager
async def reading(upload: Upload, vocabulary: Vocabulary) -> AsyncIterator[Reading]:
    """Entered only once the whole file is known to be readable."""
    loop, stack, thread = asyncio.get_running_loop(), ExitStack(), ThreadPoolExecutor(1, "tidings-upload")
    opening = open_table(upload.file, replace(vocabulary, given=upload.columns), upload.sheet, upload.encoding)
    try:
        yield Reading(await loop.run_in_executor(thread, stack.enter_context, opening), thread, upload.checkpoint)
    finally:
        closed = loop.run_in_executor(thread, stack.close)  # On that thread, so after whatever it is still reading.
        thread.shutdown(wait=False)
        await closed


def too_many_cells(cells: list[str], width: int) -> str:
    counts = f"The row has {len(cells)} cells, and the header {width}."
    return f"{counts} Put quotes around a cell that holds the separator, or give the column a name."


def _parse_chunk(rows: Iterator[Row], parse: Parse[T], limit: int) -> list[T]:
    parsed, size = list[T](), 0
    for line, cells, flaws in rows:
        parsed.append(parse(line, cells, flaws))
        size += len("   ".join(cells))
        if len(parsed) == limit or size > CHUNK_CHARACTERS:
            break
    return parsed


def _add(report: ImportReport, written: Written) -> None:
    report.imported += written.imported
    report.duplicates += written.duplicates
    report.invalid += len(written.invalid)
    report.bad_cells += len(written.bad_cells)
    report.differing += written.differing
    if new := written.invalid + written.bad_cells:
        # A column full of bad cells must not crowd out the rows that are left out altogether.
        rows_first = sorted(report.problems + new, key=lambda each: (each.column is not None, each.line))
        report.problems = sorted(rows_first[:MAX_LISTED], key=attrgetter("line"))
    by_detail = {each.detail: each for each in report.warnings}
    for row in sorted(written.warnings, key=attrgetter("line")):
        warning = by_detail.setdefault(row.detail, FileWarning(row.detail, row.column))
        warning.count += 1
        warning.lines += [row.line] * (warning.count <= MAX_LISTED)
    report.warnings = list(by_detail.values())


def _flipped(write: Callable[[Transaction, list[T]], Written], parsed: list[T], tx: Transaction) -> Written:
    return write(tx, parsed)
