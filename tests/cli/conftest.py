import shlex

import pytest

from tests.cli.support import TIDINGS, run


@pytest.fixture
def local(tmp_path):
    """Runs `tidings` in an empty directory."""
    return lambda line, **env: run(TIDINGS, *shlex.split(line), cwd=tmp_path, env=env)


@pytest.fixture
def cli(local, tidings):
    """Runs `tidings` against the running service."""
    return lambda line: local(line, TIDINGS_URL=tidings.url, TIDINGS_API_KEY=tidings.key)
