"""Where tests find real scans and outside programs, and how they skip without them."""

import os
import shutil
from pathlib import Path

import pytest

SHARED = Path(os.environ.get("LESIONSIM_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))

# Its arguments are what a test needs of `SHARED` that `lesionsim fetch` does not give.
needs_real_scans = pytest.mark.real_scans


def needs_program(name):
    return pytest.mark.skipif(not shutil.which(name), reason=f"needs `{name}` on PATH")
