"""What the workbook library does not tell: the rows that are hidden, and the errors that it reads as empty cells."""

import mmap
import posixpath
import struct
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from io import StringIO
from typing import IO
from xml.etree.ElementTree import Element, iterparse, parse
from zipfile import ZipFile, is_zipfile

NOT_CALCULATED = "#NOT CALCULATED"  # A program wrote the formula, and no spreadsheet has opened it since.

_ERRORS = {0: "#NULL!", 7: "#DIV/0!", 15: "#VALUE!", 23: "#REF!", 29: "#NAME?", 36: "#NUM!", 42: "#N/A"}
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_MAX_ROWS = 2**20


@dataclass
class Marks:
    """Rows count from 1, and columns from 0."""

    hidden: set[int] = field(default_factory=set)
    errors: defaultdict[int, dict[int, str]] = field(default_factory=lambda: defaultdict(dict))


def read_marks(file: IO[bytes], sheet: str) -> Marks:
    if not is_zipfile(file):
        return _of_xls(file, sheet)
    with ZipFile(file) as archive:
        parts = {name.lower().replace("\\", "/"): name for name in archive.namelist()}

        def open_part(path: str) -> IO[bytes]:
            return archive.open(parts[posixpath.normpath(posixpath.join("/xl", path)).lstrip("/").lower()])

        if "content.xml" in parts:
            return _of_ods(open_part("/content.xml"), sheet)
        book = "workbook.bin" if "xl/workbook.bin" in parts else "workbook.xml"
        paths = {each.get("Id"): each.get("Target", "") for each in parse(open_part(f"_rels/{book}.rels")).getroot()}
        if book == "workbook.bin":
            return _of_xlsb(open_part(paths[_xlsb_sheets(open_part(book))[sheet]]))
        return _of_xlsx(open_part(paths[_xlsx_sheets(open_part(book))[sheet]]))


def _as_error(text: str | None) -> str:
    """A rare error, or one in another language, is given a name by which it is known for an error."""
    return text if text and text in _ERRORS.values() else "#ERROR!"


def _xlsx_sheets(book: IO[bytes]) -> dict[str, str]:
    sheets = parse(book).iterfind("{*}sheets/{*}sheet")
    return {each.attrib["name"]: id for each in sheets for key, id in each.items() if key.endswith("}id")}


def _of_xlsx(part: IO[bytes]) -> Marks:
    marks, line = Marks(), 0
    for _, row in iterparse(part):
        if row.tag.rpartition("}")[2] != "row":
            continue
        line, column = int(row.get("r", line + 1)), -1
        if row.get("hidden") in ("1", "true"):
            marks.hidden.add(line)
        for cell in row:
            column = _column_of(reference) if (reference := cell.get("r")) else column + 1
            if cell.get("t") == "e":
                marks.errors[line][column] = _as_error(cell.findtext("{*}v"))
            elif len(cell) and cell[0].tag.endswith("}f") and cell.get("t") != "str" and not cell.findtext("{*}v"):
                marks.errors[line][column] = NOT_CALCULATED
        row.clear()
    return marks


def _column_of(reference: str) -> int:
    number = 0
    for letter in reference.rstrip("0123456789").upper():
        number = number * 26 + ord(letter) - ord("A") + 1
    return number - 1


def _of_ods(part: IO[bytes], sheet: str) -> Marks:
    marks, line = Marks(), 1
    for _, element in iterparse(part):
        if element.tag == f"{_TABLE}table":
            if element.get(f"{_TABLE}name") == sheet:
                break
            marks, line = Marks(), 1
        elif element.tag == f"{_TABLE}table-row":
            lines = range(line, line := min(line + int(element.get(f"{_TABLE}number-rows-repeated", 1)), _MAX_ROWS))
            if element.get(f"{_TABLE}visibility", "visible") != "visible":
                marks.hidden.update(lines)
            if errors := _ods_errors(element):
                marks.errors.update(dict.fromkeys(lines, errors))
            element.clear()
    return marks


def _ods_errors(row: Element) -> dict[int, str]:
    errors, column = dict[int, str](), 0
    for cell in row:
        columns = range(column, column := column + int(cell.get(f"{_TABLE}number-columns-repeated", 1)))
        if any(key.endswith("}value-type") and value == "error" for key, value in cell.items()):
            errors |= dict.fromkeys(columns, _as_error("".join(cell.itertext())))
    return errors


def _of_xls(file: IO[bytes], name: str) -> Marks:
    import xlrd

    content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    book = xlrd.open_workbook(file_contents=content, formatting_info=True, on_demand=True, logfile=StringIO())
    sheet = book.sheet_by_name(name)
    marks = Marks({index + 1 for index, row in sheet.rowinfo_map.items() if row.hidden})
    for index in range(sheet.nrows):
        for column, kind in enumerate(sheet.row_types(index)):
            if kind == xlrd.XL_CELL_ERROR:
                marks.errors[index + 1][column] = _ERRORS.get(sheet.cell_value(index, column), "#N/A")
    return marks


# The records of .xlsb are those of [MS-XLSB]: BrtRowHdr, BrtCellError, BrtFmlaError and BrtBundleSh.
_ROW, _CELL_ERROR, _FORMULA_ERROR, _SHEET = 0, 3, 11, 156
_ZERO_HEIGHT = 0x10


def _xlsb_sheets(book: IO[bytes]) -> dict[str, str]:
    sheets = {}
    for kind, body in _records(book):
        if kind == _SHEET:
            name_at = 12 + 2 * int.from_bytes(body[8:12], "little")
            sheets[body[name_at + 4 :].decode("utf-16-le")] = body[12:name_at].decode("utf-16-le")
    return sheets


def _of_xlsb(part: IO[bytes]) -> Marks:
    marks, line = Marks(), 0
    for kind, body in _records(part):
        if kind == _ROW:
            line = int.from_bytes(body[:4], "little") + 1
            if body[11] & _ZERO_HEIGHT:
                marks.hidden.add(line)
        elif kind in (_CELL_ERROR, _FORMULA_ERROR):
            column, _, code = struct.unpack_from("<IIB", body)
            marks.errors[line][column] = _ERRORS.get(code, "#N/A")
    return marks


def _records(part: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    while (kind := _varint(part)) is not None:
        yield kind, part.read(_varint(part) or 0)


def _varint(part: IO[bytes]) -> int | None:
    number = shift = 0
    while byte := part.read(1):
        number |= (byte[0] & 0x7F) << shift
        if byte[0] < 0x80:
            return number
        shift += 7
    return None
