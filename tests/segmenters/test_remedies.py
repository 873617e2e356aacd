import numpy as np
import pytest

from bids_lesionsim.imaging.grid import Grid
from bids_lesionsim.imaging.volume import Image, Mask
from bids_lesionsim.segmenters.methods import parse_method
from bids_lesionsim.segmenters.remedies import fill_error_pct, given_mask
from bids_lesionsim.segmenters.white_matter_filling import white_matter_filled

GRID = Grid((60, 9, 9), np.eye(4))


def ten_cubes():
    data = np.zeros(GRID.shape, bool)
    for start in range(1, 60, 6):
        data[start : start + 3, 3:6, 3:6] = True
    return Mask(data, GRID)


@pytest.mark.parametrize(
    ("flaw", "voxels"), [("", 270), ("+erode1", 10), ("+dilate1", 810), ("+miss30", 189)]
)
def test_imperfect_masks(flaw, voxels):
    assert given_mask(parse_method(f"fusion+mask{flaw}"), ten_cubes(), seed=0).data.sum() == voxels


def test_the_seed_decides_which_lesions_are_missed():
    method = parse_method("fusion+fill+miss30")
    first, again, other = (given_mask(method, ten_cubes(), seed).data for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()


def test_fill_error_counts_the_lesions_alone():
    lesions = ten_cubes()
    healthy = Image(np.full(GRID.shape, 200), GRID)
    filled = Image(np.where(lesions.data, 190, 0), GRID)
    assert fill_error_pct(filled, healthy, lesions) == pytest.approx(5)


def test_wmfill_follows_each_slices_white_matter_with_half_of_its_spread():
    grid = Grid((60, 60, 12), np.eye(4))
    random = np.random.default_rng(0)
    # Slices alternate in brightness, which no smooth bias field can follow.
    white = np.resize([100.0, 108.0], 12)
    t1w = np.tile(np.repeat([0.2, 0.6, 0.6, 1, 1], 3), 4)[:, None, None] * white
    t1w = t1w + random.normal(0, 2, grid.shape)
    lesions = np.zeros(grid.shape, bool)
    lesions[25:50, 10:50, 4:8] = True
    t1w[lesions], t1w[55:, :4] = 60, 400  # and a vessel
    scan, brain = Image(t1w, grid), Mask(np.ones(grid.shape), grid)
    filled = white_matter_filled(scan, brain, Mask(lesions, grid)).data
    assert np.array_equal(filled[~lesions], scan.data[~lesions])
    block = filled[25:50, 10:50, 4:8]
    assert block.mean(axis=(0, 1)) == pytest.approx(white[4:8], abs=0.3)
    assert block.std(axis=(0, 1)) == pytest.approx([1] * 4, abs=0.1)
