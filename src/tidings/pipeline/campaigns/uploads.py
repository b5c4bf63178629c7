"""Takes an uploaded table into the store a chunk at a time, parsing the next while the last is written."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from typing import IO, TypeVar

from msgspec import Struct

from tidings.model.campaigns import ImportReport, RowProblem
from tidings.model.problems import Invalid
from tidings.pipeline.core import Core
from tidings.store import Transaction
from tidings.tables import Row, Table, Vocabulary, open_table

T = TypeVar("T")

MAX_PROBLEMS = 100
CHUNK_CHARACTERS = 250_000

Checkpoint = Callable[[], Awaitable[None]]  # Raises if long work should stop, as when its caller has gone.


@dataclass(frozen=True, slots=True)
class Upload:
    file: IO[bytes]
    sheet: str | None
    checkpoint: Checkpoint


class Written(Struct):
    """What became of a chunk: each of its rows is in one of the three."""

    imported: int = 0
    duplicates: int = 0
    problems: list[RowProblem] = []


@dataclass(frozen=True, slots=True)
class Reading:
    table: Table
    thread: ThreadPoolExecutor
    checkpoint: Checkpoint

    async def load(
        self,
        core: Core,
        parse: Callable[[int, list[str]], T],
        write: Callable[[Transaction, list[T]], Written],
        chunk_rows: int,
    ) -> ImportReport:
        report, loop = ImportReport(0, 0, 0, []), asyncio.get_running_loop()
        take = partial(_parse_chunk, self.table.rows(), parse, chunk_rows)
        ahead = loop.run_in_executor(self.thread, take)
        while chunk := await ahead:
            ahead = loop.run_in_executor(self.thread, take)
            parsed, problems = chunk
            await self.checkpoint()
            written = await core.db.write(partial(_flipped, write, parsed), "bulk")
            report.imported += written.imported
            report.duplicates += written.duplicates
            report.invalid += len(problems := problems + written.problems)
            report.problems += sorted(problems, key=lambda each: each.line)[: MAX_PROBLEMS - len(report.problems)]
        return report


@asynccontextmanager
async def reading(upload: Upload, vocabulary: Vocabulary) -> AsyncIterator[Reading]:
    """Entered only once the whole file is known to be readable."""
    loop, stack, thread = asyncio.get_running_loop(), ExitStack(), ThreadPoolExecutor(1, "tidings-upload")
    opening = open_table(upload.file, vocabulary, upload.sheet)
    try:
        yield Reading(await loop.run_in_executor(thread, stack.enter_context, opening), thread, upload.checkpoint)
    finally:
        closed = loop.run_in_executor(thread, stack.close)  # On that thread, so after whatever it is still reading.
        thread.shutdown(wait=False)
        await closed


def _parse_chunk(
    rows: Iterator[Row], parse: Callable[[int, list[str]], T], limit: int
) -> tuple[list[T], list[RowProblem]] | None:
    parsed: list[T] = []
    problems: list[RowProblem] = []
    size = 0
    for number, (line, cells) in enumerate(rows, start=1):
        if isinstance(cells, str):
            problems.append(RowProblem(line, cells))
        else:
            size += len("   ".join(cells))
            try:
                parsed.append(parse(line, cells))
            except Invalid as problem:
                problems.append(RowProblem(line, problem.detail))
        if number == limit or size > CHUNK_CHARACTERS:
            break
    return (parsed, problems) if parsed or problems else None


def _flipped(write: Callable[[Transaction, list[T]], Written], parsed: list[T], tx: Transaction) -> Written:
    return write(tx, parsed)
