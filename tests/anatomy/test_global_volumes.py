import numpy as np
import pytest

from benchmarks.global_volumes import shrunk
from bids_lesionsim.anatomy.brain import find_brain, head_pose
from bids_lesionsim.anatomy.brain_model import head_model
from bids_lesionsim.anatomy.brain_volume import brain_volume_mm3, require_cerebellum
from bids_lesionsim.anatomy.intracranial_volume import intracranial_volume_mm3
from bids_lesionsim.anatomy.scan_quality import assess_scan
from bids_lesionsim.anatomy.template import template_brain, template_labels
from bids_lesionsim.augmentation.scanner import respaced
from bids_lesionsim.errors import InputError
from bids_lesionsim.imaging.grid import Grid
from bids_lesionsim.imaging.io import read_image
from bids_lesionsim.imaging.morphology import within
from bids_lesionsim.imaging.resample import resample
from bids_lesionsim.imaging.volume import Image, Mask
from tests.support import SHARED, needs_real_scans

GRID = Grid((72, 72, 72), np.diag([2.0, 2, 2, 1]))
X, Y, Z = 2.0 * np.indices(GRID.shape) - 71
RADIUS_MM = np.sqrt(X**2 + Y**2 + Z**2)


def ball(ventricle_mm=15, mask_mm=66):
    """A ventricle in white matter, in a cortex that ends at 60 mm, in CSF; and its true volume."""
    ventricle, white, brain = (
        np.clip((r - RADIUS_MM) / 2 + 0.5, 0, 1) for r in (ventricle_mm, 46, 60)
    )
    lining = np.clip((ventricle_mm + 4 - RADIUS_MM) / 2 + 0.5, 0, 1)
    data = 20 + 50 * (brain - ventricle) + 30 * (white - lining)
    data += np.random.default_rng(0).normal(0, 0.5, GRID.shape)
    mask = Mask(mask_mm > RADIUS_MM, GRID)
    return Image(data * mask.data, GRID), mask, 4 / 3 * np.pi * (60**3 - ventricle_mm**3)


@pytest.mark.parametrize(("ventricle_mm", "mask_mm"), [(15, 62), (15, 68), (28, 66)])
def test_csf_is_not_counted_however_much_there_is(ventricle_mm, mask_mm):
    t1w, brain, true_mm3 = ball(ventricle_mm, mask_mm)
    assert brain_volume_mm3(t1w, brain) == pytest.approx(true_mm3, rel=0.015)


def test_masked_lesions_are_tissue_whatever_they_look_like():
    t1w, brain, _ = ball()
    lesions = Mask(np.sqrt((X - 33) ** 2 + Y**2 + Z**2) < 11, GRID)
    black, bright = (t1w.with_data(np.where(lesions.data, v, t1w.data)) for v in (20, 300))
    with_mask = brain_volume_mm3(black, brain, lesions)
    assert with_mask == brain_volume_mm3(bright, brain, lesions)
    assert with_mask == pytest.approx(brain_volume_mm3(t1w, brain), rel=0.001)
    assert with_mask - brain_volume_mm3(black, brain) > 0.8 * lesions.volume_mm3


@pytest.mark.parametrize(("kept", "side"), [(Z < 48, "top"), (0.9 * Y + 0.44 * X > -48, "back")])
def test_a_cut_brain_has_no_volume(kept, side):
    t1w, brain, _ = ball()
    with pytest.raises(InputError, match=f"cuts off the brain's {side}"):
        brain_volume_mm3(t1w.with_data(t1w.data * kept), brain.with_data(brain.data & kept))


def test_a_brain_may_lose_its_medulla_but_not_its_cerebellum():
    t1w = respaced(template_brain(), (2, 2, 2))
    labels = template_labels(t1w.grid)
    z_mm = t1w.grid.to_world(np.moveaxis(np.indices(t1w.grid.shape), 0, -1))[..., 2]
    short = t1w.with_data(
        t1w.data * ~((z_mm < -55) & within(Mask(labels.data == 16, t1w.grid), 4).data)
    )
    require_cerebellum(find_brain(short), np.array(assess_scan(short).to_template))
    whole_mm3 = brain_volume_mm3(t1w, find_brain(t1w))
    assert 0.99 * whole_mm3 < brain_volume_mm3(short, find_brain(short)) < whole_mm3

    cerebellum = within(Mask(np.isin(labels.data, (7, 8, 46, 47)), t1w.grid), 4)
    cerebrum = t1w.with_data(t1w.data * ~cerebellum.data)
    with pytest.raises(InputError, match="cerebellum"):
        require_cerebellum(find_brain(cerebrum), np.array(assess_scan(cerebrum).to_template))
    assert head_pose(t1w) is None


@pytest.fixture(scope="module")
def head():
    """The head model in finer voxels, with marrow in its skull and air around its scalp."""
    model = head_model()
    distance = respaced(model.distance_mm, (1.5, 1.5, 1.5))
    distance_mm = distance.data
    tissue = resample(model.image, distance.grid).data
    layers = np.interp(
        distance_mm, [0, 1, 3, 4, 5, 7, 8, 13, 14], [0.2, 0.1, 0.1, 0.7, 0.1, 0.1, 1.5, 1.5, 0]
    )
    brain = Mask(distance_mm < 0, distance.grid)
    return Image(np.where(brain.data, tissue, layers), distance.grid), brain


def etiv_mm3(t1w):
    return intracranial_volume_mm3(t1w, head_pose(t1w))


def test_etiv_follows_the_skull_and_not_the_brain(head):
    t1w, brain = head
    before = etiv_mm3(t1w)
    assert etiv_mm3(shrunk(t1w, brain, (0.96,) * 3, 25)) == pytest.approx(before, rel=0.015)
    smaller = np.diag([0.9, 0.9, 0.9, 1])
    small_head = Image(t1w.data, Grid(t1w.grid.shape, smaller @ t1w.grid.affine))
    found = intracranial_volume_mm3(small_head, smaller @ head_pose(t1w))
    assert found == pytest.approx(0.9**3 * before, rel=0.001)


def test_a_skull_that_is_not_seen_gives_no_etiv(head):
    t1w, brain = head
    pose = head_pose(t1w)
    with pytest.raises(InputError, match="field of view"):
        intracranial_volume_mm3(t1w.crop(np.s_[:, :, :90]), pose)
    one_sided = t1w.data.copy()
    one_sided[:50] *= brain.data[:50]
    grey_air = np.where(t1w.data > 0, t1w.data, 0.6)
    for data in one_sided, grey_air:
        with pytest.raises(InputError, match="not seen on every side"):
            intracranial_volume_mm3(t1w.with_data(data), pose)


@needs_real_scans("recon-all")
def test_a_real_head_agrees_with_freesurfer():
    t1w = read_image(SHARED / "recon-all/mri/orig.mgz")
    # BrainSegVolNotVent and eTIV in its aseg.stats.
    assert brain_volume_mm3(t1w, find_brain(t1w)) == pytest.approx(1_235_952, rel=0.05)
    assert etiv_mm3(t1w) == pytest.approx(1_560_839, rel=0.05)


@needs_real_scans("visits")
def test_two_real_visits_have_one_etiv():
    first, second = map(read_image, sorted(SHARED.glob("visits/sub-01/*/anat/*_T1w.nii.gz")))
    assert etiv_mm3(first) == pytest.approx(etiv_mm3(second), rel=0.015)
