"""The sorts of file that `tidings templates` moves, and how each is read from a folder and from the service.

Both sides are brought to one form, the body of the route's PUT. So a file's comments and layout are no difference.
"""

import tomllib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import tomlkit
from msgspec import Struct

from tidings.client import Client
from tidings.config.loading import read_toml
from tidings.model.parsing import convert
from tidings.model.problems import Invalid
from tidings.model.templates import TemplateDocument
from tidings.model.workflows import WorkflowDocument
from tidings.rendering.files import files_in, read_file, read_partial

Body = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Sort:
    route: str  # It lists them, and takes a PUT and a DELETE for each name.
    folder: str
    document: type[Struct] | None  # What NAME.toml holds. Without one, the file NAME is the body's `source`.

    def read(self, path: Path) -> Body:
        return _normal(read_toml(path), self.document) if self.document else {"source": read_partial(path)}

    def from_view(self, view: Body) -> Body:
        if self.document is None:  # A file's line ends are read as \n, whatever they are.
            return {"source": view["source"].replace("\r\n", "\n").replace("\r", "\n")}
        return _normal({name: view[name] for name in self.document.__struct_encode_fields__}, self.document)


PARTIALS = Sort("/v1/partials", "templates/partials", None)
TEMPLATES = Sort("/v1/templates", "templates", TemplateDocument)
WORKFLOWS = Sort("/v1/workflows", "workflows", WorkflowDocument)
SORTS = (PARTIALS, TEMPLATES, WORKFLOWS)  # Each may use those before it.


class Item(NamedTuple):
    sort: Sort
    name: str

    @property
    def path(self) -> str:
        return f"{self.sort.folder}/{self.name}{'.toml' if self.sort.document else ''}"

    def text(self, body: Body) -> str:
        """As its file would be written."""
        if self.sort.document is None:
            return str(body["source"])
        return tomlkit.dumps(_for_toml(body))


@dataclass(frozen=True, slots=True)
class Comparison:
    ours: dict[Item, Body]
    theirs: dict[Item, Body]
    paths: dict[Item, Path]  # Where each is, or would be.
    read_only: set[Item]  # The service has these as files of its own.

    @property
    def differing(self) -> list[Item]:
        """In the order of SORTS. Within a sort the new come first, since a changed partial may use a new one."""
        found = [item for item in self.paths if self.ours.get(item) != self.theirs.get(item)]
        return sorted(found, key=lambda item: (SORTS.index(item.sort), item in self.theirs, item.name))


def compare(directory: Path, client: Client) -> Comparison:
    files = {
        Item(sort, path.stem if sort.document else path.name): path
        for sort in SORTS
        for path in files_in(directory / sort.folder)
        if sort.document is None or path.suffix.lower() == ".toml"
    }
    ours = {item: read_file(path, item.sort.read) for item, path in files.items()}
    views = {Item(sort, view["name"]): view for sort in SORTS for view in client.items(sort.route)}
    return Comparison(
        ours=ours,
        theirs={item: item.sort.from_view(view) for item, view in views.items()},
        paths={item: directory / item.path for item in views} | files,
        read_only={item for item, view in views.items() if view["read_only"]},
    )


def _normal(document: Mapping[str, Any], shape: type[Struct]) -> Body:
    body: Body = msgspec.to_builtins(convert(document, shape), enc_hook=str)
    return body


def _for_toml(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _for_toml(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_for_toml(each) for each in value]
    if value is None:
        raise Invalid("It holds a null, which TOML cannot. Take that out through the API or the console.")
    return _string(value) if isinstance(value, str) else value


def _string(text: str) -> Any:
    """Without escapes where TOML allows, so that HTML reads in a review as it was written."""
    # TOML drops a line break that follows the opening quotes.
    forms = [f"'''\n{text}'''"] if "\n" in text else [f"'{text}'", f"'''{text}'''"] if '"' in text else []
    for form in forms:
        with suppress(ValueError):
            if tomllib.loads(f"text = {form}") == {"text": text}:
                return tomlkit.value(form)
    return text
