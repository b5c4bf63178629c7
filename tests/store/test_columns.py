"""A migration can add a column to any table without breaking what writes to it."""

import re
from pathlib import Path

import tidings.store


def test_every_insert_names_its_columns():
    sources = {path: path.read_text() for path in Path(tidings.store.__file__).parent.rglob("*.py")}
    inserts = [
        (name, found) for name, text in sources.items() for found in re.findall(r"INTO \w+\s+(?:AS \w+ )?\S", text)
    ]

    assert len(inserts) > 40
    assert [each for each in inserts if not each[1].endswith("(")] == []
