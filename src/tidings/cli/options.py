"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

DEFAULT_CONFIG = Path("tidings.toml")
Config = Annotated[Path, typer.Option("--config", envvar="TIDINGS_CONFIG", help="The configuration file.")]
