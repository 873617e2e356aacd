from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest

from bids_lesionsim.anatomy.schemes import SCHEMES
from bids_lesionsim.anatomy.structures import PAPER_STRUCTURES
from bids_lesionsim.derivatives.layout import check_output_folder
from bids_lesionsim.errors import InputError, UsageError
from bids_lesionsim.inputs.validation import check_scans
from bids_lesionsim.model.scans import Dataset, Donor, Host, LabelFile

AFFINE = nib.affines.from_matvec(5 * np.eye(3), [-100] * 3)
X, Y, Z = np.indices((41, 41, 41)) * 5 - 100
RADIUS = np.sqrt(X**2 + Y**2 + Z**2)
BRAIN = RADIUS < 70
LESION = (abs(X - 30) < 8) & (abs(Y) < 8) & (abs(Z) < 8)


def brain(csf, white, grey):
    return np.select([RADIUS < 18, RADIUS < 60, BRAIN], [csf, white, grey])


T1W, T2W = brain(20, 100, 70), brain(100, 30, 45)
LABELS = np.zeros_like(X)
for row, structure in enumerate(PAPER_STRUCTURES):
    LABELS[17 if structure.name.startswith("Left") else 23, 13 + row, 20] = structure.value


@pytest.fixture
def save(tmp_path):
    def save(name, data, affine=AFFINE):
        nib.save(nib.Nifti1Image(data.astype(np.int16), affine), tmp_path / f"{name}.nii")
        return tmp_path / f"{name}.nii"

    return save


@pytest.fixture
def common(save, tmp_path):
    return {
        "dataset": Dataset("A", tmp_path),
        "name": "sub-1",
        "person": "1",
        "t1w": save("t1w", T1W),
    }


@pytest.fixture
def host(common, save):
    labels = LabelFile(save("labels", LABELS), SCHEMES["freesurfer"])
    return Host(**common, labels=labels, brain_mask=save("brain", BRAIN))


@pytest.fixture
def donor(common, save):
    contrasts = {"T2w": save("t2w", T2W)}
    return Donor(**common, label="1", lesion_mask=save("lesions", LESION), contrasts=contrasts)


def test_good_scans_pass_and_so_does_a_patient_without_lesions(host, donor, save):
    assert check_scans([host, donor, replace(donor, lesion_mask=save("none", 0 * X))], 2) is None


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("t1w", 0 * X, "is empty"),
        ("t1w", BRAIN, "only two values"),
        ("t1w", T1W[:, :, 19:22], "205 x 205 x 15 mm"),
        ("t2w", np.stack([T2W, T2W], -1), "time series"),
        ("brain", 0 * X, "is empty"),
        ("brain", ~BRAIN, "misses the brain"),
        ("lesions", np.roll(LESION, 12, axis=0), "misses the brain"),
        ("lesions", ~LESION, "no lesion mask"),
        ("labels", np.roll(LABELS, 18, axis=2), "misses the brain"),
    ],
)
def test_bad_files_are_refused_by_name(host, donor, save, name, data, cause):
    save(name, data)
    with pytest.raises(InputError, match=rf"{name}\.nii .*{cause}"):
        check_scans([host, donor], 1)


def test_all_problems_are_listed_at_once(host, donor, save):
    host.t1w.write_bytes(host.t1w.read_bytes()[:1000])
    save("brain", 0 * X)
    donor.lesion_mask.unlink()
    donor.lesion_mask.symlink_to("absent")
    with pytest.raises(InputError, match=r"(?s)truncated.*is empty.*datalad get"):
        check_scans([host, donor], 2)


def test_a_mask_is_checked_against_the_image_that_it_was_drawn_on(donor, save):
    elsewhere = nib.affines.from_matvec(5 * np.eye(3), [100] * 3)
    save("lesions", LESION, elsewhere)
    check_scans([replace(donor, mask_drawn_on=save("other", T2W, elsewhere))], 1)
    with pytest.raises(InputError, match="misses the brain"):
        check_scans([donor], 1)


def test_a_mask_that_follows_an_overruled_qform_is_refused(donor):
    image = nib.Nifti1Image(T1W.astype(np.int16), AFFINE + np.outer([5, 0, 0, 0], [0, 0, 0, 1]))
    image.set_qform(AFFINE, "scanner")
    nib.save(image, donor.t1w)
    with pytest.raises(InputError, match="follows the qform"):
        check_scans([donor], 1)


def test_an_output_folder_may_lie_in_an_input_only_among_its_derivatives(tmp_path):
    healthy = tmp_path / "healthy"
    healthy.mkdir()
    (tmp_path / "link").symlink_to(healthy)
    for out in ("healthy/derivatives/x", "healthy2"):
        check_output_folder(tmp_path / out, [healthy])
    for out in ("healthy", "link", "healthy/sub-1", "healthy/derivatives", "x/../healthy"):
        with pytest.raises(UsageError, match="input dataset"):
            check_output_folder(tmp_path / out, [healthy])
