from dataclasses import replace

import numpy as np
import pytest

from bids_lesionsim.augmentation.deformation import swelling, volume_ratio
from bids_lesionsim.augmentation.scanner import padded
from bids_lesionsim.errors import InputError
from bids_lesionsim.imaging.filters import dilate, gaussian
from bids_lesionsim.imaging.grid import Grid
from bids_lesionsim.imaging.volume import Mask
from bids_lesionsim.longitudinal.estimate import Changes
from bids_lesionsim.longitudinal.groupwise import Level, Weighting
from bids_lesionsim.longitudinal.identity import check_shapes
from bids_lesionsim.longitudinal.space import Lattice
from bids_lesionsim.longitudinal.visit import prepare
from bids_lesionsim.open_data.demo_people import Person, make_person
from bids_lesionsim.registration.transforms import Linear, Warp
from tests.longitudinal.rescans import rescan, stranger


@pytest.fixture(scope="module")
def person():
    return make_person(np.random.default_rng(1), spacing_mm=3)


@pytest.fixture(scope="module")
def baseline(person):
    return rescan("a", person)


def changes(*visits):
    return Changes([prepare(visit) for visit in visits])


def test_a_loss_is_found_where_it_was_made_in_any_order(person, baseline):
    thalamus = person.labels.data == 10
    loss = swelling(-0.1 * thalamus, person.t1w.grid)
    true_pct = 100 * (volume_ratio(loss)[thalamus].mean() - 1)
    visits = baseline, rescan("b", person), rescan("c", person, loss)
    found = changes(*visits)
    still, later = found.between("a", "b"), found.between("a", "c")
    # Voxels of 3 mm show only a part of it.
    assert 0.6 < later.estimates["Left-Thalamus"].change_pct / true_pct < 1.1
    assert abs(later.estimates["Right-Putamen"].change_pct) < 1
    assert abs(still.estimates["Thalamus"].change_pct) < 2 * still.estimates["Thalamus"].error_pct
    assert still.warnings == []
    assert found.change_map_pct("a", "c").data.min() < true_pct / 2

    back = changes(*reversed(visits)).between("c", "a")
    for name, estimate in later.estimates.items():
        assert (100 + estimate.change_pct) * (100 + back.estimates[name].change_pct) == (
            pytest.approx(100**2)
        )
        assert back.estimates[name].error_pct == pytest.approx(estimate.error_pct)


def test_a_masked_lesion_changes_nothing(person, baseline):
    followup = rescan("b", person)
    labels = followup.labels.data
    lesions = followup.brain.with_data(dilate(labels == 10, 1) & (labels == 2))
    dark = followup.t1w.with_data(followup.t1w.data * (1 - 0.15 * lesions.data))
    pairs = followup, replace(followup, t1w=dark), replace(followup, t1w=dark, lesions=lesions)
    healthy, unmasked, masked = (
        changes(baseline, each).between("a", "b").estimates["Left-Thalamus"].change_pct
        for each in pairs
    )
    assert abs(masked - healthy) < 0.3 < abs(unmasked - healthy)


def test_another_protocol_is_named_and_widens_the_error(person, baseline):
    followup = rescan("b", person)
    data = gaussian(followup.t1w.data**0.7, (0, 0, 0.8)) * followup.brain.data
    data[::9, :, ::9] *= 1.6
    other = replace(followup, name="c", t1w=followup.t1w.with_data(data))
    found = changes(baseline, followup, other)
    alike, unlike = found.between("a", "b"), found.between("a", "c")
    assert (alike.same_protocol, unlike.same_protocol) == (True, False)
    for cause in ("only c enhances", "contrast", "c is more blurred"):
        assert cause in unlike.warnings[0]
    assert unlike.estimates["Thalamus"].error_pct > 1.5 * alike.estimates["Thalamus"].error_pct


def test_a_skull_tells_a_smaller_brain_from_a_smaller_picture(person):
    inside = dilate(person.t1w.data > 0, 1)
    t1w, inside = (padded(v, ((6, 6),) * 3) for v in (person.t1w, Mask(inside, person.t1w.grid)))
    scalp = t1w.with_data(gaussian(dilate(inside.data, 4) & ~dilate(inside.data, 2), 0.7) * 900)
    whole = Person(t1w, padded(person.labels, ((6, 6),) * 3), padded(person.lesions, ((6, 6),) * 3))

    def head(name, brain_scale, skull_scale):
        visit = rescan(name, whole, scale=brain_scale)
        skull = rescan(name, replace(whole, t1w=scalp), scale=skull_scale).t1w
        air = np.random.default_rng(0).uniform(1, 9, t1w.grid.shape)
        return replace(visit, t1w=t1w.with_data(visit.t1w.data + skull.data + air))

    found = changes(head("a", 1, 1), head("drift", 0.97, 0.97), head("atrophy", 0.97, 1))
    assert found.between("a", "drift").estimates["Brain"].change_pct == pytest.approx(0, abs=0.5)
    assert found.between("a", "atrophy").estimates["Brain"].change_pct == pytest.approx(-3, abs=1)


def test_scaling_alone_is_put_down_to_the_scanner(person, baseline):
    pair = changes(baseline, rescan("b", person, scale=1.03)).between("a", "b")
    brain = pair.estimates["Brain"]
    assert abs(brain.change_pct) < 0.7
    assert brain.change_pct + 2 * brain.error_pct > 3
    assert "put down to the scanner" in pair.warnings[0]


def test_other_folds_are_refused(person, baseline):
    with pytest.raises(InputError, match="not scans of one brain: aligned, their folds"):
        changes(baseline, stranger("b", person))


def test_only_a_shift_of_most_of_the_brain_is_refused():
    lattice = Lattice(Grid((20, 20, 20), np.eye(4)), np.ones((10, 10, 10), bool))
    level = Level(lattice, [], np.ones((2, 1000)), np.ones((2, 1000)), Weighting(0, 0))
    still, moved = (Warp.from_linear(Linear(np.eye(4)), lattice.cell_grid) for _ in range(2))
    moved.displacement_mm[0, :3] = 5
    check_shapes("ab", level, [still, moved])
    moved.displacement_mm[0, 3:7] = 1
    with pytest.raises(InputError, match=r"a and b .* badly distorted"):
        check_shapes("ab", level, [still, moved])
