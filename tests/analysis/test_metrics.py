import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from bids_lesionsim.analysis.metrics import COLUMNS, empty_rows, score
from bids_lesionsim.imaging.grid import Grid
from bids_lesionsim.imaging.volume import Labels, Mask

SPACING = (2.0, 1.0, 1.5)
GRID = Grid((16, 12, 10), np.diag([*SPACING, 1]))
THALAMUS = 10


def slab(start, stop, value=THALAMUS):
    """Slices of 4 x 5 voxels, which hold 60 mm³ each."""
    data = np.zeros(GRID.shape)
    data[start:stop, 2:6, 0:5] = value
    return Labels(data, GRID)


def lesion(start, stop):
    return Mask(slab(start, stop).data, GRID)


def test_overlaps_and_volumes():
    rows = score(slab(3, 9), baseline=slab(2, 7), truth=slab(2, 6), lesions=lesion(5, 8))
    expected = {
        "dice": 60,
        "delta_dice": 60 - 800 / 9,
        "false_positive_dice": 60,
        "false_negative_dice": 20,
        "volume_mm3": 360,
        "delta_volume_mm3": 60,
        "delta_volume_pct": 20,
        "agreement_dice": 800 / 11,
        "lesion_overlap_mm3": 60,
        "overlaid": 1,
        "lesion_distance_mm": 0,
    }
    assert {name: rows[0][name] for name in expected} == pytest.approx(expected)
    assert json.loads(json.dumps(rows, allow_nan=False)) == rows
    assert all(list(row) == ["structure", *COLUMNS] for row in rows)


def test_without_manual_labels_of_a_structure_the_healthy_segmentation_locates_it():
    for truth in None, slab(12, 14, value=16):
        row = score(slab(2, 12), slab(2, 7), truth, lesion(9, 10))[0]
        assert (row["dice"], row["overlaid"], row["lesion_distance_mm"]) == (None, 0, 6.0)
        assert row["delta_volume_pct"] == 100


def test_a_lost_structure_counts_and_an_unknown_one_does_not():
    lost, unknown, *_ = score(slab(0, 0), slab(2, 6), slab(2, 6), lesion(0, 0))
    assert (lost["dice"], lost["delta_dice"], lost["delta_volume_pct"]) == (0, -100, -100)
    assert lost["surface_distance_mm"] is lost["overlaid"] is None
    assert (unknown["volume_mm3"], unknown["delta_volume_pct"], unknown["dice"]) == (None,) * 3


def test_a_failed_segmentation_has_no_values():
    rows = empty_rows()
    assert len(rows) == 15
    assert {row[name] for row in rows for name in COLUMNS} == {None}


def test_other_grids_are_refused():
    with pytest.raises(ValueError, match="different grids"):
        score(slab(2, 6), Labels(slab(2, 6).data, Grid(GRID.shape, np.eye(4))), None, None)


@given(st.integers(0, 1000))
def test_distances_agree_with_a_distance_transform(seed):
    fields = ndimage.gaussian_filter(
        np.random.default_rng(seed).random((3, *GRID.shape)), (0, 2, 2, 2)
    )
    found, healthy, lesions = (
        field > np.quantile(field, q) for field, q in zip(fields, (0.7, 0.8, 0.99), strict=True)
    )
    labels = (Labels(THALAMUS * each, GRID) for each in (found, healthy))
    row = score(*labels, None, Mask(lesions, GRID))[0]

    def distance_to(mask):
        return ndimage.distance_transform_edt(~mask, SPACING)

    a, b = (mask & ~ndimage.binary_erosion(mask) for mask in (found, healthy))
    assert row["surface_distance_mm"] == pytest.approx(
        np.r_[distance_to(a)[b], distance_to(b)[a]].mean()
    )
    assert row["lesion_distance_mm"] == pytest.approx(distance_to(lesions)[healthy].min())
