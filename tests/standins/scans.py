"""A scan for outside programs to work on, and a measure of what they make of it."""

from functools import cache

import numpy as np
from scipy import ndimage

from bids_lesionsim.anatomy.structures import only_structures
from bids_lesionsim.imaging.grid import Grid
from bids_lesionsim.imaging.resample import resample
from bids_lesionsim.open_data.demo_people import make_person
from bids_lesionsim.workflow.workspace import Workspace


@cache
def scan(spacing_mm=4.0, *, skull=False, seed=0):
    """A synthetic T1w and its structures. With `skull`, it has a scalp and a view over 256 mm."""
    person = make_person(np.random.default_rng(seed), spacing_mm)
    t1w, labels = person.t1w, only_structures(person.labels)
    if not skull:
        return t1w, labels
    size = int(270 / spacing_mm)
    affine = t1w.grid.affine.copy()
    affine[:3, 3] = t1w.grid.to_world((np.array(t1w.grid.shape) - size) // 2)
    grid = Grid((size, size, size), affine)
    t1w = resample(t1w, grid)
    height_mm = ndimage.distance_transform_edt(t1w.data == 0, spacing_mm)
    scalp = t1w.data.max() * ((height_mm > 8) & (height_mm <= 20))
    return t1w.with_data(t1w.data + scalp), resample(labels, grid)


def agreement(found, truth):
    """Dice over all structures at once, from 0 to 1: a swap of sides brings it near 0."""
    shared = np.count_nonzero((found.data == truth.data) & (truth.data != 0))
    return 2 * shared / (np.count_nonzero(found.data) + np.count_nonzero(truth.data))


def awkward_workspace(tmp_path, **limits):
    """Its scratch path would break a script that does not quote it."""
    scratch = tmp_path / "my étude (2)"
    scratch.mkdir(exist_ok=True)
    return Workspace(scratch, tmp_path / "cache", tmp_path / "task.log", **limits)
