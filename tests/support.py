"""Where tests find real scans and outside programs, and how they skip without them."""

import os
import shutil
from pathlib import Path

import pytest

SHARED = Path(os.environ.get("LESIONSIM_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))

# `make test-real` runs these, and conftest.py skips them where there are no scans.
needs_real_scans = pytest.mark.real_scans


def needs_program(name):
    return pytest.mark.skipif(not shutil.which(name), reason=f"needs `{name}` on PATH")
