"""For commands that talk to a running service: its client, and output in which users' text stays text."""

import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

if TYPE_CHECKING:
    from tidings.client import Client
    from tidings.model.templates import Content

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, as the API gives it.")]
Limit = Annotated[int, typer.Option(min=1, help="The most to show.")]

# What a terminal would act on: control characters, line separators, and overrides of the text's direction.
_ACTIVE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_ACTIVE_IN_JSON = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")  # The encoder has escaped the others.


def connect(timeout: float = 30, url: str | None = None) -> "Client":
    """From TIDINGS_URL and TIDINGS_API_KEY. Someone is waiting, so it gives up soon."""
    from tidings.client import Client

    return Client(url, timeout=timeout, retries=1, max_wait=5)


def plain(value: object) -> str:
    """One line that is safe to print: anything that a terminal would act on is spelt out."""
    if isinstance(value, datetime):
        return value.astimezone(UTC).strftime("%Y-%m-%d %H:%M:%SZ")
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list | tuple):
        return ", ".join(map(plain, value))
    if isinstance(value, dict):
        return ", ".join(f"{plain(name)}: {plain(each)}" for name, each in value.items()) or "-"
    text = "-" if value is None else str(value)
    return _ACTIVE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def say(text: str, *, err: bool = False) -> None:
    """Print text that may have several lines."""
    typer.echo("\n".join(plain(line) for line in text.replace("\r\n", "\n").split("\n")), err=err)


def print_json(value: object) -> None:
    text = msgspec.json.format(msgspec.json.encode(value)).decode()
    typer.echo(_ACTIVE_IN_JSON.sub(lambda match: f"\\u{ord(match[0]):04x}", text))


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]], empty: str = "There are none.") -> None:
    """A line for each row, never wrapped or cut, so that ids can be copied and the output searched."""
    from rich.cells import cell_len

    lines = [[column.upper() for column in columns], *([plain(cell) for cell in row] for row in rows)]
    if len(lines) == 1:
        return say(empty)
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for number, line in enumerate(lines):
        padded = (cell + " " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True))
        typer.secho("  ".join(padded).rstrip(), bold=number == 0 or None)
    return None


def print_fields(fields: Mapping[str, object]) -> None:
    """A line for each field that has a value."""
    shown = {plain(name): value for name, value in fields.items() if value is not None}
    width = max(map(len, shown), default=0)
    for name, value in shown.items():
        typer.echo(f"{typer.style(name.ljust(width), bold=True)}  {plain(value)}")


def print_items(
    items: Iterable[object], columns: Sequence[str], as_json: bool, empty: str, limit: int | None = None
) -> None:
    """Structs as a table of the fields named, or whole as a JSON array."""
    rest = iter(items)
    shown = list(rest) if limit is None else [item for _, item in zip(range(limit), rest, strict=False)]
    if as_json:
        print_json(shown)
    else:
        rows = ([getattr(item, column) for column in columns] for item in shown)
        print_table([column.replace("_", " ") for column in columns], rows, empty)
    if next(rest, None) is not None:
        say(f"There are more than {limit}. Raise --limit to see them.", err=True)


def print_content(content: "Content") -> None:
    """A message, indented. Its HTML is left out, since its text says the same."""
    for name, value in msgspec.to_builtins(content).items():
        if name not in ("text", "html"):
            say(f"  {name}: {plain(value)}")
    for line in (content.text or "").splitlines():
        say(f"  | {line}".rstrip())


def print_result(value: object, as_json: bool, sentence: str) -> None:
    if as_json:
        print_json(value)
    else:
        typer.echo(plain(sentence))
