from dataclasses import replace

import numpy as np
import pytest

from bids_lesionsim.imaging.grid import Grid
from bids_lesionsim.imaging.volume import Mask
from bids_lesionsim.model.settings import Settings
from bids_lesionsim.simulation.dictionary import list_lesions
from tests.simulation.phantoms import DEFAULTS, GRID, LESION_T1W, dictionary, region, scan


def test_a_lesion_is_trimmed_to_what_is_not_white_matter():
    dark = region(np.s_[20:23, 20:24, 20:25])
    donor = replace(scan(dark), lesions=Mask(region(np.s_[18:26, 18:26, 18:26]), GRID))
    found = dictionary(donor)
    assert np.array_equal(found.lesions.data, dark)
    (row,) = found.table.itertuples()
    assert (row.donor, row.volume_mm3, row.contrast) == ("p1", 60, LESION_T1W)
    assert (row.x_mm, row.y_mm, row.z_mm) == (21, 21.5, 22)


def test_a_drawn_lesion_that_does_not_show_is_listed_with_no_volume():
    donor = replace(scan(), lesions=Mask(region(np.s_[20:25, 20:25, 20:25]), GRID))
    assert list(dictionary(donor).table["volume_mm3"]) == [0]


@pytest.mark.parametrize(("connectivity", "n_lesions"), [(6, 3), (18, 2), (26, 1)])
def test_connectivity_decides_what_is_one_lesion(connectivity, n_lesions):
    middle = np.s_[20:22, 20:22, 20:22]
    on_an_edge, on_a_corner = np.s_[22:24, 22:24, 20:22], np.s_[18:20, 18:20, 18:20]
    donor = scan(region(middle, on_an_edge, on_a_corner))
    assert len(dictionary(donor, Settings(connectivity=connectivity)).table) == n_lesions


@pytest.mark.parametrize(
    ("spacing_mm", "gap_voxels", "expected"),
    [(1, 0, "LV"), (1, 1, "LV"), (1, 2, "WM"), (2, 0, "LV"), (2, 1, "WM"), (0.5, 3, "LV")],
)
def test_a_lesion_within_the_distance_of_the_ventricle_is_lv(spacing_mm, gap_voxels, expected):
    grid = Grid(GRID.shape, np.diag([spacing_mm] * 3 + [1.0]))
    donor = scan(region(np.s_[10 + gap_voxels : 16, 20:24, 20:24]), grid=grid)
    (row,) = dictionary(donor).table.itertuples()
    assert (row.type, row.ventricle_distance_mm) == (expected, gap_voxels * spacing_mm)


def test_csf_that_is_not_ventricle_makes_no_lv_lesion():
    donor = scan(region(np.s_[10:14, 20:24, 20:24]))
    assert list(list_lesions("p1", donor, Mask(region(), GRID), DEFAULTS).table["type"]) == ["WM"]


def test_more_lesions_than_a_byte_can_number():
    found = dictionary(scan(region(np.s_[14:35:3, 10:31:3, 10:31:3])))
    assert found.lesions.data.max() == len(found.table) == 343


def test_the_drawn_mask_is_shared_among_its_lesions_and_a_speck_goes_with_its_neighbour():
    first, second = region(np.s_[14:18, 20:24, 20:24]), region(np.s_[26:30, 20:24, 20:24])
    drawn = Mask(region(np.s_[14:34, 20:24, 20:24]), GRID)
    found = dictionary(replace(scan(first | second | region(np.s_[32, 21, 21])), lesions=drawn))
    assert found.drawn.data[14:34, 21, 21].tolist() == [1] * 8 + [2] * 12
    assert list(found.table["drawn_mm3"]) == [128, 191, 1]
