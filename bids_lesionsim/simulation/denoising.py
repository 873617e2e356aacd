"""Tells a scan's noise from its detail."""

import numpy as np

from bids_lesionsim.imaging.filters import weighted_gaussian
from bids_lesionsim.imaging.grid import Array
from bids_lesionsim.imaging.volume import Image

# Finer detail than this is taken for noise, unless it stands out from the noise.
_DETAIL_SIGMA_MM = 1.0


def noise_level(image: Image, white_matter: Array) -> float:
    """The robust spread of the finest detail in white matter."""
    box = image.grid.box_around(white_matter)
    data, inside = image.data[box], white_matter[box]
    detail = data - weighted_gaussian(data, inside, _DETAIL_SIGMA_MM / image.grid.spacing_mm)
    return 1.48 * float(np.median(np.abs(detail[inside][::7])))


def denoised(image: Image, known: Array, noise: float, sharpening: float = 1.0) -> Array:
    """Lee's adaptive filter over the `known` voxels. `sharpening` scales the detail that stays."""
    sigma = _DETAIL_SIGMA_MM / image.grid.spacing_mm
    mean = weighted_gaussian(image.data, known, sigma)
    detail = image.data - mean
    variance = weighted_gaussian(detail * detail, known, sigma)
    return mean + sharpening * (1 - noise**2 / (variance + 1e-12)).clip(0) * detail
