import numpy as np
import pytest

from bids_lesionsim.imaging.grid import Grid
from bids_lesionsim.imaging.volume import Labels, Mask
from bids_lesionsim.patients.caudate_border import caudate_warnings


@pytest.mark.parametrize("thickness_mm", [1, 5])
def test_a_caudate_is_doubted_under_wide_lesions_that_no_mask_covers(thickness_mm):
    grid = Grid((40, 20, 20), np.diag([1, 1, thickness_mm, 1]))
    labels = Labels(np.zeros(grid.shape, Labels.dtype), grid)
    labels.data[5:11, 5:11, 5:9], labels.data[28:34, 5:11, 5:9] = 11, 50
    lesions = Mask(np.zeros(grid.shape, bool), grid)
    lesions.data[:5] = lesions.data[27, 7:9, 6] = True

    both = {"Left-Caudate", "Right-Caudate"}
    (warning,) = caudate_warnings(labels, both, lesions, None)
    assert "borders Left-Caudate, so" in warning
    assert not caudate_warnings(labels, both, lesions, lesions)
    assert not caudate_warnings(labels, {"Right-Caudate"}, lesions, None)
