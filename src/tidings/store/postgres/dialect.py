"""Turns the shared SQL, and its parameters, into PostgreSQL's.

The queue swings between empty and millions of rows faster than statistics can follow, and a planner that
believes it empty will read all of it. So look-ups are put in forms that leave the planner no such choice.
"""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct

from tidings.store.database import ANY_SEGMENT, BATCH, ROW_LOCKS, bind, columns_of
from tidings.store.postgres.arrays import arrays, storable

_TEXT = 'text COLLATE "C"'  # By code point, with `lower` for ASCII alone, as on SQLite.


def _parenthesised(depth: int) -> str:
    return r"\((?:[^()]++" + (f"|{_parenthesised(depth - 1)}" if depth else "") + r")*+\)"


_GROUP = _parenthesised(6)
_IN_BATCH = re.compile(r"(NOT )?IN batch\(:(\w+), *\w+ (\w+)\)")
_IN_SELECT = re.compile(rf"(?<=\w)(?<!NOT) IN (?=\(\s*SELECT\b)({_GROUP})")
_LOOK_UP = re.compile(rf"CROSS JOIN (\w+)(?: AS (\w+))?\s+ON ({_GROUP})")
_JOINED_BY_ID = re.compile(r'unnest\((\$\d+)[^()]*\) AS batch\("id"[^()]*\)\) AS b\s+WHERE (\w+\.id) = b\.id\b')
_PARAMETER = re.compile(r"'[^']*'|(?<![:\w]):([A-Za-z_]\w*)")


class _Batch(NamedTuple):
    name: str
    types: tuple[str, ...]


class Statement(NamedTuple):
    """Each batch travels as one array for each column. Those come first, then the plain parameters."""

    text: str
    batches: list[_Batch]
    names: list[str]

    def arguments(self, params: Mapping[str, object]) -> list[object]:
        columns = [array for name, types in self.batches for array in arrays(params[name], types)]
        return [*columns, *storable(bind({name: params[name] for name in self.names}).values())]


def script(sql: str) -> str:
    sql = re.sub(r"--.*| WITHOUT ROWID", "", sql)
    return re.sub(r"(?<=\w )text\b(?! text)", _TEXT, sql)


@lru_cache(maxsize=1024)
def statement(sql: str, shape: type[Struct] | None, *, writing: bool) -> Statement:
    batches: list[_Batch] = []
    names: list[str] = []

    def parameters(name: str, types: tuple[str, ...]) -> str:
        first = sum(len(batch.types) for batch in batches) + 1
        batches.append(_Batch(name, types))
        return ", ".join(f"${number}::{type}[]" for number, type in enumerate(types, start=first))

    def among(match: re.Match[str]) -> str:
        return f"{'<> ALL' if match[1] else '= ANY'} ({parameters(match[2], (match[3],))})"

    def table(match: re.Match[str]) -> str:
        columns, types = zip(*(column.strip().split(maxsplit=1) for column in match[2].split(",")), strict=True)
        quoted = ", ".join(f'"{column}"' for column in columns)
        return f"(SELECT * FROM unnest({parameters(match[1][1:], types)}) AS batch({quoted}))"

    def number(match: re.Match[str]) -> str:
        if not match[1]:
            return match[0]
        if match[1] not in names:
            names.append(match[1])
        return f"${sum(len(batch.types) for batch in batches) + names.index(match[1]) + 1}"

    sql = ANY_SEGMENT.sub("true", sql)
    sql = _pin_plans(sql if writing else ROW_LOCKS.sub("", sql))
    sql = re.sub(r"\blower\((:\w+)\)", rf"lower(\1::{_TEXT})", sql)
    sql = BATCH.sub(table, _IN_BATCH.sub(among, sql))
    sql = _JOINED_BY_ID.sub(r"\g<0> AND \2 = ANY (\1)", sql)  # An UPDATE cannot take a lateral join.
    sql = _PARAMETER.sub(number, sql)
    return Statement(sql if shape is None else as_json(shape, sql), batches, names)


def _pin_plans(sql: str) -> str:
    def look_up(match: re.Match[str]) -> str:
        alias = match[2] or match[1]
        return f"CROSS JOIN LATERAL (SELECT * FROM {match[1]} AS {alias} WHERE {match[3]} OFFSET 0) AS {alias}"

    return _LOOK_UP.sub(look_up, _IN_SELECT.sub(lambda match: f" = ANY (ARRAY{_pin_plans(match[1])})", sql))


def as_json(shape: type[Struct], sql: str) -> str:
    values = {name: f'found."{name}"' for name, _ in columns_of(shape)}
    if shape.__struct_config__.array_like:
        row = f"json_build_array({', '.join(values.values())})"
    else:
        row = "json_build_object({})".format(", ".join(f"'{name}', {value}" for name, value in values.items()))
    return f"SELECT coalesce(json_agg({row}), '[]') FROM ({sql}) AS found"
