"""Smooth random fields."""

import numpy as np
from numpy.typing import ArrayLike

from bids_lesionsim.imaging.filters import gaussian
from bids_lesionsim.imaging.grid import Array, Grid


def smooth_noise(grid: Grid, size_mm: ArrayLike, rng: np.random.Generator) -> Array:
    """Smooth noise with a spread of about 1, cut off at 3."""
    noise = gaussian(rng.standard_normal(grid.shape, np.float32), size_mm / grid.spacing_mm)
    # The median is blind to the edges, which the filter leaves rougher.
    return (noise / (1.48 * np.median(np.abs(noise[::2, ::2, ::2])))).clip(-3, 3)
