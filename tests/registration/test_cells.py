import os
import subprocess
import sys

WARP = """
import sys
import numpy as np
from bids_lesionsim.registration.cells import warp_cells
from bids_lesionsim.registration.nonrigid import list_cells

rng = np.random.default_rng(0)
image, field, skew = (rng.random(shape, "f4") for shape in [(40,) * 3, (3, 20, 20, 20), (4, 4)])
warped = np.zeros_like(image)
warp_cells(image, np.eye(4, dtype="f4") + skew / 20, field, list_cells(field[0] >= 0), warped)
sys.stdout.buffer.write(warped.tobytes())
"""


def test_warping_rounds_alike_freshly_compiled_and_from_the_cache(tmp_path):
    """The corrector's training would magnify a difference in the last bit."""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    fresh, cached = (
        subprocess.check_output([sys.executable, "-c", WARP], env=environment) for _ in range(2)
    )
    assert len(fresh) == 4 * 40**3
    assert fresh == cached
