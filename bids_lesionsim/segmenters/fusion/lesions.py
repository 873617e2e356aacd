"""Finds where a scan departs from the atlases as a lesion does, and inpaints those voxels.

A lesion is tissue that is dark where the atlases are white. CSF is never taken for one, or a
large ventricle would be. Every test is a ramp rather than a threshold, so that a small change
to a scan makes a small change to the result.
"""

import numpy as np

from bids_lesionsim.imaging.filters import double, gaussian, halve, ramp
from bids_lesionsim.imaging.grid import Array
from bids_lesionsim.imaging.volume import Image
from bids_lesionsim.registration.working import WorkingScan

# Each ramp's start and end, on the scale where white matter is 1.
_WHITE = (0.81, 0.89)
_CLEARLY_DARKER = (0.06, 0.14)
_DARKER = (0.03, 0.1)
_DARKER_ON_BALANCE = (0.01, 0.04)
_EXCESS_CSF = (0.01, 0.05)
_NOT_CSF = (0.23, 0.33)

_CLEARANCE_SIGMA_MM = 4.0
_SURROUNDINGS_SIGMA_MM = 4.0
_EDGE_SIGMA_MM = 1.2
_DARKEST_REPLACEMENT = 0.6


def clearance(image: Image, expected: Array) -> Array:
    """0 in and for some way around lesions, whose borders a rough fit cannot tell; else 1."""
    per_mm = 1 / image.grid.spacing_mm
    # A structure that is merely out of place is too dark on one side, and too bright on the other.
    tissue = ramp(image.data, 0.3, 0.5) * ramp(expected, 0.4, 0.6)
    net_loss = gaussian((expected - image.data) * tissue, _SURROUNDINGS_SIGMA_MM * per_mm)
    cores = _cores(image, expected) * ramp(net_loss, *_DARKER_ON_BALANCE)
    near = gaussian(cores, _CLEARANCE_SIGMA_MM * per_mm)
    return 1 - ramp(near, 0.03, 0.12) * ramp(image.data, 0.1, 0.2)


def lesions_inpainted(scan: WorkingScan, expected: Array, lean: float = 0.0) -> WorkingScan:
    """Hidden voxels and lesions show `expected` instead, and have no trust.

    Hidden voxels keep the share `lean` of the brightness that their neighbours lent them.
    """
    image, spacing_mm = scan.image, scan.image.grid.spacing_mm
    hidden = np.float32(0) if scan.hidden is None else scan.hidden
    cores = _cores(image, expected)
    near = ramp(gaussian(cores + hidden, _EDGE_SIGMA_MM / spacing_mm), 0.05, 0.25)
    edges = near * ramp(expected - image.data, *_DARKER) * ramp(image.data, *_NOT_CSF)
    lesion = np.maximum(np.maximum(cores, edges), hidden)
    # What a mask hides is tissue, even where the atlases' ventricles reach into it.
    replacement = np.maximum(expected, np.float32(_DARKEST_REPLACEMENT) * hidden)
    replacement += np.float32(lean) * hidden * np.maximum(image.data - replacement, 0)
    inpainted = image.with_data(image.data + lesion * (replacement - image.data))
    return WorkingScan(inpainted, scan.trust.with_data(1 - halve(lesion)), scan.hidden)


def _cores(image: Image, expected: Array) -> Array:
    per_mm = 1 / image.grid.spacing_mm
    white = ramp(gaussian(expected, per_mm), *_WHITE)
    darker = ramp(gaussian(expected - image.data, 0.7 * per_mm), *_CLEARLY_DARKER)
    tissue = ramp(image.data, *_NOT_CSF)
    # Where a ventricle is still larger than the fit has it, its walls are out of place, not ill.
    excess = halve((1 - tissue) * ramp(expected, 0.55, 0.7))
    unfitted = ramp(gaussian(excess, _SURROUNDINGS_SIGMA_MM * per_mm / 2), *_EXCESS_CSF)
    return white * darker * tissue * double(1 - unfitted)
