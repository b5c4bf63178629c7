"""How large a table may be, and the refusal of a file as a whole."""

from tidings.model.problems import Invalid

MB = 2**20

MAX_FILE = 4096 * MB
MAX_COLUMNS = 500
MAX_CELL = 32_767  # Characters, as in a spreadsheet.
MAX_ROW = 200_000  # Characters.

MAX_WORKBOOK = 200 * MB
MAX_UNPACKED = 1024 * MB
MAX_PACKING = 100  # Real sheets unpack to 5 to 30 times their size.


class BadFile(Invalid):
    code = "bad_file"


def check_size(line: int, cells: list[str]) -> None:
    if max(map(len, cells), default=0) > MAX_CELL:
        raise BadFile(f"Line {line} has a cell of over {MAX_CELL:,} characters. Shorten it.")
    if sum(map(len, cells)) > MAX_ROW:
        raise row_too_long(line)


def row_too_long(line: int) -> BadFile:
    return BadFile(f"Line {line} is over {MAX_ROW:,} characters long. Shorten it.")
