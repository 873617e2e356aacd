import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from bids_lesionsim.anatomy.template import template_brain
from bids_lesionsim.augmentation.scanner import respaced
from bids_lesionsim.imaging.grid import Grid, map_points
from bids_lesionsim.imaging.io import read_image
from bids_lesionsim.imaging.volume import Image
from bids_lesionsim.registration.contrasts import align_contrasts
from tests.support import SHARED, needs_real_scans

POINTS_MM = [(0, 0, 0), (50, 0, 0), (0, -60, 0), (0, 0, 50)]


@pytest.fixture(scope="module")
def pair():
    """A T1w, and a thick-sliced scan on which fluid and white matter are both dark."""
    brain = template_brain()
    other = brain.with_data(np.interp(brain.data, [0, 35, 60, 90], [0, 10, 200, 110]))
    return respaced(brain, (2, 2, 2)), respaced(other, (2, 2, 4))


def error_mm(fixed, moving, degrees, shift_mm):
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix()
    matrix[:3, 3] = shift_mm
    moved = Image(moving.data, Grid(moving.grid.shape, matrix @ moving.grid.affine))
    found = align_contrasts(fixed, moved).map_points(POINTS_MM)
    return np.linalg.norm(found - map_points(matrix, POINTS_MM), axis=1).max()


@pytest.mark.parametrize("shift_mm", [(3, -4, 2), (200, 40, -300)])
def test_a_known_movement_is_recovered(pair, shift_mm):
    assert error_mm(*pair, (12, -5, 7), shift_mm) < 0.5


def test_aligned_images_stay_put(pair):
    assert np.array_equal(align_contrasts(*pair).matrix, np.eye(4))


@needs_real_scans
def test_a_real_flair():
    folder = SHARED / "ms" / "sub-lj26" / "anat"
    t1w, flair = (read_image(folder / f"sub-lj26_{name}.nii.gz") for name in ("T1w", "FLAIR"))
    assert np.array_equal(align_contrasts(t1w, flair).matrix, np.eye(4))
    assert error_mm(t1w, flair, (6, 3, -4), (5, -3, 8)) < 1
