"""Turns the shared SQL into SQLite's."""

import re
from functools import lru_cache

from msgspec import Struct

from tidings.store.database import ANY_SHELF, BATCH, ROW_LOCKS, THIS_SHELF, columns_of

_SHELVED_BY = {"notifications": "user_id", "history": "address"}


@lru_cache(maxsize=1024)
def translate(sql: str) -> str:
    sql = ANY_SHELF.sub(_any_shelf, ROW_LOCKS.sub("", sql))
    return BATCH.sub(_batch, sql).replace("greatest(", "max(").replace("least(", "min(")


@lru_cache(maxsize=1024)
def as_json(shape: type[Struct], sql: str) -> str:
    values = {name: f'json(found."{name}")' if is_json else f'found."{name}"' for name, is_json in columns_of(shape)}
    if shape.__struct_config__.array_like:
        row = f"json_array({', '.join(values.values())})"
    else:
        row = "json_object({})".format(", ".join(f"'{name}', {value}" for name, value in values.items()))
    return f"SELECT json_group_array({row}) FROM ({translate(sql)}) AS found"


def _batch(match: re.Match[str]) -> str:
    names = [column.split()[0] for column in match[2].split(",")]
    values = [f"value ->> {index}" for index in range(len(names))] if len(names) > 1 else ["value"]
    columns = ", ".join(f"{value} AS {name}" for value, name in zip(values, names, strict=True))
    return f"(SELECT {columns} FROM jsonb_each({match[1]}))"


def _any_shelf(match: re.Match[str]) -> str:
    alias, table = match.groups()
    return f"""{alias}.shelf IN (WITH RECURSIVE shelves(shelf) AS (
                   SELECT min(shelf) FROM {table} WHERE {_SHELVED_BY[table]} IS NOT NULL
                   UNION ALL SELECT shelf + 1 FROM shelves WHERE shelf < {THIS_SHELF}) SELECT shelf FROM shelves)"""
