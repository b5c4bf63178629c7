"""Outside input to typed values, with errors that name the field and the fix."""

import re
from functools import cache
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from tidings.model.problems import Invalid, Malformed, suggest

T = TypeVar("T")

MAX_DEPTH = 32

_ERROR = re.compile(r"(?P<what>.*?)(?: - at `(?:key` in `)?\$\.?(?P<path>.*)`)?", re.DOTALL)
_UNKNOWN_FIELD = re.compile(r"Object contains unknown field `(.*)`", re.DOTALL)
_MISSING_FIELD = re.compile(r"Object missing required field `(.*)`")
_UNKNOWN_CHOICE = re.compile(r"Invalid enum value '(.*)'", re.DOTALL)
_NUL = re.compile(rb"(?<!\\)(?:\\\\)*\\u0000")
_NO_OFFSET = "Expected `datetime` with a timezone component"


class Input(msgspec.Struct, forbid_unknown_fields=True):
    """A value written by a person or a program, in which an unknown field is a mistake."""


def decode(body: bytes | msgspec.Raw, shape: type[T]) -> T:
    value = decode_envelope(body, shape)
    # PostgreSQL cannot store NUL, and every store must give the same answer.
    if b"\\u0000" in (raw := bytes(body)) and _NUL.search(raw):
        raise holds_nul(_field_with_nul(msgspec.json.decode(raw)))
    return value


def decode_envelope(body: bytes | msgspec.Raw, shape: type[T]) -> T:
    """For a batch whose items are left raw, each to be decoded and refused by itself."""
    try:
        value: T = _decoder(shape).decode(body)  # type: ignore[arg-type]
        return value
    except msgspec.ValidationError as error:
        raise Invalid(_explain(error, shape, "")) from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Malformed(f"The body is not JSON in UTF-8: {error}.") from None
    except RecursionError:
        raise Invalid(f"The body is nested too deeply. Use at most {MAX_DEPTH} levels.") from None


def convert(value: object, shape: type[T], where: str = "", *, from_text: bool = False) -> T:
    """Like `decode`, for what is parsed already. `where` is the value's own path, for errors."""
    try:
        return msgspec.convert(value, shape, dec_hook=_parse_custom, strict=not from_text)
    except msgspec.ValidationError as error:
        raise Invalid(_explain(error, shape, where)) from None


def holds_nul(field: str) -> Invalid:
    return Invalid(f"`{field}` holds a NUL character (\\u0000). Remove it.", code="nul_character")


def check_depth(value: object, field: str) -> None:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        containers = [each for each in level if isinstance(each, dict | list)]
        if not containers:
            return
        level = [item for each in containers for item in (each.values() if isinstance(each, dict) else each)]
    raise Invalid(f"`{field}` is nested too deeply. Use at most {MAX_DEPTH} levels.")


@cache
def _decoder(shape: object) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(shape, dec_hook=_parse_custom)


def _parse_custom(shape: Any, value: object) -> object:
    """Our own scalar types (durations, rates) each have a `parse` that takes text."""
    return shape.parse(str(value))


def _field_with_nul(body: object) -> str:
    fields = body.items() if isinstance(body, dict) else ()
    return next((name for name, value in fields if _NUL.search(msgspec.json.encode(value))), "body")


def _explain(error: msgspec.ValidationError, shape: object, where: str) -> str:
    match = _ERROR.fullmatch(str(error))
    assert match
    what, path = match["what"], match["path"] or ""

    def name(*tail: str) -> str:
        return ".".join(part for part in (where, path, *tail) if part).replace(".[", "[") or "body"

    if unknown := _UNKNOWN_FIELD.fullmatch(what):
        return f"Unknown field `{name(unknown[1][:100])}`. {suggest(unknown[1], _names_at(shape, path))}"
    if missing := _MISSING_FIELD.fullmatch(what):
        return f"`{name(missing[1])}` is missing. Add it."
    if choice := _UNKNOWN_CHOICE.fullmatch(what):
        return f"`{name()}` cannot be {choice[1][:100]!r}. {suggest(choice[1], _names_at(shape, path))}"
    if what == _NO_OFFSET:
        return f"`{name()}` has no offset. Write it like 2030-01-31T09:00:00Z or 2030-01-31T09:00:00+01:00."
    return f"`{name()}`: {what}."


def _names_at(shape: object, path: str) -> list[str]:
    """The fields or choices that are allowed at a path such as `devices[0].keys`."""
    nodes = _alternatives(inspect.type_info(shape))
    for step in re.findall(r"\[[^\]]*\]|[^.\[]+", path):
        nodes = [option for node in nodes for child in _children(node, step) for option in _alternatives(child)]
    structs = [node for node in nodes if isinstance(node, inspect.StructType)]
    literals = [node for node in nodes if isinstance(node, inspect.LiteralType)]
    fields = [field.encode_name for struct in structs for field in struct.fields]
    return fields + [str(value) for literal in literals for value in literal.values]


def _alternatives(node: inspect.Type) -> list[inspect.Type]:
    if isinstance(node, inspect.Metadata):
        return _alternatives(node.type)
    if isinstance(node, inspect.UnionType):
        return [option for member in node.types for option in _alternatives(member)]
    return [node]


def _children(node: inspect.Type, step: str) -> list[inspect.Type]:
    if isinstance(node, inspect.StructType):
        return [field.type for field in node.fields if field.encode_name == step]
    if isinstance(node, inspect.DictType):
        return [node.value_type]
    return [node.item_type] if isinstance(node, inspect.CollectionType) else []
