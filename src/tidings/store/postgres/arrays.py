"""Turns a batch into one array literal for each column. psycopg's own way, which suits any list, costs far more."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import Raw
from msgspec.structs import astuple

_NULL = Raw(b"null")
_encode = msgspec.json.Encoder().encode


def arrays(rows: object, types: tuple[str, ...]) -> list[str]:
    """Rows are lists or array-like structs, or bare values if there is one column."""
    decoded = _decoder(types).decode(_encode(rows))
    columns = list(zip(*map(astuple, decoded), strict=True)) if len(types) > 1 else [decoded]
    return [array(column, type) for column, type in zip(columns or [()] * len(types), types, strict=True)]


def array(values: Iterable[Any], type: str) -> str:
    """JSON writes a list as PostgreSQL does, apart from the brackets and the escapes of control characters."""
    if type == "json":
        values = [None if value == _NULL else str(value, "utf-8") for value in values]
    elif type == "text":
        values = [value if value is None else str(value) for value in values]
    inside = _encode(values)[1:-1].decode()
    if type == "text" and "\\" in inside:
        inside = ",".join("NULL" if each is None else _quoted(str(each)) for each in storable(values))
    return "{" + inside + "}"


def storable(values: Iterable[object]) -> list[object]:
    """PostgreSQL's text cannot hold a NUL. Requests are refused for one, but a provider's words cannot be."""
    return [value.replace("\0", "\ufffd") if isinstance(value, str) else value for value in values]


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


@lru_cache(maxsize=1024)
def _decoder(types: tuple[str, ...]) -> msgspec.json.Decoder[Any]:
    fields = [(f"f{n}", Raw, _NULL) if type == "json" else (f"f{n}", Any, None) for n, type in enumerate(types)]
    row = msgspec.defstruct("Row", fields, array_like=True, gc=False) if len(types) > 1 else fields[0][1]
    return msgspec.json.Decoder(list[row])  # type: ignore[valid-type]
