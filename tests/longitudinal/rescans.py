"""Visits of a synthetic person, with known changes."""

import numpy as np

from bids_lesionsim.augmentation.noise import smooth_noise
from bids_lesionsim.augmentation.scanner import biased
from bids_lesionsim.imaging.volume import Mask
from bids_lesionsim.longitudinal.visit import Visit
from bids_lesionsim.registration.transforms import Linear, Warp


def rescan(name, person, change=None, scale=1.0):
    """Shifted, with noise and shading that follow from the name. `change` is a Warp."""
    rng, grid = np.random.default_rng(list(name.encode())), person.t1w.grid
    matrix = np.diag([*[scale ** (-1 / 3)] * 3, 1])
    matrix[:3, 3] = rng.uniform(0.6, 1.4, 3) * rng.choice([-1, 1], 3)
    warp = Warp.from_linear(Linear(matrix), grid)
    warp = warp.then(change) if change else warp
    brain = warp.pull(Mask(person.t1w.data > 0, grid), grid)
    t1w = biased(warp.pull(person.t1w, grid), brain.data, rng.uniform(0, 0.1))
    t1w = t1w.with_data(np.abs(t1w.data + rng.normal(0, 4, grid.shape)) * brain.data)
    return Visit(name, t1w, brain, warp.pull(person.labels, grid), warp.pull(person.lesions, grid))


def stranger(name, person):
    """The demo's people all have the template's folds, so these are moved at random."""
    rng, grid = np.random.default_rng(0), person.t1w.grid
    field_mm = np.stack([4 * smooth_noise(grid, 6, rng) for _ in range(3)])
    return rescan(name, person, Warp(Linear(np.eye(4)), field_mm.astype(np.float32), grid))
