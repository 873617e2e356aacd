import numpy as np
import pytest

from bids_lesionsim.imaging.zero_level import with_true_zero
from tests.standins.scans import scan

T1W = scan()[0]
DATA, BRAIN = T1W.data, T1W.data > 0


def test_a_magnitude_image_is_left_alone_even_with_some_undershoot():
    undershot = T1W.with_data(np.where(BRAIN & (np.percentile(DATA[BRAIN], 0.3) > DATA), -50, DATA))
    assert with_true_zero(T1W) is T1W
    assert with_true_zero(undershot) is undershot


@pytest.mark.parametrize("offset", [-600, 1000])
def test_an_offset_of_the_whole_image_is_undone_exactly(offset):
    np.testing.assert_allclose(with_true_zero(T1W.with_data(DATA + offset)).data, DATA, atol=0.2)


@pytest.mark.parametrize("zero", [0.45, 0.7, 1.0, 1.5])
def test_a_zero_within_stripped_tissue_gives_one_image_wherever_it_was(zero):
    white = np.percentile(DATA[BRAIN], 85)
    found, other = (
        with_true_zero(T1W.with_data(BRAIN * (DATA / white - level - 1e-4))).data
        for level in (zero, 0.6)
    )
    assert np.array_equal(found > 0, BRAIN)
    np.testing.assert_allclose(found, other, atol=1e-4)
