"""Reads the templates, partials and workflows that are kept beside the configuration."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from tidings.config.loading import read_toml
from tidings.model.parsing import convert
from tidings.model.problems import Invalid
from tidings.model.templates import TemplateDocument
from tidings.model.workflows import WorkflowDocument
from tidings.rendering.checking import check_partial
from tidings.rendering.errors import RenderError

T = TypeVar("T")

_DROPPINGS = ("~", ".bak", ".orig", ".rej", ".swo", ".swp", ".tmp", "thumbs.db", "desktop.ini")


def read_templates(directory: Path) -> tuple[dict[str, TemplateDocument], dict[str, str]]:
    """The templates still need `check_template`, since they may use partials that were saved by the API."""
    paths = [path for path in files_in(directory) if path.suffix.lower() == ".toml"]
    templates = {path.stem: read_file(path, _template) for path in paths}
    partials = {path.name: read_file(path, read_partial) for path in files_in(directory / "partials")}
    return templates, partials


def read_workflows(directory: Path) -> dict[str, WorkflowDocument]:
    paths = [path for path in files_in(directory) if path.suffix.lower() == ".toml"]
    return {path.stem: read_file(path, lambda path: convert(read_toml(path), WorkflowDocument)) for path in paths}


def files_in(directory: Path) -> list[Path]:
    """Without what editors and file managers leave behind."""
    return [
        path
        for path in sorted(directory.glob("*"))
        if not path.name.startswith((".", "#", "~")) and not path.name.lower().endswith(_DROPPINGS) and path.is_file()
    ]


def read_file(path: Path, read: Callable[[Path], T]) -> T:
    """Whatever is wrong is told with the file's path."""
    try:
        return read(path)
    except Invalid as problem:
        raise RenderError(f"{path}: {problem.detail}") from None
    except UnicodeDecodeError:
        raise RenderError(f"{path}: This file is not in UTF-8. Save it again with that encoding.") from None
    except OSError as error:
        raise RenderError(f"{path}: This file cannot be read: {error.strerror}.") from None


def _template(path: Path) -> TemplateDocument:
    return convert(read_toml(path), TemplateDocument)


def read_partial(path: Path) -> str:
    source = path.read_text(encoding="utf-8-sig")
    check_partial(path.name, source)
    return source
