"""Files made on the spot."""

import io

import openpyxl


def workbook(hidden=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for reference, value in rows.items() if isinstance(rows, dict) else ():
            sheet[reference] = value
        for row in rows if isinstance(rows, list) else ():
            sheet.append(row)
    book.save(saved := io.BytesIO())
    return saved.getvalue()
