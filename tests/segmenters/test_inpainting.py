import numpy as np
import pytest

from bids_lesionsim.errors import InputError
from bids_lesionsim.imaging.grid import Grid
from bids_lesionsim.imaging.morphology import within
from bids_lesionsim.imaging.volume import Image, Mask
from bids_lesionsim.segmenters.inpainting import inpainted

GRID = Grid((48, 48, 48), np.eye(4))
BRAIN = Mask(np.ones(GRID.shape, bool), GRID)


def layers(*gains):
    """Fluid, a band beside it, white matter and grey matter, along x."""
    return np.repeat(gains, (16, 3, 9, 20))[:, None, None] * np.ones(GRID.shape)


def slab(xs):
    data = np.zeros(GRID.shape, bool)
    data[xs, 8:40, 20:27] = True
    return Mask(data, GRID)


def test_the_scan_teaches_what_the_atlases_lack():
    healthy, lesions = 500 * layers(0.2, 0.8, 1, 0.7), slab(slice(16, 24))
    scan = Image(np.where(lesions.data, 250, healthy), GRID)
    filled = np.zeros(GRID.shape)
    filled[lesions.data] = inpainted(Image(layers(0.2, 1, 1, 0.7), GRID), scan, BRAIN, lesions)
    assert filled[17, 12:36, 23].mean() == pytest.approx(400, abs=25)
    assert filled[22, 12:36, 23].mean() == pytest.approx(500, abs=25)


def test_a_mask_that_is_too_tight_does_not_darken_the_fill():
    healthy, given = layers(0.2, 1, 1, 0.7), slab(slice(20, 24))
    scan = Image(np.where(within(given, 1).data, 0.6, healthy), GRID)
    assert inpainted(Image(healthy, GRID), scan, BRAIN, given).mean() > 0.95


def test_a_single_voxel_is_filled():
    healthy, lesions = layers(0.2, 1, 1, 0.7), Mask(np.zeros(GRID.shape, bool), GRID)
    lesions.data[25, 24, 24] = True
    scan = Image(np.where(lesions.data, 0.5, healthy), GRID)
    assert inpainted(Image(healthy, GRID), scan, BRAIN, lesions) == pytest.approx([1], abs=0.03)


def test_no_tissue_is_put_in_the_air():
    healthy, lesions = layers(0, 1, 1, 0.7), slab(slice(20, 24))
    lesions.data[0, 0, 0] = True
    image = Image(healthy, GRID)
    assert inpainted(image, image, Mask(healthy > 0, GRID), lesions)[0] == 0


def test_a_mask_amid_black_fluid_is_refused():
    image = Image(layers(0, 1, 1, 0.7), GRID)
    with pytest.raises(InputError, match="no tissue around it"):
        inpainted(image, image, BRAIN, slab(slice(4, 6)))
