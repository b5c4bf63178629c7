"""The code on a recipe's page, so that a test runs what a reader would copy."""

import re
import sys
from pathlib import Path

from tests.cli.support import ROOT, run


def blocks_of(recipe, language):
    page = (ROOT / f"docs/recipes/{recipe}.md").read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", page, re.DOTALL | re.MULTILINE)


def files_of(recipe):
    """The blocks that begin with a comment which names their file."""
    named = (re.match(r"(?://|#) (\S+\.\w+)\n", block) for block in blocks_of(recipe, r"\w+"))
    return {match[1]: match.string for match in named if match}


async def shell(script, cwd, **env):
    """With `tidings` and `python` from this environment."""
    path = f'PATH="{Path(sys.executable).parent}:$PATH"\n'
    return await run("bash", "-euo", "pipefail", "-c", path + script, cwd=cwd, env=env)
