import nibabel as nib
import numpy as np
import pytest
from scipy import ndimage

from bids_lesionsim.errors import InputError
from bids_lesionsim.imaging.io import read_mask, read_mask_and_rule

FIELD = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(48, 48, 48)), 2)
FIELD /= FIELD.std()
LESIONS = FIELD > 1.9
NUMBERS = ndimage.label(LESIONS)[0]
CLASSES = LESIONS * np.random.default_rng(1).integers(1, 4, FIELD.shape)
SOFT, SHARP = (1 / (1 + np.exp(slope * (1.9 - FIELD))) for slope in (6, 40))


@pytest.fixture
def saved(tmp_path):
    def save(data, dtype="f4", slope=1):
        image = nib.Nifti1Image(np.asarray(data, dtype), np.eye(4))
        image.header.set_slope_inter(slope, 0)
        nib.save(image, tmp_path / "mask.nii")
        return tmp_path / "mask.nii"

    return save


def shifted(data, order=1):
    return ndimage.shift(data.astype(float), (0.3, 0.4, 0.2), order=order)


@pytest.mark.parametrize(
    ("data", "dtype", "slope", "rule"),
    [
        (LESIONS, "u1", 1, "binary"),
        (LESIONS, "u1", 1 / 255, "binary"),
        (LESIONS * 255, "u1", 1, "binary"),
        (LESIONS * -1, "i2", 1, "binary"),
        (LESIONS + 1, "u1", 1, "binary"),
        (np.where(LESIONS, 1, -1), "i2", 1, "binary"),
        (np.where(LESIONS, 0.3, np.nan), "f4", 1, "binary"),
        (CLASSES, "u1", 1, "classes"),
        (CLASSES, "u1", 1 / 255, "classes"),
        (CLASSES, "u1", 0.998, "classes"),
        (CLASSES + 1, "u1", 1, "classes"),
        (np.choose(CLASSES, [0, 1, 10, 100]), "u1", 1, "classes"),
        (NUMBERS, "i2", 1, "numbers"),
        (NUMBERS, "i2", 1 / NUMBERS.max(), "numbers"),
        (NUMBERS + 1e-12 * FIELD, "f8", 1, "numbers"),
        (LESIONS * (256 - NUMBERS), "u1", 1, "numbers"),
        (SOFT, "f4", 1, "probabilities: 0.5 "),
        (SHARP, "f4", 1, "probabilities: 0.5 "),
        (SOFT * 100, "f4", 1, "probabilities: 50 "),
        (np.floor(SOFT * 100), "u1", 1, "probabilities: 50 "),
        (np.rint(SOFT * 255), "u1", 1, "probabilities: 127.5 "),
        (np.rint(SHARP * 255), "u1", 1, "probabilities: 127.5 "),
        (np.rint(SHARP * 255), "u1", 1 / 255, "probabilities: 0.5 "),
    ],
)
def test_every_encoding_gives_the_same_lesions(saved, data, dtype, slope, rule):
    mask, said = read_mask_and_rule(saved(data, dtype, slope))
    np.testing.assert_array_equal(mask.data, LESIONS)
    assert rule in said


@pytest.mark.parametrize("value", [1, 255, 1 / 255])
def test_an_interpolated_binary_mask_is_cut_at_half(saved, value):
    mask = read_mask(saved(shifted(LESIONS) * value))
    np.testing.assert_array_equal(mask.data, shifted(LESIONS) >= 0.5)


@pytest.mark.parametrize(
    "data",
    [
        shifted(NUMBERS),
        shifted(NUMBERS, order=3),
        np.rint(shifted(NUMBERS)),
        shifted(LESIONS * (101 - 2 * NUMBERS).clip(1)),
        shifted(CLASSES),
        CLASSES * 85,  # or the shares of three raters
        20 * (FIELD - 1.9),  # logits
    ],
)
def test_values_that_could_mean_two_things_are_refused(saved, data):
    with pytest.raises(InputError, match="neither labels nor clearly probabilities"):
        read_mask(saved(data))


@pytest.mark.parametrize("data", [0 * FIELD, FIELD.clip(0) / 20])
def test_a_patient_may_have_no_lesions(saved, data):
    np.testing.assert_array_equal(read_mask(saved(data)).data, np.zeros_like(LESIONS))


def test_a_stripped_scan_is_the_mask_of_its_brain(saved):
    data = np.pad(np.random.default_rng(0).integers(1, 200, (90, 90, 90)), 2)
    np.testing.assert_array_equal(read_mask(saved(data, "u1")).data, data > 0)
