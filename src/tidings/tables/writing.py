"""Writes CSV in which text stays text when a spreadsheet opens it."""

import csv
import io
from collections.abc import Iterable

FORMULA_STARTS = "=+-@\t\r"

_STARTS = tuple(FORMULA_STARTS)


def csv_lines(rows: Iterable[Iterable[str]]) -> bytes:
    # Every cell is quoted, or a spreadsheet that splits at semicolons would start a new cell inside one.
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(map(_inert, row) for row in rows)
    return text.getvalue().encode()


def _inert(cell: str) -> str:
    return f"'{cell}" if cell.lstrip(" ").startswith(_STARTS) else cell
