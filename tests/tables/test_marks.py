"""Errors, hidden rows and passwords, in each format of workbook."""

import io
import struct
import zipfile

import pytest
import xlwt
from msoffcrypto.format.ooxml import OOXMLFile

from tests.tables.support import read, refusal, workbook

# Each has its table at B2, with an error in the first row of data, and the second hidden.
ROWS = [["id", "code"], ["1", "#N/A"], ["2", "b"], ["3", "c"]]
RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def packed(parts):
    with zipfile.ZipFile(saved := io.BytesIO(), "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return saved.getvalue()


def xlsx():
    return workbook(Notes=[["Read me"]], S=[[], *([None, *row] for row in ROWS)], hidden_rows=[4])


def xls():
    book = xlwt.Workbook()
    sheet = book.add_sheet("S")
    for index, cells in enumerate(ROWS, start=1):
        for column, cell in enumerate(cells, start=1):
            row = sheet.row(index)
            row.set_cell_error(column, "#N/A!") if cell == "#N/A" else row.write(column, cell)
    sheet.row(3).hidden = True
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def ods(manifest=""):
    def cell(text):
        error = ' office:string-value="" calcext:value-type="error"' * (text == "#N/A")
        return f'<table:table-cell office:value-type="string"{error}><text:p>{text}</text:p></table:table-cell>'

    def row(cells):
        hidden = ' table:visibility="filter"' * (cells[0] == "2")
        return f"<table:table-row{hidden}><table:table-cell/>{''.join(map(cell, cells))}</table:table-row>"

    names = ("office", "table", "text", "calcext")
    spaces = " ".join(f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in names)
    rows = "<table:table-row><table:table-cell/></table:table-row>" + "".join(map(row, ROWS))
    body = f'<office:spreadsheet><table:table table:name="S">{rows}</table:table></office:spreadsheet>'
    body = f"<office:body>{body}</office:body>"
    return packed(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": f"<manifest:manifest>{manifest}</manifest:manifest>",
            "content.xml": f"<office:document-content {spaces}>{body}</office:document-content>",
        }
    )


def xlsb():
    def record(kind, body=b""):
        return bytes([kind] if kind < 128 else [kind % 128 + 128, kind // 128]) + bytes([len(body)]) + body

    def text(value):
        return struct.pack("<I", len(value)) + value.encode("utf-16-le")

    sheet = record(129) + record(148, struct.pack("<4I", 1, 4, 1, 2)) + record(145)
    for index, cells in enumerate(ROWS, start=1):
        sheet += record(0, struct.pack("<IIHBBBI", index, 0, 300, 0, 0x10 * (index == 3), 0, 0))
        for column, cell in enumerate(cells, start=1):
            place = struct.pack("<II", column, 0)
            sheet += record(3, place + b"\x2a") if cell == "#N/A" else record(6, place + text(cell))
    listed = record(156, struct.pack("<II", 0, 1) + text("rId1") + text("S"))
    relation = f'<Relationship Id="rId1" Type="{RELATIONS}/worksheet" Target="worksheets/sheet1.bin"/>'
    return packed(
        {
            "xl/workbook.bin": record(131) + record(143) + listed + record(144) + record(157) + record(132),
            "xl/_rels/workbook.bin.rels": f"<Relationships>{relation}</Relationships>",
            "xl/worksheets/sheet1.bin": sheet + record(146) + record(130),
        }
    )


@pytest.mark.parametrize("make", [xlsx, xls, ods, xlsb])
def test_an_error_is_no_empty_cell_and_a_hidden_row_is_known_for_one(make):
    _, [failed, hidden, plain] = read(make())

    assert (failed[0], failed[2].is_hidden) == (3, False)
    assert "`code` holds the spreadsheet error #N/A" in failed[2].unreadable[1]
    assert hidden == (4, ["2", "b"], (True, {}))
    assert plain == (5, ["3", "c"], None)


def test_a_formula_that_was_never_calculated_is_no_empty_cell():
    _, [(_, _, flaws)] = read(workbook(S=[["id", "total"], [1, "=1+1"]]))
    assert "formula without its result" in flaws.unreadable[1]


def test_a_workbook_with_a_password_is_not_called_damaged():
    OOXMLFile(io.BytesIO(workbook(S=ROWS * 100))).encrypt("secret", locked := io.BytesIO())
    entry = "<manifest:file-entry><manifest:encryption-data></manifest:encryption-data></manifest:file-entry>"

    assert "has a password" in refusal(locked.getvalue())
    assert "has a password" in refusal(ods(entry))
