"""The checks that every scan and every set of labels goes through."""

from functools import cache

import numpy as np
import pytest

from bids_lesionsim.anatomy.label_check import check_labels
from bids_lesionsim.anatomy.scan_quality import assess_scan
from bids_lesionsim.anatomy.structures import ALL_STRUCTURES, PAPER_STRUCTURES, volumes_mm3
from bids_lesionsim.imaging.grid import Grid
from bids_lesionsim.imaging.io import read_image
from bids_lesionsim.imaging.volume import Image, Labels
from bids_lesionsim.model.findings import failure_among, named_in
from bids_lesionsim.open_data.demo_people import make_person
from tests.standins.scans import scan
from tests.support import SHARED, needs_real_scans

T1W, LABELS = scan(2.0)
PONS = int(np.median(np.argwhere(LABELS.data == 16)[:, 2])) - 3


@cache
def quality():
    return assess_scan(T1W)


def on_own_grid(data, spacing_mm=(2, 2, 2)):
    return Image(data, Grid(data.shape, np.diag([*spacing_mm, 1.0])))


def real(name):
    return read_image(next(SHARED.rglob(f"{name}.nii.gz")))


def test_a_good_scan_and_its_labels_raise_no_doubt():
    assert quality().findings == []
    assert check_labels(LABELS, T1W, quality(), PAPER_STRUCTURES) == []


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (T1W.data[:, :, ::-1], "has the brain upside down."),
        (T1W.data[:, ::-1], "back to front"),
        (T1W.data.transpose(1, 0, 2), "orientation"),
        ((1.2 * T1W.data.max() - T1W.data) * (T1W.data > 0), "T1w"),
    ],
)
def test_what_is_no_upright_t1w_brain_is_a_failure(data, cause):
    assert cause in failure_among(assess_scan(on_own_grid(data)).findings)


@pytest.mark.parametrize("spacing_mm", [(2, 2, 3), (3, 2, 2), (1.4, 1.4, 1.4)])
def test_a_wrong_voxel_size_is_a_doubt(spacing_mm):
    (finding,) = assess_scan(on_own_grid(T1W.data, spacing_mm)).findings
    assert finding.severity == "doubt"
    assert "voxel size" in finding.message


def blanked(region):
    return T1W.with_data(T1W.data * ~region), LABELS.with_data(LABELS.data * ~region)


def cuts():
    x, y, z = np.indices(T1W.grid.shape)
    box = (slice(None), slice(None), slice(PONS, None))
    _, stem_y, _ = np.argwhere(LABELS.data == 16).mean(axis=0)
    putamen = np.argwhere(LABELS.data == 12).mean(axis=0)
    hole = np.abs(np.stack([x, y, z], -1) - putamen).max(axis=-1) < 3
    return {
        "view": (T1W.crop(box), LABELS.crop(box), "Brain-Stem"),
        "blank": (*blanked(z < PONS), "Brain-Stem"),
        "oblique": (*blanked(z < PONS - 0.3 * (y - stem_y)), "Brain-Stem"),
        "tilted slab": (*blanked(np.abs(z - PONS - 0.3 * (y - stem_y)) < 1), "Brain-Stem"),
        "hole": (*blanked(hole), "Left-Putamen"),
    }


@pytest.mark.parametrize("how", ["view", "blank", "oblique", "tilted slab", "hole"])
def test_a_cut_structure_is_named_and_the_rest_stand(how):
    t1w, labels, structure = cuts()[how]
    findings = check_labels(labels, t1w, assess_scan(t1w), PAPER_STRUCTURES)
    assert not failure_among(findings)
    lost = zip(PAPER_STRUCTURES, volumes_mm3(LABELS) - volumes_mm3(labels), strict=True)
    assert {structure} <= named_in(findings, "cut") <= {each.name for each, mm3 in lost if mm3}


def test_an_oblique_cut_through_a_ventricle_is_named_and_bends_no_fit():
    whole = make_person(np.random.default_rng(0), 2.0).labels
    _, y, z = np.indices(T1W.grid.shape)
    height = 0.3 * z - y
    kept = height < np.percentile(height[np.isin(whole.data, (4, 43))], 90)
    t1w, labels = T1W.with_data(T1W.data * kept), whole.with_data(whole.data * kept)
    found = assess_scan(t1w)
    assert found.findings == []
    findings = check_labels(labels, t1w, found, ALL_STRUCTURES)
    assert {"Left-Lateral-Ventricle"} <= named_in(findings, "cut")
    assert "Left-Putamen" not in named_in(findings, "cut")


def test_labels_that_are_a_few_millimetres_off_are_a_doubt():
    (finding,) = check_labels(
        LABELS.with_data(np.roll(LABELS.data, 3, 1)), T1W, quality(), PAPER_STRUCTURES
    )
    assert (finding.severity, "do not follow" in finding.message) == ("doubt", True)


def test_a_view_that_is_cropped_to_the_brain_cuts_nothing():
    box = T1W.grid.box_around(T1W.data > 0)
    t1w = T1W.crop(box)
    assert check_labels(LABELS.crop(box), t1w, assess_scan(t1w), PAPER_STRUCTURES) == []


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (LABELS.data[::-1], "left on the right"),
        (np.roll(LABELS.data, 14, axis=2), "mm from where"),
        (np.roll(LABELS.data, 45, axis=0), "outside the brain"),
        (0 * LABELS.data, "none of the structures"),
        (16 * (T1W.data > 0), "labels"),
    ],
)
def test_labels_that_cannot_be_this_scans_are_a_failure(data, cause):
    findings = check_labels(Labels(data, T1W.grid), T1W, quality(), PAPER_STRUCTURES)
    assert cause in failure_among(findings)


def test_one_structure_of_an_impossible_size_is_singled_out():
    data = LABELS.data.copy()
    data[tuple(np.argwhere(data == 11)[10:].T)] = 0
    findings = check_labels(LABELS.with_data(data), T1W, quality(), PAPER_STRUCTURES)
    assert named_in(findings, "implausible") == {"Left-Caudate"}


@pytest.mark.parametrize("values", [[-1], [65536], [10.5], [np.nan]])
def test_labels_are_never_wrapped_or_rounded(values):
    with pytest.raises(ValueError, match="whole numbers"):
        Labels(np.reshape(values, (1, 1, 1)), Grid((1, 1, 1), np.eye(4)))


@needs_real_scans("contrasts")
@pytest.mark.parametrize("name", ["lj07_T2w", "sub-lj19_FLAIR"])
def test_other_real_contrasts_are_failures(name):
    assert "does not look like a T1w" in failure_among(assess_scan(real(name)).findings)


@needs_real_scans("contrasts", "ms/sub-ct39")
@pytest.mark.parametrize("name", ["lj19_ce-gad_T1w", "sub-1125_ses-1_T1w", "sub-ct39_T1w"])
def test_unusual_real_scans_raise_no_doubt(name):
    found = assess_scan(real(name))
    assert (found.findings, found.out_of_view) == ([], [])


@needs_real_scans
def test_a_doubled_image_is_a_doubt():
    t1w = real("sub-1003_ses-1_T1w")
    moved = t1w.with_data((t1w.data + np.roll(t1w.data, 4, axis=1)) * (t1w.data > 0))
    (finding,) = assess_scan(moved).findings
    assert "as by motion" in finding.message
