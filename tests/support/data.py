"""Public data sets, which are read from a directory next to the checkout."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
DATA = Path(os.environ.get("TOOLSOLVE_TEST_DATA", ROOT.parent / "shared" / "data"))


def get_public_data(name):
    path = DATA / name
    if not path.exists():
        pytest.skip(f"the public data {name} is not in {DATA}; set TOOLSOLVE_TEST_DATA")
    return path
