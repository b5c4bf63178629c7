"""Files made on the spot, and what is read from them."""

import io
from tempfile import TemporaryFile

import openpyxl
import pytest

from tidings.model.problems import Problem
from tidings.tables import Vocabulary, open_table

PEOPLE = Vocabulary(("id", "email"), ("name", "timezone"), {"emailaddress": "email"})


def read(content, sheet=None, encoding=None):
    with TemporaryFile() as file:
        file.write(content.encode() if isinstance(content, str) else content)
        with open_table(file, PEOPLE, sheet, encoding) as table:
            return [each.name for each in table.columns], list(table.rows())


def cells_of(content, sheet=None, encoding=None):
    columns, rows = read(content, sheet, encoding)
    return columns, [cells for _, cells, _ in rows]


def refusal(content, sheet=None, encoding=None):
    with pytest.raises(Problem) as raised:
        read(content, sheet, encoding)
    return raised.value.detail


def workbook(hidden=(), hidden_rows=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for reference, value in rows.items() if isinstance(rows, dict) else ():
            sheet[reference] = value
        for row in rows if isinstance(rows, list) else ():
            sheet.append(row)
        for line in hidden_rows:
            sheet.row_dimensions[line].hidden = True
    book.save(saved := io.BytesIO())
    return saved.getvalue()
