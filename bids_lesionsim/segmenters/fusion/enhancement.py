"""Finds what gadolinium has brightened, and says what a plain scan would show there."""

import numpy as np

from bids_lesionsim.imaging.filters import dilate, gaussian, ramp
from bids_lesionsim.imaging.grid import Array
from bids_lesionsim.imaging.volume import Image, Mask

# Each ramp's start and end, on the scale where CSF is 0 and white matter 1.
_BRIGHT_PLEXUS = (1.1, 1.18)
_ABOVE_WHITE = (1.04, 1.18)
_ABOVE_EXPECTED = (0.08, 0.25)
_CSF_PERCENTILE, _PLEXUS_PERCENTILE = 2, 99.8
# Of a shell around the ventricles. It is high, since lesions may darken most of that.
_WHITE_PERCENTILE, _SHELL_MM = 95, 6.0
_RIM_SIGMA_MM, _RIM = 1.0, (0.02, 0.15)
# On the atlases' scale.
_CSF_TO_TISSUE = (0.45, 0.6)
_PLAIN_VESSEL = 0.35
_NEAR_CSF_SIGMA_MM, _NEAR_CSF = 1.5, (0.02, 0.15)


def enhancement_of(scan: Image, ventricles: Mask) -> float:
    """From 0 for a plain scan to 1: only gadolinium makes the choroid plexus outshine white."""
    box = scan.grid.box_around(ventricles.data, _SHELL_MM)
    values, inside = scan.data[box], ventricles.data[box]
    shell = dilate(inside, round(_SHELL_MM / scan.grid.spacing_mm[0])) & ~dilate(inside, 1)
    csf, plexus = np.percentile(values[inside], [_CSF_PERCENTILE, _PLEXUS_PERCENTILE])
    white = np.percentile(values[shell], _WHITE_PERCENTILE)
    return float(np.interp((plexus - csf) / (white - csf + 1e-6), _BRIGHT_PLEXUS, (0, 1)))


def enhancing_voxels(seen: Image, expected: Array) -> Array:
    """From 0 to 1. In both images, CSF is 0 and white matter 1."""
    cores = ramp(seen.data, *_ABOVE_WHITE)
    # A vessel that shares its voxel with CSF is only as bright as tissue.
    near = ramp(gaussian(cores, _RIM_SIGMA_MM / seen.grid.spacing_mm), *_RIM)
    return np.maximum(cores, near * ramp(seen.data - expected, *_ABOVE_EXPECTED))


def unenhanced(expected: Image) -> Array:
    """Beside CSF, what enhances is a vein or plexus. Elsewhere it is a lesion, and hides tissue."""
    csf = 1 - ramp(expected.data, *_CSF_TO_TISSUE)
    near = ramp(gaussian(csf, _NEAR_CSF_SIGMA_MM / expected.grid.spacing_mm), *_NEAR_CSF)
    return expected.data + near * (_PLAIN_VESSEL - expected.data)
