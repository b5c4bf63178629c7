"""Finds the header among a table's first rows, and names the columns."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from tidings.tables.limits import MAX_COLUMNS, BadFile

HEADER_WITHIN = 50  # Rows that are not empty.

Record = tuple[int, list[str]]  # The line on which a row starts, and its cells.


@dataclass(frozen=True)
class Vocabulary:
    """The columns that a reader knows. A header is a row with one of the `keys`."""

    keys: tuple[str, ...]
    others: tuple[str, ...] = ()
    aliases: Mapping[str, str] = field(default_factory=dict)  # By folded name; used if the true name is absent.

    def is_key(self, cell: str) -> bool:
        return self.aliases.get(folded := fold(cell), folded) in self.keys


class Header(NamedTuple):
    line: int
    cells: list[str]
    next_width: int  # Of the row below.

    @property
    def likelihood(self) -> tuple[bool, int]:
        """With the right separator, the row below splits too."""
        return min(len(self.cells), self.next_width) > 1, len(self.cells)


def fold(name: str) -> str:
    """The form in which names are compared: `First Name`, `first_name` and `firstName` are one."""
    return _name(name).replace("_", "")


def find_header(records: Iterable[Record], vocabulary: Vocabulary) -> Header | None:
    rows = list(islice(((line, cut) for line, cells in records if (cut := trimmed(cells))), HEADER_WITHIN))
    found = None
    for index, (line, cells) in enumerate(rows):
        if any("@" in cell for cell in cells) or not any(map(vocabulary.is_key, cells)):
            continue
        if found is None or len(cells) > len(found.cells):
            found = Header(line, cells, len(rows[index + 1][1]) if index + 1 < len(rows) else len(cells))
        if found.next_width <= len(found.cells):  # Else it may be a title that happens to say "Email".
            break
    return found


def no_header(vocabulary: Vocabulary) -> BadFile:
    keys = " or ".join(f"`{key}`" for key in vocabulary.keys)
    return BadFile(f"The file has no header with a column {keys}. Add one above the data, or rename a column.")


def name_columns(header: Header, vocabulary: Vocabulary) -> list[str]:
    """Lower case with underscores. A column without a heading gets an empty name."""
    if len(header.cells) > MAX_COLUMNS:
        raise BadFile(f"Line {header.line} has more than {MAX_COLUMNS} columns. Remove those that are not needed.")
    folded = [fold(cell) for cell in header.cells]
    names = []
    for cell, key in zip(header.cells, folded, strict=True):
        meant = alias if (alias := vocabulary.aliases.get(key)) and alias not in folded else key
        names.append(meant if meant in vocabulary.keys + vocabulary.others else _name(cell))
    uses = Counter(map(fold, names))
    if twice := next((name for name in names if name and uses[fold(name)] > 1), None):
        raise BadFile(f"Line {header.line} names the column `{twice[:100]}` twice. Rename or remove one of them.")
    return names


def trimmed(cells: list[str]) -> list[str]:
    """Without the spaces around each cell, or the empty cells at the end."""
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _name(cell: str) -> str:
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", cell).lower()).strip("_")
