from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest

from bids_lesionsim.anatomy.mask_anatomy import anatomy_in
from bids_lesionsim.errors import InputError
from bids_lesionsim.imaging.io import read_image, read_labels, read_mask
from bids_lesionsim.imaging.morphology import within
from bids_lesionsim.imaging.volume import Mask
from bids_lesionsim.inputs.lesion_checks import check_against_scans, read_lesion_mask
from bids_lesionsim.model.scans import Dataset, Patient
from tests.support import SHARED, needs_real_scans

HOST = "sub-1128/ses-1/anat/sub-1128_ses-1"
DEEP_GREY = [60, 59, 37, 36, 58, 57, 56, 55, 48, 47, 32, 31, 30, 23]


def patient(label):
    scan = SHARED / f"ms/sub-{label}/anat/sub-{label}"
    return Patient(
        dataset=Dataset("MS", SHARED / "ms"),
        name=label,
        person=label,
        t1w=scan.with_name(f"{scan.name}_T1w.nii.gz"),
        lesion_mask=SHARED
        / f"ms/derivatives/manual/sub-{label}/anat/sub-{label}_label-L_mask.nii.gz",
    )


@pytest.fixture(scope="module")
def host():
    t1w = read_image(SHARED / f"healthy/{HOST}_T1w.nii.gz")
    labels = read_labels(SHARED / f"healthy/derivatives/manual/{HOST}_dseg.nii.gz")
    return t1w, labels


@needs_real_scans
@pytest.mark.parametrize(
    ("values", "found"),
    [
        (DEEP_GREY, "own structures"),
        ([48], "own structures"),
        ([51, 52], "ventricles"),
        ([44, 45], "% of the brain"),
        ([45], "white matter"),
    ],
)
def test_anatomy_is_told_from_lesions(host, values, found):
    t1w, labels = host
    assert found in anatomy_in(Mask(np.isin(labels.data, values), t1w.grid), t1w)


@needs_real_scans("ms/sub-ct18", "ms/sub-ct39")
@pytest.mark.parametrize(("label", "dilation_mm"), [("ct18", 0), ("ct39", 2), ("lj19", 3)])
def test_faint_and_very_large_masks_pass(caplog, label, dilation_mm):
    scan = patient(label)
    check_against_scans(scan, within(read_mask(scan.lesion_mask), dilation_mm))
    assert not caplog.text


@needs_real_scans
def test_a_mirrored_mask_is_refused():
    scan = patient("lj07")
    mask = read_mask(scan.lesion_mask)
    with pytest.raises(InputError, match="left on the right"):
        check_against_scans(scan, mask.with_data(mask.data[::-1]))


@needs_real_scans
def test_another_patients_mask_is_refused_given_a_flair(caplog):
    scan, mask = patient("lj07"), read_mask(patient("lj26").lesion_mask)
    check_against_scans(scan, mask)
    assert "outlines nothing" in caplog.text
    flair = scan.t1w.with_name("sub-lj07_FLAIR.nii.gz")
    with pytest.raises(InputError, match="outlines nothing"):
        check_against_scans(replace(scan, contrasts={"FLAIR": flair}), mask)


@pytest.mark.parametrize(("values", "lesion"), [((2, 41, 77, 99), 99), ((2, 41, 77, 10), 77)])
def test_a_whole_brain_segmentation_is_told_where_its_lesions_are(tmp_path, values, lesion):
    data = np.repeat(values, 250).reshape(10, 10, 10).astype("u1")
    nib.save(nib.MGHImage(np.pad(data, 1), np.diag([10, 10, 10, 1])), tmp_path / "seg.mgz")
    with pytest.raises(InputError, match=f"marks 1000 ml.*--match {lesion} "):
        read_lesion_mask(tmp_path / "seg.mgz")
