import numpy as np
import pytest
from scipy import ndimage

from benchmarks.heads import VARIANTS, read_head
from bids_lesionsim.anatomy.brain import find_brain, is_stripped
from bids_lesionsim.anatomy.template import template_brain
from bids_lesionsim.augmentation.scanner import padded, respaced, tilted
from bids_lesionsim.errors import InputError
from bids_lesionsim.imaging.grid import Grid
from bids_lesionsim.imaging.volume import Image, Mask
from tests.support import SHARED, needs_real_scans


def dice(a, b):
    return 2 * (a.data & b.data).sum() / (a.data.sum() + b.data.sum())


@pytest.fixture(scope="module")
def stripped():
    """The template as a smaller brain with a bulge, so that no affine map fits its outline."""
    small = padded(respaced(template_brain(), (1.5, 1.5, 1.5)), ((6, 6),) * 3)
    x, y, z = np.indices(small.grid.shape, np.float32)
    x += 5 * np.sin(y / 18) * np.sin(z / 15)
    data = ndimage.map_coordinates(small.data, [x, y, z], order=0)
    return Image(
        data * (data > 25), Grid(data.shape, small.grid.affine @ np.diag([0.85] * 3 + [1]))
    )


@pytest.fixture(scope="module")
def head(stripped):
    brain = Mask(ndimage.binary_fill_holes(stripped.data > 0), stripped.grid)
    distance_mm = ndimage.distance_transform_edt(~brain.data, stripped.grid.spacing_mm)
    around = np.select([distance_mm < 5, distance_mm < 12], [10, 110])
    return stripped.with_data(np.where(brain.data, stripped.data, around)), brain


@pytest.mark.parametrize("blank", [0, -2.5])
def test_a_stripped_brain_is_all_that_is_not_blank(blank):
    grid = Grid((12, 12, 12), np.eye(4))
    expected = np.zeros(grid.shape, bool)
    expected[2:10, 2:10, 0:10] = True
    data = np.where(expected, 100.0, blank)
    data[5:7, 5:7, 5:7] = blank
    data[2, 4, 4] = -7
    assert np.array_equal(find_brain(Image(data, grid)).data, expected)


def test_noise_and_lesions_leave_a_stripped_mask_alone(stripped):
    brain = find_brain(stripped)
    data = stripped.data + brain.data * np.random.default_rng(0).normal(0, 15, brain.grid.shape)
    data[50:80, 60:100, 60:80] *= 0.3
    assert np.array_equal(find_brain(stripped.with_data(data)).data, brain.data)


def test_a_halo_from_spline_interpolation_is_not_brain(stripped):
    shifted = stripped.with_data(ndimage.shift(stripped.data, 0.3, order=3))
    shifted = shifted.with_data(shifted.data * (np.abs(shifted.data) > 1e-3))
    assert dice(find_brain(shifted), find_brain(stripped)) > 0.95


def test_a_small_head_in_blank_air_is_not_stripped(stripped, head):
    assert np.count_nonzero(head[0].data) * stripped.grid.voxel_mm3 < 2.1e6
    assert is_stripped(stripped)
    assert not is_stripped(head[0])


@pytest.mark.parametrize("air", [0, 3])
def test_a_slab_through_a_head_is_not_stripped(head, air):
    slab = head[0].crop(np.s_[:, :, 45:85])
    data = slab.data + air * np.random.default_rng(0).random(slab.grid.shape)
    assert not is_stripped(slab.with_data(data))


@pytest.mark.parametrize("variant", ["neck", "origin", "bias", "defaced", "5mm-slices", "mp2rage"])
def test_the_brain_is_found_in_a_difficult_head(head, variant):
    image, brain = VARIANTS[variant](*head)
    assert dice(find_brain(image), brain) > 0.95


def test_the_brain_is_found_in_a_head_tilted_about_every_axis(head):
    image, brain = (tilted(volume, (-30, 15, 20)) for volume in head)
    assert dice(find_brain(image), brain) > 0.96


def test_a_scan_with_no_brain_is_refused():
    grid = Grid((50, 50, 50), np.diag([4.0, 4, 4, 1]))
    with pytest.raises(InputError, match="blank"):
        find_brain(Image(np.zeros(grid.shape), grid))
    with pytest.raises(InputError, match="No brain"):
        find_brain(Image(np.random.default_rng(0).random(grid.shape), grid))


@needs_real_scans("heads")
def test_the_icbm152_head():
    image, brain = read_head(SHARED, "icbm152")
    assert dice(find_brain(image), brain) > 0.96
