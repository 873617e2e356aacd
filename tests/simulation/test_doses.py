from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from scipy import ndimage

from bids_lesionsim.model.settings import Settings
from bids_lesionsim.simulation.graft import Skipped, graft
from tests.simulation.phantoms import DEFAULTS, GRID, place, region, scan

CONFLUENT = region(np.s_[14:34, 6:18, 6:31])  # 6 ml
SMALL = region(*(np.s_[x : x + 4, 26:31, z : z + 5] for x in (15, 25) for z in (10, 25)))  # 0.4 ml
CORE = (28, 12, 22)


def donor(lesions):
    made = scan(lesions)
    distance = np.linalg.norm(np.moveaxis(np.indices(GRID.shape), 0, -1) - CORE, axis=-1)
    t1w = made.images["T1w"]
    darkened = np.where(CONFLUENT, 30 + distance, t1w.data)
    return replace(made, images={"T1w": t1w.with_data(darkened)})


@pytest.fixture(scope="module")
def placement():
    return place(donor(CONFLUENT | SMALL))


@pytest.mark.parametrize("seed", range(3))
def test_doses_are_nested_and_have_their_volume(placement, seed):
    doses_ml = [0.5, 1, 3, 6.4]
    masks = [graft(placement, Settings(random_seed=seed), dose).mask for dose in doses_ml]
    assert [mask.volume_mm3 / 1000 for mask in masks] == pytest.approx(doses_ml, abs=0.028)
    for smaller, larger in pairwise(masks):
        assert larger.data[smaller.data].all()


def test_the_seed_chooses_the_lesions():
    placement = place(scan(SMALL))
    masks = {graft(placement, Settings(random_seed=s), 0.2).mask.data.tobytes() for s in range(6)}
    assert len(masks) > 1


@pytest.mark.parametrize("dose_ml", [0.3, 1, 3])
def test_a_dose_has_the_whole_loads_sides_and_grows_from_the_darkest_core(dose_ml):
    made = graft(place(donor(CONFLUENT)), DEFAULTS, dose_ml)
    assert made.mask.data[:20].sum() / made.mask.data.sum() == pytest.approx(0.3, abs=0.02)
    assert made.mask.data[CORE]
    assert made.table.loc[0, "placed_share"] == pytest.approx(dose_ml / 6, abs=1e-3)


def test_a_dose_fades_out_and_its_drawn_mask_shrinks_with_it(placement):
    small, large, whole = (graft(placement, DEFAULTS, dose) for dose in (0.5, 2, None))
    for inner, outer in pairwise([small.mask, small.drawn, large.drawn, whole.drawn]):
        assert outer.data[inner.data].all()
    assert 500 < small.drawn.volume_mm3 < 1000
    steps = ndimage.distance_transform_cdt(~small.mask.data, "taxicab")
    profile = [small.images["T1w"].data[CONFLUENT & (steps == n)].mean() for n in (0, 1, 2, 8)]
    assert profile == sorted(profile)
    assert profile[1] < 750
    assert profile[-1] == pytest.approx(800, abs=2)


def test_a_part_spans_the_pieces_that_csf_cuts_a_lesion_into():
    host = scan(csf=np.s_[23:25, 2:38, 2:38])
    assert graft(place(donor(CONFLUENT), host), DEFAULTS, 4).mask.volume_mm3 == 4000


def test_a_dose_has_no_lesion_under_the_floor_and_those_left_out_say_so():
    table = graft(place(scan(SMALL)), DEFAULTS, 0.06).table
    assert sorted(table["reason"].fillna("")) == ["", "", *["not in this dose"] * 2]
    assert table.query("status == 'placed'")["placed_volume_mm3"].min() > 27


def test_a_dose_that_the_donor_cannot_supply_is_skipped(placement):
    assert graft(placement, DEFAULTS, 7).mask.volume_mm3 == 6400
    skipped = graft(placement, DEFAULTS, 7.2)
    assert isinstance(skipped, Skipped)
    assert "only 6.40 ml of a dose of 7.2 ml" in skipped.reason
