"""A research scan as a clinic might have made it: other contrast, gadolinium and thick slices.

As in `ageing`, the ranges are wide on purpose. Images are on the scale where white matter is 1.
"""

import numpy as np

from bids_lesionsim.anatomy.structures import LATERAL_VENTRICLES, PAPER_VALUES
from bids_lesionsim.augmentation.noise import smooth_noise
from bids_lesionsim.augmentation.scanner import respaced
from bids_lesionsim.imaging.filters import gaussian, ramp
from bids_lesionsim.imaging.grid import Array
from bids_lesionsim.imaging.resample import resample
from bids_lesionsim.imaging.volume import Image, Labels

_CSF, _MIXED, _GREY, _PALE_GREY = 0.18, 0.42, 0.65, 0.82
_CHANCE_OF_GADOLINIUM, _CHANCE_OF_THICK_SLICES, _CHANCE_STORED_THIN = 0.45, 0.65, 0.4
_CHANCE_OF_AXIS = (0.2, 0.15, 0.65)
_THICKNESS_MM = (2.0, 5.2)
_NOISE = (0.005, 0.025)
_FAINTEST = 0.005


def clinical(image: Image, labels: Labels, rng: np.random.Generator) -> Image:
    """The same head in the same place, perhaps on another grid. It stays skull-stripped."""
    thin = image.grid
    brain = image.with_data(image.data > 0)
    scan = _other_contrast(image, rng)
    if rng.uniform() < _CHANCE_OF_GADOLINIUM:
        scan = scan.with_data(scan.data + _enhancement(image, labels, rng))
    scan = scan.with_data(scan.data * brain.data)
    if rng.uniform() < _CHANCE_OF_THICK_SLICES:
        spacing_mm, axis = thin.spacing_mm, rng.choice(3, p=_CHANCE_OF_AXIS)
        spacing_mm[axis] = max(spacing_mm[axis], rng.uniform(*_THICKNESS_MM))
        scan, brain = (respaced(each, tuple(spacing_mm)) for each in (scan, brain))
    noise = rng.uniform(*_NOISE) * rng.standard_normal(scan.grid.shape, np.float32)
    scan = scan.with_data(np.maximum(scan.data + noise, _FAINTEST) * (brain.data > 0.3))
    return resample(scan, thin) if rng.uniform() < _CHANCE_STORED_THIN else scan


def _other_contrast(image: Image, rng: np.random.Generator) -> Image:
    """From inversion recovery, with black CSF, to spin echo, with grey almost as pale as white."""
    csf = rng.uniform(0, 0.42)
    grey = rng.uniform(max(0.55, csf + 0.35), 0.9)
    mixed, pale = (
        low + (high - low) * rng.uniform(0.4, 0.6) for low, high in ((csf, grey), (grey, 1))
    )
    curve = (
        (0, _CSF, _MIXED, _GREY, _PALE_GREY, 1, 2),
        (0.8 * csf, csf, mixed, grey, pale, 1, 4 - 3 * grey),
    )
    return image.with_data(np.interp(image.data, *curve))


def _enhancement(image: Image, labels: Labels, rng: np.random.Generator) -> Array:
    """Veins and pia in the CSF around the brain, and choroid plexus in the ventricles."""
    per_mm = 1 / image.grid.spacing_mm
    ventricles = np.isin(labels.data, LATERAL_VENTRICLES)
    free = ~np.isin(labels.data, PAPER_VALUES) * (1 - ramp(image.data, 0.52, 0.66))
    first, second = (smooth_noise(image.grid, 3, rng) for _ in range(2))
    # Where two smooth fields are both near zero, they trace winding tubes.
    veins = (1 - ramp(np.hypot(first, second), 0.45, 0.7)) * ~ventricles
    # The plexus lies in the back half of the ventricles, and on the thalami.
    depths = np.flatnonzero(ventricles.any(axis=(0, 2)))
    behind = np.arange(image.grid.shape[1])[:, None] < (
        np.percentile(depths, 70) if depths.size else 0
    )
    plexus = ventricles * behind * ramp(first, 0, 0.6)
    pia = rng.uniform(0, 0.15) * ~ventricles
    return gaussian(free * (rng.uniform(0.9, 1.8) * (veins + plexus) + pia), 0.5 * per_mm)
