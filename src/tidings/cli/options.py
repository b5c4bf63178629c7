"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

DEFAULT_CONFIG = Path("tidings.toml")
Config = Annotated[Path, typer.Option("--config", envvar="TIDINGS_CONFIG", help="The configuration file.")]
OnlyTenant = Annotated[str | None, typer.Option(metavar="ID", help="Only this tenant's.")]
OnlyTopic = Annotated[str | None, typer.Option(metavar="NAME", help="Only those about this topic.")]
OnlyTemplate = Annotated[str | None, typer.Option(metavar="NAME", help="Only this template's.")]
