import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from bids_lesionsim.errors import InputError
from bids_lesionsim.imaging.filters import gaussian
from bids_lesionsim.imaging.grid import Grid
from bids_lesionsim.imaging.resample import resample
from bids_lesionsim.imaging.volume import Image, Mask
from bids_lesionsim.open_data.demo_people import make_person
from bids_lesionsim.registration import cells
from bids_lesionsim.registration.builtin import BuiltinRegistration, align_affine
from bids_lesionsim.registration.nonrigid import Stage, near_brain, refine
from bids_lesionsim.registration.protocol import RegistrationInput
from bids_lesionsim.registration.transforms import Linear, Warp
from bids_lesionsim.registration.working import working_scan


@pytest.fixture(scope="module")
def t1w():
    return make_person(np.random.default_rng(0), spacing_mm=2).t1w


def stripped(image, ignore=None):
    return RegistrationInput(image, Mask(image.data > 0, image.grid), ignore)


def align(fixed, moving):
    return BuiltinRegistration().align(fixed, moving, workspace=None)


def error_mm(found, true, image):
    points = image.grid.to_world(np.argwhere(image.data > 0)[::50])
    return np.linalg.norm(found.map_points(points) - true.map_points(points), axis=1).mean()


def moved(image, degrees, scale=1.0):
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix() * scale
    matrix[:3, 3] = 400, -250, 90
    return Image(image.data, Grid(image.grid.shape, matrix @ image.grid.affine)), Linear(matrix)


@pytest.mark.parametrize("degrees", [(30, 0, 0), (0, -30, 0), (20, 20, -30)])
def test_a_tilted_stretched_and_distant_brain_is_found(t1w, degrees):
    moving, true = moved(t1w, degrees, scale=np.array([1.15, 0.9, 1.05]))
    assert error_mm(align_affine(stripped(t1w), stripped(moving)), true, t1w) < 0.5


def test_the_rigid_fit_is_rigid_and_copes_with_thick_slices_and_shading(t1w):
    x, y, z = t1w.grid.shape
    thick = resample(t1w, Grid((x, y, z // 2), t1w.grid.affine @ np.diag([1, 1, 2, 1])))
    shaded = thick.with_data(thick.data * np.linspace(0.7, 1.3, x)[:, None, None])
    moving, true = moved(shaded, (10, -5, 15))
    rigid = align(stripped(t1w), stripped(moving)).rigid
    assert error_mm(rigid, true, t1w) < 0.5
    np.testing.assert_allclose(np.linalg.svd(rigid.matrix[:3, :3]).S, 1)


def test_a_known_deformation_is_recovered(t1w):
    field = gaussian(np.random.default_rng(1).normal(size=(3, *t1w.grid.shape)), 7)
    true = Warp(Linear(np.eye(4)), field * (3 / field.std()), t1w.grid)
    fixed = true.pull(t1w, t1w.grid)
    found = align(stripped(fixed), stripped(t1w)).nonrigid
    assert error_mm(found.linear, true, fixed) > 2
    assert error_mm(found, true, fixed) < 1.2


@pytest.mark.parametrize("order", [1, -1], ids=["fixed", "moving"])
def test_ignored_voxels_have_no_influence(t1w, order):
    other = stripped(make_person(np.random.default_rng(1), spacing_mm=2).t1w)
    blot = np.zeros(t1w.grid.shape, bool)
    blot[30:42, 50:62, 50:58] = True
    fields = []
    for value in (1, 1e4):
        image = t1w.with_data(np.where(blot, value, t1w.data))
        pair = stripped(image, Mask(blot, t1w.grid)), other
        fields.append(align(*pair[::order]).nonrigid.displacement_mm)
    np.testing.assert_array_equal(*fields)


def test_even_a_folded_start_ends_unfolded(t1w):
    scan = working_scan(stripped(t1w), 2.0).halved()
    field = np.random.default_rng(0).normal(0, 8, (3, *scan.trust.grid.shape)).astype(np.float32)
    assert cells.determinants(field / 4).min() < 0
    start = Warp(Linear(np.eye(4)), field, scan.trust.grid)
    warp = refine(scan, scan, start, Stage(2, 60), near_brain(scan))
    assert cells.determinants(warp.displacement_mm / 4).min() > 0


def test_a_brain_that_is_all_ignored_is_refused(t1w):
    with pytest.raises(InputError, match="no brain voxels"):
        align_affine(stripped(t1w), stripped(t1w, Mask(t1w.data > 0, t1w.grid)))
