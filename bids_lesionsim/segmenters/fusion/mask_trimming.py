"""Takes the ventricle back out of a lesion mask.

Masks are drawn on FLAIR and carried over, so their edges spill into the CSF. Inpainting that as
tissue would move the ventricle's wall, and the caudate with it.
"""

import numpy as np
from scipy import ndimage

from bids_lesionsim.imaging.filters import gaussian
from bids_lesionsim.imaging.morphology import within
from bids_lesionsim.imaging.volume import Image, Mask

_LEVEL_PERCENTILES = (0.7, 85)
# Resampling a stripped scan leaves a rim that is darker than any CSF.
_STEP_MM, _RIM_STEPS = 2.0, 3
# Of the way from CSF to white matter.
_BRIGHTEST_CSF = 0.25
_NOISE_SIGMA_MM = 0.4
_REACH_MM = 3.0


def without_csf(lesions: Mask, t1w: Image, brain: Mask) -> Mask:
    """Less what is as dark as CSF, and joined to CSF that lies just outside the mask."""
    strides = np.maximum(np.rint(_STEP_MM / t1w.grid.spacing_mm), 1).astype(int)
    sparse = tuple(slice(None, None, stride) for stride in strides)
    inner = ndimage.binary_erosion(brain.data[sparse], iterations=_RIM_STEPS)
    if not (visible := inner & ~lesions.data[sparse]).any() or not lesions.data.any():
        return lesions
    csf, white = np.percentile(t1w.data[sparse][visible], _LEVEL_PERCENTILES)
    box = lesions.grid.box_around(lesions.data, _REACH_MM)
    masked, seen = lesions.crop(box), gaussian(t1w.data[box], _NOISE_SIGMA_MM / t1w.grid.spacing_mm)
    dark = (seen < csf + _BRIGHTEST_CSF * (white - csf)) & brain.data[box]
    near = within(masked, _REACH_MM).data
    outside = masked.with_data(dark & near & ~masked.data)
    joined = ndimage.binary_propagation(outside.data, mask=dark & within(outside, _REACH_MM).data)
    return masked.with_data(masked.data & ~joined).uncrop(box, lesions.grid)
