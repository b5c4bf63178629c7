"""Runs the manual's recipes as they are written."""

import re
import tomllib

from tests.cli.support import ROOT


def blocks(recipe, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / f"docs/recipes/{recipe}.md").read_text(), re.DOTALL)


def write_files(recipe, directory):
    """Adds each block of Python to the file that its first line names."""
    for block in blocks(recipe, "python"):
        with (directory / block.partition("\n")[0].removeprefix("# ")).open("a") as file:
            file.write(block)


def settings_of(recipe):
    return tomllib.loads("".join(blocks(recipe, "toml")))
