import numpy as np
import pytest

from bids_lesionsim.model.settings import Settings
from bids_lesionsim.simulation.controls import add_noise, graft_places
from bids_lesionsim.simulation.graft import graft
from tests.simulation.phantoms import DEFAULTS, GRID, alignment, place, region, scan


def test_noise_has_the_asked_size_and_stays_in_the_brain():
    host = scan(white=800, flair=True)
    noisy = add_noise(host, Settings(noise_pct=2), seed=1)
    for suffix, sigma in [("T1w", 16), ("FLAIR", 48)]:
        change = noisy[suffix].data - host.images[suffix].data
        assert change[host.brain.data].std() == pytest.approx(sigma, rel=0.02)
        assert not change[~host.brain.data].any()


def test_noise_depends_on_the_seed_alone():
    first, again, other = (add_noise(scan(), DEFAULTS, seed)["T1w"].data for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("matching", ["local", "histogram"])
def test_a_sham_has_the_lesion_cases_masks_and_weights_and_no_lesion(matching):
    settings, host = Settings(matching=matching), scan(white=800)
    donor = scan(region(np.s_[20:28, 20:28, 20:28]))
    lesioned = graft(place(donor, host, settings=settings), settings)
    other = scan(white=np.random.default_rng(0).normal(50, 0.5, GRID.shape))
    made = graft_places(host, other, lesioned.mask, lesioned.drawn, alignment(3).nonrigid, settings)

    assert np.array_equal(made.weights.data, lesioned.weights.data)
    assert np.array_equal(made.drawn.data, lesioned.drawn.data)
    assert made.images["T1w"].data[made.mask.data].mean() == pytest.approx(800, rel=0.02)
