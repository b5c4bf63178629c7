"""Turns the shared SQL into SQLite's."""

import re
from collections.abc import Sequence
from functools import lru_cache, partial

import msgspec
from msgspec import Struct
from msgspec.structs import astuple

from tidings.store.database import ANY_SEGMENT, BATCH, ROW_LOCKS, columns_of

_INDEXED = {
    "user": "notifications WHERE user_id IS NOT NULL",
    "tenant": "notifications WHERE tenant <> ''",
    "address": "history WHERE address IS NOT NULL",
}
_encoder = msgspec.json.Encoder()


@lru_cache(maxsize=1024)
def translate(sql: str, shared: tuple[str, ...] = ()) -> str:
    """`shared` are columns of its batch that are parameters instead. See `factor`."""
    sql = ANY_SEGMENT.sub(_any_segment, ROW_LOCKS.sub("", sql))
    return BATCH.sub(partial(_batch, shared), sql).replace("greatest(", "max(").replace("least(", "min(")


@lru_cache(maxsize=1024)
def as_json(shape: type[Struct], sql: str) -> str:
    values = {name: f'json(found."{name}")' if is_json else f'found."{name}"' for name, is_json in columns_of(shape)}
    if shape.__struct_config__.array_like:
        row = f"json_array({', '.join(values.values())})"
    else:
        row = "json_object({})".format(", ".join(f"'{name}', {value}" for name, value in values.items()))
    return f"SELECT json_group_array({row}) FROM ({translate(sql)}) AS found"


def factor(sql: str, rows: Sequence[Struct]) -> tuple[str, dict[str, object], list[tuple[object, ...]]]:
    """Translate a statement of one batch, `:rows`, so that a value that is the same in every row is given once.

    Most of a flood's columns are such, and picking values out of JSON costs more than storing them.
    """
    columns = zip(*map(astuple, rows), strict=True)
    varying, shared = [next(columns)], {}
    for name, values in zip(_names(sql)[1:], columns, strict=False):
        if _are_same(values):
            shared[f"same_{name}"] = values[0]
        else:
            varying.append(values)
    return translate(sql, tuple(shared)), shared, list(zip(*varying, strict=True))


def _are_same(values: tuple[object, ...]) -> bool:
    first = values[0]
    if first != values[-1] or values.count(first) != len(values):
        return False
    if first is None or isinstance(first, str | int):
        return True
    # Within an object, equal is not enough: {"a": 1} == {"a": True}.
    line = _encoder.encode_lines([first])
    return b":" not in line or _encoder.encode_lines(values) == line * len(values)


@lru_cache(maxsize=64)
def _names(sql: str) -> list[str]:
    [(_, columns)] = BATCH.findall(sql)
    return [column.split()[0] for column in columns.split(",")]


def _batch(shared: tuple[str, ...], match: re.Match[str]) -> str:
    names = _names(match[0])
    values = {name: f":same_{name}" for name in names}
    varying = [name for name in names if f"same_{name}" not in shared]
    values |= {name: f"value ->> {index}" if len(names) > 1 else "value" for index, name in enumerate(varying)}
    columns = ", ".join(f"{value} AS {name}" for name, value in values.items())
    return f"(SELECT {columns} FROM jsonb_each({match[1]}))"


def _any_segment(match: re.Match[str]) -> str:
    alias, index = match.groups()
    # The column `shelf` holds a row's segment. Each next one is sought rather than counted to,
    # since one old row may outlast thousands of them.
    lowest = f"SELECT min(shelf) FROM {_INDEXED[index]}"
    return f"""{alias}.shelf IN (WITH RECURSIVE shelves(found) AS (
                   {lowest} UNION ALL SELECT ({lowest} AND shelf > found) FROM shelves WHERE found IS NOT NULL
               ) SELECT found FROM shelves)"""
