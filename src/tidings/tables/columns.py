"""Finds the header among a table's first rows, and names the columns."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from tidings.model.cells import Notation
from tidings.model.problems import suggest
from tidings.tables.limits import MAX_COLUMNS, BadFile

HEADER_WITHIN = 50  # Rows that are not empty.

Record = tuple[int, list[str]]  # The line on which a row starts, and its cells.


@dataclass(frozen=True)
class Vocabulary:
    """The columns that a reader knows. A header is a row with one of the `keys`."""

    keys: tuple[str, ...]
    others: tuple[str, ...] = ()
    aliases: Mapping[str, str] = field(default_factory=dict)  # By folded name; used if the true name is absent.
    watched: frozenset[str] = frozenset()  # Words, in lower case, to look out for in the columns that are open.
    given: Mapping[str, str] = field(default_factory=dict)  # By heading, what the uploader says that it means.

    def is_key(self, cell: str) -> bool:
        return (self.given_for(cell) or self.aliases.get(folded := fold(cell), folded)) in self.keys

    def given_for(self, heading: str) -> str | None:
        return self.given.get(heading) or self._given_by_fold.get(fold(heading))

    @cached_property
    def _given_by_fold(self) -> dict[str, str]:
        return {folded: meaning for heading, meaning in self.given.items() if (folded := fold(heading))}


@dataclass
class Column:
    index: int
    heading: str
    name: str  # Lower case with underscores.
    meaning: str | None  # One of the vocabulary's, `ignore`, or whatever was given. Else the reader must decide.
    is_open: bool  # Neither the vocabulary's nor ignored. Only these are surveyed, which fills in the rest.

    notation: Notation | None = None
    confuses_day_and_month: bool = False
    words: set[str] = field(default_factory=set)  # The watched ones that are among its cells.
    has_other_words: bool = False

    @property
    def label(self) -> str:
        return self.heading[:100]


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
    return BadFile(f"The file has no header with a column {keys}. Add one, or say in `columns` which it is.")


def name_columns(header: Header, vocabulary: Vocabulary) -> list[Column]:
    if len(header.cells) > MAX_COLUMNS:
        raise BadFile(f"Line {header.line} has more than {MAX_COLUMNS} columns. Remove those that are not needed.")
    _check_given(header, vocabulary)
    known, columns = vocabulary.keys + vocabulary.others, []
    for index, (cell, meaning) in enumerate(zip(header.cells, _meanings(header.cells, vocabulary), strict=True)):
        name = meaning if meaning in known else _name(cell)
        columns.append(Column(index, cell, name, meaning, is_open=meaning not in (*known, "ignore")))
    keys = [(each.is_open, fold(each.name), each.name) for each in columns if each.name and each.meaning != "ignore"]
    uses = Counter(key[:2] for key in keys)
    if twice := next((key[2] for key in keys if uses[key[:2]] > 1), None):
        raise BadFile(f"Line {header.line} names the column `{twice[:100]}` twice. Rename or remove one of them.")
    return columns


def _check_given(header: Header, vocabulary: Vocabulary) -> None:
    present = {fold(cell) or cell for cell in header.cells}
    for heading in vocabulary.given:
        if (fold(heading) or heading) not in present:
            hint = suggest(heading, filter(None, header.cells))
            raise BadFile(f"`columns`: line {header.line} has no heading {heading[:100]!r}. {hint}")


def _meanings(headings: list[str], vocabulary: Vocabulary) -> list[str | None]:
    """What is given goes before a column's true name, and that before an alias."""
    meanings = [vocabulary.given_for(each) or (None if fold(each) else "ignore") for each in headings]
    for names in {name: name for name in vocabulary.keys + vocabulary.others}, vocabulary.aliases:
        free = {folded: name for folded, name in names.items() if name not in meanings}
        meanings = [meaning or free.get(fold(each)) for each, meaning in zip(headings, meanings, strict=True)]
    return meanings


def trimmed(cells: list[str]) -> list[str]:
    """Without the spaces around each cell, or the empty cells at the end."""
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _name(cell: str) -> str:
    """Letters, digits and marks count, since in many scripts the marks are the vowels."""
    text = unicodedata.normalize("NFKC", cell).lower()
    kept = (char if char.isalnum() or unicodedata.category(char)[0] == "M" else " " for char in text)
    return "_".join("".join(kept).split())
